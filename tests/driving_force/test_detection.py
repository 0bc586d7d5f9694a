import pytest
import torch

import gmm_torch as gm
from gmm_torch.driving_force import assign_groups, find_starts

SEARCHING = {
    "score": "background",
    "placements": 128,
    "directions": 1,
    "draws": 2,
    "instants": 4,
    "components": 1,
}
SWIRL, BURST = [[0, -0.08, 0], [0.08, 0, 0]], [[0.04, 0, 0], [0, 0.04, 0]]


def learn(clips):
    return gm.fit(gm.DrivingForce(**SEARCHING, degree=1, steps=0, rounds=0), clips)


def clutter(tracks):
    return 30 * torch.rand(1, tracks, 1, 2) + 0.12 * torch.randn(1, tracks, 1, 2) * torch.arange(21)[:, None]


def test_a_stretched_pattern_is_found_in_part_of_the_view(flow):
    model = learn(flow(SWIRL, count=8))
    planted = flow(SWIRL).positions @ torch.tensor([[1.6, 0.2], [0, 1.3]]) + torch.tensor([22, 7])
    prediction = model.predict(gm.Clips(torch.cat([planted, clutter(80)], 1)))
    assert ((prediction.participation[0] > 0.5) == (torch.arange(120) < 40)).float().mean() > 0.95
    centre = prediction.evidence["placement"][0].inverse()[:2, 2]
    assert (centre - torch.tensor([22, 7])).norm() < 1


def test_several_patterns_are_told_apart(flow):
    models = [learn(flow(force, count=8)) for force in (SWIRL, BURST)]
    parts = [clutter(40), flow(SWIRL).positions + 8, flow(BURST).positions + 20]
    groups = assign_groups(models, gm.Clips(torch.cat(parts, 1)))
    torch.testing.assert_close(groups.sum(-1), torch.ones(1, 120))
    assert (groups[0].argmax(-1) == torch.arange(120) // 40).float().mean() > 0.92


def test_the_start_is_found_in_a_longer_recording(fitted, plays):
    def recording(play, before, after):
        drift = 0.08 * torch.randn(1, 22, 1, 2)
        lead = play.positions[:, :, :1] + drift * torch.arange(before, 0, -1)[:, None]
        tail = play.positions[:, :, -1:] + drift * torch.arange(after)[:, None]
        return play.replace(
            positions=torch.cat([lead, play.positions, tail], 2), mask=None, first_frames=(500,)
        )

    leads = torch.arange(12, 42, 3)
    recordings = gm.Clips.cat(
        [recording(play, int(lead), 20) for play, lead in zip(plays, leads, strict=True)]
    )
    found = find_starts(fitted, recordings, stride=2)
    assert ((found.frames - 500 - leads).abs() <= 4).sum() >= 8
    assert found.scores[0].isfinite().sum() == 17 and found.clips.first_frames == tuple(found.frames.tolist())
    assert ((fitted.predict(found.clips).participation > 0.5) == plays.participants).float().mean() > 0.9


def test_a_short_recording_starts_at_once_and_a_bad_stride_is_refused(fitted):
    assert find_starts(fitted, gm.simulate(1, frames=9)).frames.tolist() == [0]
    with pytest.raises(gm.InputError, match="stride"):
        find_starts(fitted, gm.simulate(1), stride=0)
