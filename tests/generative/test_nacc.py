from pathlib import Path

import pytest
import torch
from omegaconf import OmegaConf

import gmm_torch as gm
from gmm_torch.data.augment import break_tracks, jitter, perturb
from gmm_torch.generative.curves import Curves, characteristic_curve
from gmm_torch.generative.sequences import Segments, hard_functions
from gmm_torch.generative.vocabulary import Vocabulary
from gmm_torch.geometry import spherical
from gmm_torch.training.validation import recognition_metrics

HERE = Path(__file__).parent


def plays(count, seed=0):
    return gm.simulate(count, seed, offence_only=True)


def score(model, clips):
    return recognition_metrics([model.predict(clips)], model.classes)


def on_circle(angles):
    return torch.stack([angles.cos(), angles.sin()], -1)


@pytest.fixture(scope="module")
def fitted():
    return gm.fit(gm.NACC(), plays(25))


def test_five_labels_a_class_suffice_even_for_broken_tracks(fitted):
    assert score(fitted, plays(60, 1))["balanced_accuracy"] > 0.8
    assert score(fitted, break_tracks(plays(60, 1), 0.3))["balanced_accuracy"] > 0.8


def test_the_printed_preset_recognises_plays():
    model = gm.NACC(**OmegaConf.load(HERE.parents[1] / "conf/experiment/nacc_printed.yaml").method)
    assert score(gm.fit(model, plays(25)), plays(60, 1))["balanced_accuracy"] > 0.7


def test_probabilities_are_calibrated_when_classes_overlap():
    clips = perturb(plays(400), 2, 1)
    prediction = gm.fit(gm.NACC(formations=1), clips[:150]).predict(clips[150:])
    accuracy = recognition_metrics([prediction], clips.classes)["accuracy"]
    assert 0.5 < accuracy < 0.85 and abs(prediction.confidence.mean() - accuracy) < 0.07


def test_a_class_of_two_formations_gets_two_curves():
    """Two objects go the same way or opposite ways, so both classes have the same mean curve."""
    signs = torch.tensor([[1, 1], [-1, -1], [1, -1], [-1, 1]]).repeat(20, 1)
    x = signs[..., None] * torch.linspace(0, 3, 11)
    positions = torch.stack([x, torch.tensor([[0.0], [9]]).expand_as(x)], -1)
    clips = jitter(gm.Clips(positions, labels=("same", "same", "apart", "apart") * 20), 0.02)
    assert score(gm.fit(gm.NACC(), clips[:40]), clips[40:])["accuracy"] == 1
    assert score(gm.fit(gm.NACC(formations=1), clips[:40]), clips[40:])["accuracy"] < 0.8


def test_on_a_circle_the_curve_is_the_kernel_regression_of_the_angles():
    angles = torch.linspace(0.1, 1.2, 6) + 0.05 * torch.randn(9, 6)
    kernel = (-((torch.arange(6.0)[:, None] - torch.arange(6)) / 0.8).square() / 2).exp()
    for bandwidth, expected in ((0, angles.mean(0)), (0.8, kernel @ angles.mean(0) / kernel.sum(1))):
        found = characteristic_curve(on_circle(angles), bandwidth, 0)
        torch.testing.assert_close(found, on_circle(expected), atol=1e-3, rtol=0)


def test_the_spatial_kernel_favours_the_mode_and_never_flattens_the_curve():
    angles = torch.tensor([[0.1, 0.8]] * 9 + [[1.4, 0.8]])
    narrow, wide = (characteristic_curve(on_circle(angles), 0.1, bandwidth) for bandwidth in (0.1, 1000))
    torch.testing.assert_close(wide, on_circle(angles.mean(0)), atol=1e-3, rtol=0)
    torch.testing.assert_close(narrow, on_circle(torch.tensor([0.1 + 1.3 / 82, 0.8])), atol=1e-3, rtol=0)


def test_distances_are_the_sum_of_angles_or_the_mahalanobis_length_of_logarithms():
    sequences = torch.nn.functional.normalize(torch.rand(12, 2, 4).double(), dim=-1)
    targets = torch.arange(12) % 2
    plain, shrunk = (Curves.fit(sequences, targets, 1, (0, 0), rank, 0.1) for rank in (0, 8))
    expected = spherical.distance(plain.points, sequences[:, None]).sum(-1)
    torch.testing.assert_close(plain.distances(sequences, 2), expected)
    logs = spherical.logmap(shrunk.points, sequences[:, None]).flatten(2)
    covariance = logs[range(12), targets].T @ logs[range(12), targets]
    metric = (covariance / covariance.trace() / 0.1 + torch.eye(8)).inverse()
    torch.testing.assert_close(shrunk.distances(sequences, 2), (logs @ metric * logs).sum(-1))


def test_printed_blocks_overlap():
    points = torch.tensor([[0.0, 0], [10, 10], [5, 5]])[None, :, None].expand(-1, -1, 3, -1)
    vocabulary = Vocabulary(torch.zeros(1, 3, 2), torch.tensor([0]))
    counts = 6 * hard_functions(Segments.of(gm.Clips(points), 1, 1), vocabulary).square()
    assert counts.round().flatten().nonzero()[:, 0].tolist() == [0, 5, 6, 9, 10, 15]


def test_origin_order_padding_and_device_default_do_not_matter(fitted):
    clips = plays(5, 2)
    moved = gm.Clips.cat([gm.Clips(clips.positions.flip(1) + 300), gm.Clips(torch.randn(1, 14, 50, 2))])
    with torch.device("meta"):
        found = fitted(moved)[:5]
    torch.testing.assert_close(found, fitted(clips), atol=5e-3, rtol=1e-3)


def test_the_gradient_matches_finite_differences():
    clips = plays(10).to(torch.float64)
    model, step = gm.fit(gm.NACC(), clips), torch.randn(1, 11, 41, 2).double()
    positions = plays(1, 3).positions.double().requires_grad_()
    ahead, behind, here = (model(gm.Clips(positions + h * step)).sum() for h in (1e-7, -1e-7, 0))
    slope = (torch.autograd.grad(here, positions)[0] * step).sum()
    assert slope.abs() > 0.01 and slope.item() == pytest.approx((ahead - behind).item() / 2e-7, rel=1e-3)


@pytest.mark.parametrize("shape", [(1, 41), (11, 1), (11, 41)])
@pytest.mark.parametrize("scale", [0, 1e12, 1e30, torch.inf])
def test_degenerate_clips_get_a_cautious_answer(fitted, shape, scale):
    prediction = fitted.predict(gm.Clips(scale * torch.randn(1, *shape, 2)))
    assert prediction.cautions[0] and prediction.confidence < 0.3


def test_one_label_a_class_is_enough_to_fit():
    clips = plays(5)
    assert gm.fit(gm.NACC(), clips).predict(clips).labels == list(clips.labels)
    still = gm.Clips(torch.zeros(4, 1, 3, 2), labels=("a", "b") * 2)
    torch.testing.assert_close(gm.fit(gm.NACC(), still)(still).exp(), torch.full((4, 2), 0.5))


def test_mistakes_are_named():
    with pytest.raises(gm.InputError, match="label"):
        gm.fit(gm.NACC(), gm.Clips(torch.randn(2, 3, 4, 2)))
    with pytest.raises(gm.InputError, match="two frames"):
        gm.fit(gm.NACC(), gm.simulate(5, frames=1))
    for settings in ({"formations": []}, {"rank": -1}, {"steps": 5}, {"shrinkage": -1}):
        with pytest.raises(gm.InputError, match=next(iter(settings))):
            gm.NACC(**settings)


def test_a_model_survives_storage_and_an_old_file_still_works(fitted, tmp_path):
    clips = plays(30, 4)
    gm.save(fitted, tmp_path / "model.ckpt")
    assert torch.equal(gm.load(tmp_path / "model.ckpt")(clips), fitted(clips))
    assert score(gm.load(HERE / "nacc.ckpt"), clips)["accuracy"] > 0.8
