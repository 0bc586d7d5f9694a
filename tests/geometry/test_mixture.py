import numpy as np
import pytest
import torch
from sklearn.mixture import GaussianMixture

from gmm_torch.errors import InputError
from gmm_torch.geometry.mixture import Mixture, fit_mixtures


def blobs(sets=6, size=4, components=3, each=30, dtype=torch.float64):
    generator = torch.Generator().manual_seed(0)
    centres = 6 * torch.randn(sets, components, size, generator=generator, dtype=dtype)
    noise = torch.randn(sets, components, each, size, generator=generator, dtype=dtype)
    return (centres[:, :, None] + noise).flatten(1, 2), centres


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("size", [1, 2, 4, 8])
def test_steps_and_density_match_scikit_learn(size):
    points, centres = blobs(size=size)
    start = Mixture(
        torch.tensor([0.2, 0.3, 0.5]).double(), centres + 1, 9 * torch.eye(size).double().repeat(3, 1, 1)
    )
    found = fit_mixtures(points, start, iterations=4, ridge=1e-3)
    for n, x in enumerate(points.numpy()):
        given = {"means_init": start.means[n].numpy(), "precisions_init": start.covariances.inverse().numpy()}
        peer = GaussianMixture(
            3, tol=0, max_iter=4, reg_covar=1e-3, weights_init=[0.2, 0.3, 0.5], **given
        ).fit(x)
        for ours, theirs in zip(found, (peer.weights_, peer.means_, peer.covariances_), strict=True):
            np.testing.assert_allclose(ours[n], theirs, atol=1e-6)
        np.testing.assert_allclose(found.log_prob(points)[n], peer.score_samples(x), atol=1e-6)


def test_finds_planted_blobs_whatever_the_order_and_origin():
    points, centres = blobs(dtype=torch.float32)
    found = fit_mixtures(points, 3)
    assert torch.cdist(centres, found.means).amin(-1).max() < 0.8
    moved = fit_mixtures(points.flip(1) + 1000, 3)
    torch.testing.assert_close(moved.means - 1000, found.means, atol=1e-2, rtol=0)


def test_a_weight_counts_as_copies_and_zero_as_absence():
    points, _ = blobs()
    weights = torch.cat([torch.full((10,), 2), torch.ones(80), torch.zeros(5)])
    padded = torch.cat([points, torch.full_like(points[:, :5], 1e9)], 1)
    copied = torch.cat([points, points[:, :10]], 1)
    torch.testing.assert_close(fit_mixtures(padded, 3, weights), fit_mixtures(copied, 3))


@pytest.mark.parametrize("count", [1, 2, 11])
@pytest.mark.parametrize("scale", [0, 1, 1e4])
def test_too_few_points_leave_covariances_positive(count, scale):
    points = scale * torch.randn(200, count, 4, generator=torch.Generator().manual_seed(0))
    found = fit_mixtures(points, 5)
    assert torch.linalg.eigvalsh(found.covariances.double()).min() > 0
    assert found.log_prob(points).isfinite().all()


def test_shrinkage_keeps_the_start_where_there_are_no_points():
    points, _ = blobs()
    start = fit_mixtures(points, 3, uniform=True)
    kept = fit_mixtures(points, start, torch.zeros(90), ridge=0, shrinkage=1, uniform=True)
    torch.testing.assert_close(kept, start)


def test_gradients_match_finite_differences():
    points = blobs(sets=1, size=2, components=2, each=5)[0].requires_grad_()
    assert torch.autograd.gradcheck(lambda x: tuple(fit_mixtures(x, 2, iterations=2, ridge=0.1)), points)


def test_bad_input_is_named():
    with pytest.raises(InputError, match="points"):
        fit_mixtures(torch.zeros(3), 2)
    with pytest.raises(InputError, match="component"):
        fit_mixtures(torch.zeros(3, 2), 0)
