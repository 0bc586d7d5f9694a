from dataclasses import dataclass

import pandas as pd
import pytest
import torch

import gmm_torch as gm
from gmm_torch.clips import Clips
from gmm_torch.energy import Index, Search, class_distances, ranking, retrieval_metrics, searching, spans
from gmm_torch.energy.examples import MANOEUVRES, drive
from gmm_torch.errors import InputError

CARS = drive([[name] for name in MANOEUVRES] * 20)[0]
U_TURN = drive([["u_turn"]], seed=1)[0]
PLAYS = gm.simulate(40, offence_only=True)
MIRROR = torch.tensor([1.0, -1])
TURN = torch.tensor([[0.6, 0.8], [-0.8, 0.6]])


def accepted_labels(found):
    return [found.clips.labels[n] for n in found.clip[found.accepted]]


@pytest.mark.parametrize("instances", [20, 3, 0])
def test_a_query_accepts_its_kind_however_rare(instances):
    kept = [n for n, label in enumerate(CARS.labels) if label != "u_turn" or n < 5 * instances]
    assert accepted_labels(gm.search(U_TURN, CARS[kept])) == ["u_turn"] * instances


def test_the_printed_product_ranks_survivors_first_and_zeroes_the_rest():
    found = gm.search(PLAYS[0], PLAYS, fusion="product")
    count = int(found.accepted.sum())
    assert 0 < count < 20 and found.accepted[:count].all() and not found.score[count:].any()
    assert found.clip[0] == 0 and found.score[0] > 0.99


@pytest.mark.parametrize("clips", [CARS, PLAYS])
def test_a_copy_comes_first_with_a_score_of_one(clips):
    found = gm.search(clips[:10], clips, top=1)
    assert found.clip.tolist() == list(range(10)) and found.accepted.all() and (found.score > 0.99).all()


def test_both_pathways_are_no_worse_than_either():
    plays = gm.simulate(100, offence_only=True)
    both, form, motion = (
        retrieval_metrics(plays, Search(**each))["top5"]
        for each in ({}, {"motion": "none"}, {"form": "none"})
    )
    assert both > 0.65 and both > motion and both > form - 0.01


def test_motion_decides_between_paths_of_one_shape():
    share = torch.linspace(0, 1, 50)
    x = torch.stack([share**power for power in (0.5, 1, 2, 2.1)])
    lines = Clips(torch.stack([x, 0 * x], -1)[:, None])
    assert gm.search(lines[3], lines[:3]).clip.tolist() == [2, 1, 0]


@pytest.mark.parametrize(("clips", "by_default"), [(CARS[[1, 3, 4]], {"mirroring"}), (PLAYS[:3], None)])
@pytest.mark.parametrize("setting", ["heading", "size", "mirroring"])
def test_a_change_matters_only_if_its_setting_says_so(clips, by_default, setting):
    change = {"heading": TURN, "size": 3 * torch.eye(2), "mirroring": MIRROR.diag()}[setting]
    moved = clips.replace(positions=clips.positions.flip(1) @ change + 50)
    for value in (False, True, None):
        distances = Search(**({} if value is None else {setting: value}))(moved, clips)
        matters = (by_default is None or setting in by_default) if value is None else value
        assert (distances.diagonal() > 0.01 * distances.mean()).tolist() == [matters] * 3


def test_lost_and_broken_tracks_still_match():
    mask = PLAYS.mask[:10].clone()
    mask[:, 0], mask[:, 1:4, 15:22], mask[:, 4, 30:] = False, False, False
    damaged = PLAYS[:10].replace(mask=mask, positions=PLAYS.positions[:10] * mask[..., None])
    assert gm.search(damaged, PLAYS, top=1).clip.tolist() == list(range(10))


def test_one_track_is_found_inside_a_group():
    table = gm.search(Clips(PLAYS.positions[7:8, 4:5]), PLAYS, top=1).table()
    assert table[["clip", "track"]].to_numpy().tolist() == [["play007", "4"]]


def test_planted_turns_are_located_in_the_users_frames():
    plan = ["straight", "u_turn", "swerve", "left", "straight", "right", "u_turn", "u_turn", "right", "left"]
    clips, bounds = drive([plan, plan[::-1], [name.replace("u_turn", "swerve") for name in plan]], seed=2)
    table = gm.search(U_TURN, clips.replace(first_frames=(1000,) * 3, frame_steps=(2,) * 3)).table()
    hits = table[table.accepted].sort_values(["clip", "start"])
    legs = [(0, 1), (0, 6), (0, 7), (1, 2), (1, 3), (1, 8)]
    assert hits["clip"].astype(int).tolist() == [n for n, _ in legs]
    truth = torch.stack([bounds[n, k : k + 2] for n, k in legs])
    assert ((torch.tensor(hits[["start", "end"]].to_numpy()) - 1000) / 2 - truth).abs().max() <= 12


def test_a_play_is_located_in_a_recording_at_another_tempo():
    plays = gm.data.resampling.resample(PLAYS[:8], 52)
    recording = Clips(plays.positions.transpose(0, 1).flatten(1, 2)[None])
    first = gm.search(PLAYS[5], recording).table().iloc[0]
    assert first.accepted and abs(first.start - 260) <= 4 and abs(first.end - 311) <= 8


def test_batch_sizes_and_order_do_not_change_the_answer(monkeypatch):
    cars = CARS.to(torch.float64)  # some neighbours tie to within float32's rounding
    expected = gm.search(cars[:4], cars, top=30).table()
    for module, name, value in [
        (spans, "_VALUES_AT_ONCE", 999),
        (searching, "PAIRS", 250),
        (ranking, "PAIRS", 250),
    ]:
        monkeypatch.setattr(module, name, value)
    pd.testing.assert_frame_equal(gm.search(cars[:4], cars[::-1], top=30).table(), expected, atol=1e-9)


def test_clips_beyond_the_pool_follow_their_nearest_rival():
    assert accepted_labels(gm.search(U_TURN, CARS, pool=15)).count("u_turn") == 20


@pytest.mark.parametrize("clips", [CARS[:6], PLAYS[:6]])
def test_distances_have_gradients_and_stay_on_their_device(clips):
    clips = clips.to(torch.float64)
    query, method = clips[1], Search(potential="damped")
    with torch.device("meta"):
        assert gm.search(query, clips, within=True).score.device.type == "cpu"
    positions = (query.positions + 0.01 * torch.randn_like(query.positions)).requires_grad_()
    assert torch.autograd.gradcheck(
        lambda x: method(query.replace(positions=x), clips), positions, fast_mode=True, eps=1e-7, atol=1e-4
    )


@pytest.mark.parametrize("fusion", ["competition", "product"])
@pytest.mark.parametrize("tracks", [1, 3])
def test_degenerate_clips_give_finite_scores(tracks, fusion):
    walk = torch.randn(4, tracks, 12, 2).cumsum(2)
    gappy = Clips(walk, torch.rand(4, tracks, 12) < 0.4)
    odd = [
        Clips(each)
        for each in (walk[:1], walk[:, :, :1], walk[:, :, :2], walk * 0, walk * 1e12, walk * 1e-12)
    ]
    for clips in [*odd, gappy]:
        for found in (
            gm.search(clips[0], clips, fusion=fusion),
            gm.search(Clips(walk[:1]), clips, fusion=fusion),
        ):
            assert len(found.score) and ((found.score >= 0) & (found.score <= 1)).all()
        assert len(gm.search(clips[0], Clips(walk), fusion=fusion).table().dropna()) >= 4


def test_a_far_origin_costs_no_precision():
    far = CARS.replace(positions=CARS.positions.double() + 1e9)
    assert (
        gm.search(far[:5], CARS, top=1).clip.tolist()
        == gm.search(CARS[:5], far, top=1).clip.tolist()
        == [*range(5)]
    )


def test_a_pathway_of_ones_own_is_used_and_must_be_given_to_a_saved_index(tmp_path):
    @dataclass(frozen=True)
    class Duration:
        def describe(self, clips):
            return clips.lengths.float().view(-1, 1, 1, 1)

        def distances(self, a, b):
            return (a.view(-1, 1) - b.view(-1)).square()

    Index(CARS, form=Duration(), motion="none").save(tmp_path / "index.pt")
    found = gm.search(CARS[0], Index.load(tmp_path / "index.pt", form=Duration()), top=2)
    assert (CARS.lengths[found.clip] == CARS.lengths[0]).all()
    with pytest.raises(InputError, match="form of your own"):
        Index.load(tmp_path / "index.pt")


def test_metrics_hide_a_querys_own_group():
    twins = Clips.cat([CARS[:5], CARS[:5]])
    assert retrieval_metrics(twins)["top1"] == 1
    assert retrieval_metrics(twins.replace(labels=tuple("abcdebcdea")))["top1"] == 0
    with pytest.raises(InputError, match="different groups"):
        retrieval_metrics(twins, groups=twins.labels)


def test_each_class_is_nearest_to_itself():
    table = class_distances(CARS[:30])
    assert table.idxmin(axis=1).tolist() == sorted(MANOEUVRES)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"form": "none", "motion": "none"}, "needs a pathway"),
        ({"form": "appearance"}, "needs features"),
        ({"potential": "magnet"}, "no potential"),
        ({"window": 4}, "odd"),
        ({"pool": "many"}, "pool"),
        ({"shape": 1}, "no setting"),
        ({"top": 0}, "top"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        gm.search(U_TURN, CARS[:5], **settings)
