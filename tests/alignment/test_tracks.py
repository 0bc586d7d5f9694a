import numpy as np
import pytest
import torch

import gmm_torch as gm
from gmm_torch.alignment import Aligner, recover
from gmm_torch.alignment.anonymous import AnonymousCost
from gmm_torch.alignment.matched import MatchedCost
from gmm_torch.alignment.scenes import Scene
from gmm_torch.data.normalise import normalise

SPACES = ["rigid", "similarity", "affine", "homography", "fundamental"]


def error(found, pair):
    """The mean distance of the exact points from their places, or from their epipolar lines."""
    if found.space != "fundamental":
        return (found.apply(pair.before) - pair.after).norm(dim=-1).mean()
    lines = pair.before @ found.matrix[0, :, :2].T + found.matrix[0, :, 2]
    return (
        (((lines[..., :2] * pair.after).sum(-1) + lines[..., 2]) / lines[..., :2].norm(dim=-1)).abs().mean()
    )


def shuffled(clips, order):
    return gm.Clips(clips.positions[:, order], clips.mask[:, order])


@pytest.mark.parametrize("correspondence", ["ids", "unknown"])
@pytest.mark.parametrize("time", ["affine", "warp"])
@pytest.mark.parametrize("space", SPACES)
def test_every_pairing_recovers_what_was_planted(plant, space, time, correspondence):
    pair = plant(space, time, noise=0.2, tracks=16)
    order = torch.arange(16) if correspondence == "ids" else torch.randperm(16)
    found = gm.align(
        pair.source, shuffled(pair.target, order), space=space, time=time, correspondence=correspondence
    )
    assert error(found, pair) < 0.2
    assert (found.warp[0] - pair.warp).abs().max() < 0.2
    assert (found.partners[0] == order[:, None]).float().mean() > 0.97
    assert found.verdict == ["reliable"]


def test_strangers_breaks_exchanges_and_a_partial_overlap(plant):
    pair = plant(noise=0.5, tracks=20, frames=(60, 50))
    source = gm.Clips(pair.source.positions[:, :16, 18:])
    tracks = torch.cat([pair.target.positions[0, 4:], pair.target.positions[0, 4:5]])
    tracks[0, 28:], tracks[-1, :31] = torch.nan, torch.nan
    tracks[[1, 2], 30:] = tracks[[2, 1], 30:]
    found = gm.align(source, gm.Clips(tracks[None]))
    shared = pair.warp > 18
    assert (found.warp[0] + 18 - pair.warp)[shared].abs().max() < 0.5 and error(found, pair) < 1
    matches = found.tables()["matches"].query("frames > 4")
    expected = {(q + 4, q) for q in range(12)} | {(4, 16), (5, 2), (6, 1)}
    assert (
        set(zip(matches.source_track.astype(int), matches.target_track.astype(int), strict=True)) == expected
    )


def test_ids_are_matched_by_name_and_wrong_ones_do_no_harm(plant):
    pair = plant(noise=0.2, tracks=14)
    ids = [str(p) for p in reversed(range(14))]
    ids[:3] = "other", ids[2], ids[1]
    target = gm.Clips(pair.target.positions.flip(1), track_ids=(tuple(ids),))
    found = gm.align(pair.source, target, correspondence="ids")
    assert error(found, pair) < 0.2 and found.partners[0, :4, 0].tolist() == [-1, 11, 12, 10]


def test_clips_that_are_only_alike_get_the_best_overall_fit(plant):
    pair = plant("affine")
    target = gm.Clips(pair.target.positions + 25 * torch.randn(1, 12, 1, 2))
    found = gm.align(pair.source, target, correspondence="ids")
    assert found.residual < (target.positions - pair.after).norm(dim=-1).mean()


@pytest.mark.parametrize("proposal", ["sis", "sg-sis"])
def test_the_filter_alone_finds_the_alignment(plant, proposal):
    pair = plant()
    thesis = Aligner(correspondence="ids", robust=False, start="first", finish="none", rounds=1, knots=5)
    found = gm.align(
        pair.source, pair.target, thesis, proposal=proposal, particles=300, iterations=19, step=0.5
    )
    assert found.curve[0, -1] < found.curve[0, 0] / 4 and found.residual < 3


def test_the_dtw_baseline_is_right_to_within_a_frame(plant):
    pair = plant()
    source = gm.Clips(pair.source.positions[:, :, 3:36])
    found = gm.align(
        source, pair.target, correspondence="ids", robust=False, start="first", finish="dtw", rounds=1
    )
    assert (found.warp[0] + 3 - pair.warp).abs().mean() < 0.6 and error(found, pair) < 1.5


@pytest.mark.parametrize("kind", ["robust", "plain", "anonymous"])
def test_shrinking_the_picture_or_the_overlap_does_not_pay(plant, kind):
    source, target = (normalise(plant(seed=seed).source)[0] for seed in (0, 0))
    target = target.replace(positions=target.positions + 0.2 * torch.randn(1, 12, 1, 2))
    scene = Scene(source, target, 40)
    cost = MatchedCost(scene, scene.target, "homography", kind == "robust")
    cost = AnonymousCost(scene, "homography", 0.05) if kind == "anonymous" else cost
    matrices = torch.tensor([[1, 1, 1], [0.01, 0.01, 1e4], [0.1, 0.1, 1], [1, 1, 1]]).double().diag_embed()
    when = scene.times + torch.tensor([0, 0, 0, 0.9])[:, None]
    values = cost(matrices[None], when[None])[0]
    assert (values[1:] > values[0]).all()


def degenerate_pairs():
    moving = gm.simulate(1).positions[:, :10]
    line = (torch.randn(1, 8, 1, 1) + 0.2 * torch.randn(1, 8, 30, 1).cumsum(2)) * torch.tensor([1, 2])
    convoy = 3 * torch.randn(1, 10, 1, 2) + torch.arange(30)[:, None] * torch.tensor([0.3, 0.1])
    noisy = {"line": line, "convoy": convoy, "motionless": moving[:, :, :1].expand_as(moving)}
    return {
        **{name: [each + 0.01 * torch.randn_like(each) for _ in range(2)] for name, each in noisy.items()},
        "exact line": (line, 3 * line + 1),
        "one frame": (moving[:, :, :1], moving),
        "one point": (moving[:, :1, :1],) * 2,
        "zeros": (0 * moving,) * 2,
        "unrelated": (moving, gm.simulate(1, seed=1).positions[:, :10]),
    }


@pytest.mark.parametrize("correspondence", ["ids", "unknown"])
def test_what_cannot_be_aligned_is_unreliable_and_finite(correspondence):
    pairs = degenerate_pairs()
    source, target = (
        gm.Clips.cat([gm.Clips(each) for each in side]) for side in zip(*pairs.values(), strict=True)
    )
    found = gm.align(source, target, correspondence=correspondence, rounds=2)
    assert dict(zip(pairs, found.verdict, strict=True)) == dict.fromkeys(pairs, "unreliable")
    assert found.matrix.isfinite().all() and found.warp.isfinite().all() and not found.residual.isnan().any()


def test_a_plane_leaves_a_fundamental_matrix_open(plant):
    pair = plant(noise=0.3)
    assert not gm.align(
        pair.source, pair.target, space="fundamental", correspondence="ids", rounds=1
    ).reliable


def test_units_origins_and_glitches_change_nothing(plant):
    pair = plant()
    far = pair.source.positions + 5e9
    far[0, 0, 3], far[0, 1, 7] = 1e30, torch.inf
    found = gm.align(gm.Clips(far), gm.Clips(pair.target.positions * 1e-20))
    assert (found.apply(pair.before + 5e9) * 1e20 - pair.after).norm(dim=-1).mean() < 0.1


def test_a_ragged_batch_gives_each_pair_its_own_answer(plant):
    pairs = [plant(noise=0.3), plant("affine", noise=0.3, tracks=7, frames=(25, 50), seed=1)]
    state = torch.get_rng_state()
    together = gm.align(gm.Clips.cat([p.source for p in pairs]), gm.Clips.cat([p.target for p in pairs]))
    assert torch.equal(state, torch.get_rng_state())
    for n, pair in enumerate(pairs):
        alone = gm.align(pair.source, pair.target)
        torch.testing.assert_close(together.warp[n, : len(pair.warp)], alone.warp[0], atol=0.01, rtol=0)
    assert together.tables()["warps"].groupby("frame").size().tolist() == [2] * 33 + [1] * 17


def test_one_source_goes_with_many_targets(plant):
    pairs = [plant(space) for space in ("rigid", "affine")]
    found = gm.align(pairs[0].source, gm.Clips.cat([pair.target for pair in pairs]))
    torch.testing.assert_close(
        found.matrix[:, :2], torch.stack([p.matrix[:2] for p in pairs]), atol=0.1, rtol=0
    )


@pytest.mark.parametrize("space", ["homography", "fundamental"])
def test_the_inverse_leads_back(plant, space):
    pair = plant(space, tracks=16)
    order = torch.randperm(16)
    back = gm.align(pair.source, shuffled(pair.target, order), space=space).inverse()
    inside = slice(4, 35)
    expected = np.interp(np.arange(40), pair.warp, np.arange(33))
    np.testing.assert_allclose(back.warp[0, inside], expected[inside], atol=0.1)
    assert (back.partners[0, :, inside] == order.argsort()[:, None]).float().mean() > 0.97
    assert (back.partners[0, :, :2] == -1).all() and back.residual < 0.2


def test_aligned_tracks_lie_on_the_target_at_its_frames(plant):
    pair = plant()
    source = pair.source.replace(first_frames=(100,), frame_steps=(2,))
    found = gm.align(source, pair.target.replace(first_frames=(7,)))
    assert (found.aligned().positions - pair.after).norm(dim=-1).max() < 0.3
    assert found.aligned().first_frames == (7,)
    warps = found.tables()["warps"]
    assert warps.frame.tolist() == list(range(7, 40))
    np.testing.assert_allclose(warps.source_frame, 100 + 2 * pair.warp, atol=0.1)


def test_the_residual_is_a_loss_for_both_clips(plant):
    pair = plant(noise=1.0)
    points = [each.positions.clone().requires_grad_() for each in (pair.source, pair.target)]

    def loss(source, target):
        return gm.align(gm.Clips(source), gm.Clips(target), correspondence="ids").residual.sum()

    slopes = torch.autograd.grad(loss(*points), points)
    for side in range(2):  # The alignment is found anew at each step, so this checks holding it still too.
        step = 0.02 * slopes[side] / slopes[side].abs().max()
        moves = ([p + sign * step if n == side else p for n, p in enumerate(points)] for sign in (1, -1))
        ahead, behind = (loss(*moved) for moved in moves)
        torch.testing.assert_close((ahead - behind) / 2, (slopes[side] * step).sum(), rtol=0.05, atol=0)


@pytest.mark.parametrize("settings", [{}, {"space": "fundamental", "correspondence": "ids", "finish": "dtw"}])
def test_every_tensor_is_made_on_the_input_s_device(plant, settings):
    pair = plant(settings.get("space", "homography"))
    with torch.device("meta"):
        found = gm.align(pair.source, pair.target, rounds=1, **settings)
        assert found.inverse().aligned().device.type == "cpu" and found.residual < 2


def test_recovery_metrics_tell_good_settings_from_poor_ones():
    clips = gm.simulate(4)
    good, poor = (recover(clips, method)[1] for method in (Aligner(), Aligner(knots=2, rounds=1)))
    assert good["aligned"] == good["verdict_accuracy"] == 1
    assert good["median_error"] < 0.5 < poor["median_error"]


def test_refusals_name_the_cause(plant):
    source, target = plant().source, plant().target
    renamed = target.replace(track_ids=(tuple("abcdefghijkl"),))
    for arguments, settings, words in [
        ((source, renamed), {"correspondence": "ids"}, "share no track id"),
        ((source[[0, 0]], target[[0, 0, 0]]), {}, "2 sources and 3 targets"),
        ((source.replace(mask=~source.mask), target), {}, "has no points"),
        ((source.positions, target), {}, "must be Clips"),
        ((source, target), {"space": "cubic"}, "space cannot be"),
        ((source, target), {"particles": 0}, "particles must be"),
        ((source, target), {"particle": 9}, "no setting 'particle'"),
    ]:
        with pytest.raises(gm.InputError, match=words):
            gm.align(*arguments, **settings)
