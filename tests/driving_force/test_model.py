from pathlib import Path

import pytest
import torch
from hydra import compose, initialize_config_dir
from hydra.utils import instantiate

import gmm_torch as gm
from gmm_torch.data.augment import break_tracks, drop_tracks
from gmm_torch.training.validation import segmentation_metrics

HERE = Path(__file__).parent
FIELDS_ALONE = {"steps": 0, "rounds": 0}


def accuracy(model, clips, **options):
    return segmentation_metrics([model.predict(clips, **options)])["segmentation"]


def test_new_plays_are_segmented_with_calibrated_probabilities(fitted):
    metrics = segmentation_metrics([fitted.predict(gm.simulate(20, seed=2))])
    assert metrics["segmentation"] > 0.97 and metrics["segmentation_calibration_error"] < 0.04


def test_the_fields_themselves_are_refined(fitted):
    assert fitted.refinement.abs().amax((0, 2, 3, 4)).min() > 0.01


def test_origin_direction_order_and_padding_do_not_matter(fitted, plays):
    expected, order = fitted(plays).exp(), torch.randperm(22)
    moved = gm.Clips((torch.tensor([500, -70]) - plays.positions)[:, order])
    padded = gm.Clips.cat([moved, gm.Clips(torch.randn(1, 30, 50, 2))])
    torch.testing.assert_close(fitted(padded).exp()[:10, :22], expected[:, order], atol=2e-3, rtol=0)


def test_a_direction_never_trained_on_is_found(fitted, plays):
    assert (
        accuracy(fitted, plays.replace(positions=plays.positions @ torch.tensor([[0.6, 0.8], [-0.8, 0.6]])))
        > 0.9
    )


def test_training_clips_may_face_either_way(plays):
    clips = gm.simulate(30)
    either = clips.replace(positions=clips.positions * (-1) ** torch.arange(30)[:, None, None, None])
    one, both = (gm.fit(gm.DrivingForce(**FIELDS_ALONE), each) for each in (clips, either))
    assert accuracy(both, plays) > max(accuracy(one, plays) - 0.05, 0.75)


def test_lost_tracks_and_fragments_cost_little(fitted, plays):
    faulty = break_tracks(drop_tracks(plays, 5, least=5), 0.4)
    assert faulty.present.sum(1).max() > 22 and accuracy(fitted, faulty) > 0.92


@pytest.mark.parametrize("count", [0, 7, 11, 15, 30])
def test_a_given_count_is_used(fitted, plays, count):
    chosen = fitted.predict(plays, count=count).participation > 0.5
    assert chosen.sum(1).tolist() == [min(count, 22)] * 10


def test_the_gradient_matches_finite_differences(fitted, plays):
    model = gm.DrivingForce(**vars(fitted.settings))
    model.learned = fitted.learned
    model.build()
    model.load_state_dict(fitted.state_dict())
    model.double().eval()
    positions, step = plays.positions[:1].double().requires_grad_(), torch.randn(1, 22, 41, 2).double()
    ahead, behind, here = (model(gm.Clips(positions + h * step))[..., 1].sum() for h in (1e-7, -1e-7, 0))
    slope = (torch.autograd.grad(here, positions)[0] * step).sum()
    assert slope.abs() > 0.01 and slope.item() == pytest.approx((ahead - behind).item() / 2e-7, rel=1e-3)


def test_no_tensor_is_made_off_the_inputs_device(fitted, plays):
    expected = fitted(plays)
    with torch.device("meta"):
        assert torch.equal(fitted(plays), expected)


@pytest.mark.parametrize(
    "positions",
    [
        torch.arange(82.0).view(1, 1, 41, 2),
        torch.arange(44.0).view(1, 22, 1, 2),
        torch.zeros(1, 22, 41, 2),
        1e12 * torch.arange(164.0).view(1, 2, 41, 2).sin(),
        1e30 * torch.arange(164.0).view(1, 2, 41, 2).sin(),
        torch.full((1, 3, 41, 2), torch.inf),
    ],
    ids=["one track", "one frame", "motionless", "huge", "overflowing", "unseen"],
)
def test_degenerate_clips_get_a_cautious_answer(fitted, positions):
    clips = gm.Clips(positions)
    prediction = fitted.predict(clips)
    assert prediction.cautions[0] and ((prediction.participation[clips.present] - 0.5).abs() < 0.051).all()


@pytest.mark.parametrize("clip", [torch.zeros(1, 2, 5, 2), torch.arange(8.0).view(1, 2, 2, 2)])
def test_the_least_training_data_gives_a_finite_model(clip):
    clips = gm.Clips(clip, participants=torch.tensor([[1, 0]]))
    assert gm.fit(gm.DrivingForce(steps=2), clips, progress=False)(clips).isfinite().all()


def test_mistakes_are_named_with_their_cure(plays):
    with pytest.raises(gm.InputError, match="Add a column `participant`"):
        gm.fit(gm.DrivingForce(), plays.replace(participants=None))
    with pytest.raises(gm.InputError, match="driving_force_clutter"):
        gm.fit(gm.DrivingForce(), gm.simulate(2, offence_only=True))
    with pytest.raises(gm.InputError, match="not been fitted"):
        gm.DrivingForce()(plays)
    for settings in ({"score": "best"}, {"components": 0}, {"steps": 0}, {"count": -1}, {"degree": 12}):
        with pytest.raises(gm.InputError, match=next(iter(settings))):
            gm.DrivingForce(**settings)


def test_the_learned_field_follows_the_participants(fitted, plays):
    clip = plays[0].replace(positions=100 - plays[0].positions)
    paths = clip.positions[0, clip.participants[0] == 1].double()
    ours, theirs = (
        (fitted.field(clip, side).roll(paths[:, 0], range(0, 41, 4)) - paths[:, ::4]).norm(dim=-1).mean()
        for side in (True, False)
    )
    assert ours < theirs and ours < (paths[:, :1] - paths).norm(dim=-1).mean()


@pytest.mark.parametrize("preset", ["printed", "homogeneous", "time_invariant", "linear_system"])
def test_the_thesis_presets_find_a_planted_pattern(flow, preset):
    with initialize_config_dir(str(HERE.parents[1] / "conf"), version_base=None):
        model = instantiate(compose("fit", [f"experiment=driving_force_{preset}"]).method)
    ours, theirs = (
        flow([[0, -turn, 0], [turn, 0, 0]], count=12, tracks=10, spread=2) for turn in (0.05, -0.05)
    )
    flags = (torch.arange(20) < 10).long().expand(12, -1)
    clips = gm.Clips(torch.cat([ours.positions, theirs.positions], 1), participants=flags)
    assert accuracy(gm.fit(model, clips[:8]), clips[8:], count=10) > 0.85


def test_a_model_survives_storage_and_an_old_file_still_works(fitted, plays, tmp_path):
    gm.save(fitted, tmp_path / "model.ckpt")
    assert torch.equal(gm.load(tmp_path / "model.ckpt")(plays), fitted(plays))
    assert accuracy(gm.load(HERE / "simulated.ckpt"), plays) > 0.95
