"""Resampling, the faults that augmentation plants, and their repair."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import gmm_torch as gm
from gmm_torch.data import augment
from gmm_torch.data.repair import follow_nearest, join_pieces
from gmm_torch.data.resampling import resample


@given(frames=st.integers(2, 30), instants=st.integers(2, 30), seed=st.integers(0, 99))
def test_resampling_is_linear_interpolation_across_gaps(frames, instants, seed):
    torch.manual_seed(seed)
    positions, mask = torch.randn(1, 1, frames, 2).double(), torch.rand(1, 1, frames) < 0.6
    mask[..., [0, -1]] = True
    found = resample(gm.Clips(positions, mask), instants)
    at, seen = np.linspace(0, frames - 1, instants), mask[0, 0].nonzero()[:, 0]
    np.testing.assert_allclose(
        found.positions[0, 0, :, 1], np.interp(at, seen, positions[mask][:, 1]), atol=1e-3
    )
    np.testing.assert_allclose(found.frames(torch.arange(instants)[None])[0], at)


def test_broken_tracks_are_joined_to_their_own_beginnings():
    plays = gm.simulate(10)
    broken = augment.break_tracks(plays, 0.3)
    assert broken.present.sum() > 1.2 * plays.present.sum()
    joined = join_pieces(broken)
    right = ((joined.positions[:, :22] - plays.positions).norm(dim=-1) < 1e-4) | ~joined.mask[:, :22]
    assert (right.all(-1) & joined.mask[:, :22, -1]).float().mean() > 0.97


def test_an_object_that_leaves_is_not_joined_to_one_that_enters_far_away():
    time = torch.arange(20)
    positions = torch.tensor([[0.0, 0], [0, 50], [0, 25]])[:, None] + time[:, None] * torch.tensor([1, 0])
    clips = gm.Clips(positions[None], torch.stack([time < 9, time > 10, time >= 0])[None])
    assert join_pieces(clips).present.all()


def test_a_lost_track_follows_the_nearest_seen_one():
    positions = torch.tensor([0.0, 1, 9])[None, :, None, None].repeat(1, 1, 3, 2)
    positions[0, 0, 2] = torch.nan
    assert follow_nearest(resample(gm.Clips(positions), 3)).positions[0, 0, :, 0].tolist() == [0, 0, 1]


def test_mirroring_exchanges_labels_and_undoes_itself():
    plays = gm.simulate(5)
    once = augment.mirror(plays)
    assert once.labels == plays.mirrored != plays.labels
    assert torch.equal(once.positions, plays.positions * torch.tensor([1, -1]))
    assert augment.mirror(once).labels == plays.labels
    assert torch.equal(augment.mirror(plays.replace(mirrored=())).positions, plays.positions)


def test_swaps_keep_every_point_and_drops_keep_a_track():
    plays = gm.simulate(5)
    swapped = augment.swap_tracks(plays, 1).positions
    assert (swapped != plays.positions).any((2, 3)).sum(1).tolist() == [2] * 5
    assert torch.equal(swapped.sort(1).values, plays.positions.sort(1).values)
    assert augment.drop_tracks(plays, 3, least=3).present.sum(1).tolist() == [19] * 5
    assert augment.drop_tracks(plays, 30, least=30).present.sum(1).tolist() == [1] * 5


def test_time_warps_increase_and_keep_the_ends():
    warps = augment.random_warps(gm.simulate(5))
    assert (warps.diff() > 0).all()
    torch.testing.assert_close(warps[:, [0, -1]], torch.tensor([[0.0, 40]] * 5))


def test_perturbation_has_its_deviation_at_the_knots():
    still = gm.Clips(torch.zeros(200, 10, 11, 2))
    assert augment.perturb(still, 0.3, 0.4).positions[:, :, ::2].std() == pytest.approx(0.5, rel=0.03)
