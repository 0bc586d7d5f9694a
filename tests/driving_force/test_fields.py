import pytest
import torch
from sklearn.mixture import BayesianGaussianMixture
from torch.distributions import MultivariateNormal

import gmm_torch as gm
from gmm_torch.driving_force import components, estimate_field
from gmm_torch.driving_force.dirichlet import fit_dirichlet, fit_patterns
from gmm_torch.driving_force.estimation import align_over_time, fit_lines
from gmm_torch.driving_force.motion import midpoints, observe
from gmm_torch.geometry.mixture import Mixture

SPIRAL = [[0.01, -0.05, 0.1], [0.05, 0.0, -0.04]]


def random_mixture(count):
    roots = torch.randn(count, 4, 4).double()
    return Mixture(
        torch.full((count,), 1 / count), torch.randn(count, 4).double(), roots @ roots.mT + torch.eye(4)
    )


def test_a_planted_force_is_recovered_and_rolls_the_tracks_forward(flow):
    clip = flow(SPIRAL, centre=(3, 1))
    field = estimate_field(clip, components=1)
    torch.testing.assert_close(field.force(10, 3, 1)[:2].float(), torch.tensor(SPIRAL), atol=0.004, rtol=0)
    paths = clip.positions[0].double()
    assert (field.roll(paths[:, 0], range(21)) - paths).norm(dim=-1).max() < 0.1
    assert (field.roll(paths[:, -1], range(20, -1, -1))[:, -1] - paths[:, 0]).norm(dim=-1).max() < 0.1


def test_two_areas_keep_their_own_forces(flow):
    left, right = flow([[0, -0.04, 0], [0.04, 0, 0.32]], (-8, 0)), flow([[0, 0, 0], [0, 0, 0.1]], (8, 0))
    field = estimate_field(gm.Clips(torch.cat([left.positions, right.positions], 1)), components=2)
    found = field(10, torch.tensor([-8, -9, 8]), torch.tensor([1, 0, 1])).float()
    torch.testing.assert_close(found, torch.tensor([[-0.04, 0], [0, -0.04], [0, 0.1]]), atol=0.008, rtol=0)


def test_a_changing_force_is_found_in_the_users_frames_despite_gaps():
    time = torch.arange(25.0)
    positions = torch.randn(1, 30, 1, 2) + torch.stack([time**2 / 200, 0 * time], -1)
    clip = gm.Clips(positions, torch.rand(1, 30, 25) < 0.8, first_frames=(100,), frame_steps=(2,))
    field = estimate_field(clip, components=1)
    for instant in (6, 18):
        speed = field(100 + 2 * instant, instant**2 / 200, 0)[0]
        assert speed.item() == pytest.approx(instant / 100 / 2, abs=0.005)


def test_components_give_the_density_of_their_mixture():
    mixture = random_mixture(3)
    motion, _ = observe(gm.Clips(torch.randn(2, 5, 9, 2).double() / 8), 4, 1)
    found = components.log_likelihoods(components.from_mixture(mixture)[None, None], motion)
    each = MultivariateNormal(mixture.means, mixture.covariances).log_prob(motion.states[..., None, :])
    torch.testing.assert_close(found[..., 0], each.exp().mean(-1).log().mean(-1))


def test_alignment_undoes_shuffles_and_lines_are_exact():
    lines = torch.stack([components.from_mixture(random_mixture(4)), 0.1 * torch.randn(4, 14)])
    series = components.evolve(lines, midpoints(6, lines))
    shuffled = torch.stack([series[0], *(each[torch.randperm(4)] for each in series[1:])])
    aligned = align_over_time(shuffled[None], 1)
    torch.testing.assert_close(aligned[0], series)
    torch.testing.assert_close(fit_lines(aligned, torch.ones(1, 6), 1)[0], lines)


def test_a_shrinking_area_stays_positive():
    variances = torch.tensor([9, 4, 1, 0.25, 0.1])[:, None, None, None] * torch.eye(4)
    series = components.from_mixture(Mixture(torch.ones(5, 1), torch.zeros(5, 1, 4), variances))
    ends = components.evolve(fit_lines(series[None], torch.ones(1, 5), 1)[0], torch.tensor([0.0, 1]))
    whitening = components.unpack(ends)[3]
    first, last = (whitening.mT @ whitening).inverse()[:, 0, 0, 0]
    assert first > 9 and 0 < last < 0.1


def test_the_process_finds_the_patterns_that_scikit_learn_finds():
    centres = torch.tensor([[0.0, 0], [9, 0], [0, 9]]).repeat_interleave(torch.tensor([150, 100, 50]), 0)
    points = (centres + torch.randn(300, 2)).double()
    found = fit_dirichlet(points, 8, iterations=200)
    peer = BayesianGaussianMixture(n_components=8, weight_concentration_prior=1, max_iter=500, random_state=0)
    order = peer.fit(points.numpy()).weights_.argsort()[::-1][:3].copy()
    assert found.weights[3:].sum() < 0.02
    for ours, theirs in zip(found, (peer.weights_, peer.means_, peer.covariances_), strict=True):
        torch.testing.assert_close(ours[:3], torch.tensor(theirs[order]), atol=0.05, rtol=0)


def test_drawn_fields_follow_the_patterns():
    fields = torch.tensor([0.0] * 90 + [10.0] * 30)[:, None, None] + 0.3 * torch.randn(120, 2, 3)
    drawn = fit_patterns(fields, 6).draw(200).mean((1, 2))
    assert (drawn > 5).float().mean().item() == pytest.approx(0.25, abs=0.04)
    assert ((drawn - 5).abs() > 2.5).float().mean() > 0.95


def test_a_field_needs_one_clip_with_motion(flow):
    with pytest.raises(gm.InputError, match="one clip"):
        estimate_field(flow(SPIRAL, count=2))
    with pytest.raises(gm.InputError, match="two frames"):
        estimate_field(flow(SPIRAL, frames=1))
