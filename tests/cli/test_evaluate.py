"""Cross-validation, and the commands that score methods."""

import json

import numpy as np
import pytest
import torch
from sklearn.metrics import balanced_accuracy_score

import gmm_torch as gm
from gmm_torch.cli import main
from gmm_torch.model import Prediction
from gmm_torch.training import validation


def test_folds_cover_every_clip_once_and_keep_games_whole():
    plays = gm.simulate(100)
    games = np.array(plays.attributes["game"])
    folds = validation.split(plays, 3, "game", seed=0)
    assert sorted(row for _, test in folds for row in test) == list(range(100))
    assert not any(set(games[train]) & set(games[test]) for train, test in folds)
    with pytest.raises(gm.InputError, match="split_by=season"):
        validation.split(plays, 3, "season", seed=0)


def test_shuffled_labels_score_by_chance():
    """The nearest of a clip's own augmented views would give it away, were they made before the split."""
    plays = gm.simulate(40, offence_only=True)
    plays = plays.replace(labels=tuple(plays.labels[n] for n in torch.randperm(40)), mirrored=())
    model = gm.DTIM(roles="position", kernel="identity", classifier="nearest", views=3)
    assert gm.evaluate(model, plays, progress=False)["balanced_accuracy"] < 0.4


def test_balanced_accuracy_is_scikit_learns():
    plays = gm.simulate(23)
    guess = Prediction(plays, tuple(plays.classes), torch.randn(23, 5).softmax(1))
    found = validation.summarise([guess], plays.classes)["balanced_accuracy"]
    assert found == pytest.approx(balanced_accuracy_score(plays.labels, guess.labels))


def test_calibration_error_is_the_gap_between_confidence_and_accuracy():
    confidence, right = torch.tensor([0.95] * 4 + [0.55] * 4), torch.tensor([1, 1, 1, 0] * 2)
    assert validation.calibration_error(confidence, right) == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("words", "figure", "least"),
    [
        (["experiment=dtim_identity", "method.views=1", "data.simulate.count=40"], "balanced_accuracy", 0.3),
        (["method=alignment", "data.simulate.count=2"], "aligned", 1),
        (["method=energy", "data.simulate.count=40", "split_by=game"], "top5", 0.35),
    ],
)
def test_evaluate_writes_metrics_and_a_report(words, figure, least, tmp_path):
    main(["evaluate", *words, "data.simulate.offence_only=true", f"out={tmp_path}"])
    assert json.loads((tmp_path / "metrics.json").read_text())[figure] >= least
    assert (tmp_path / "report.html").exists()


def test_answers_of_fits_that_know_different_classes_keep_their_labels():
    plays = gm.simulate(2)
    first = Prediction(plays[:1], ("b", "c"), torch.tensor([[0.2, 0.8]]))
    second = Prediction(plays[1:], ("a", "c"), torch.tensor([[0.9, 0.1]]), cautions=["odd"])
    both = Prediction.cat(plays, [first, second])
    assert both.labels == ["c", "a"]
    assert both.confidence.tolist() == pytest.approx([0.8, 0.9])
    assert both.cautions == ["", "odd"]


@pytest.mark.parametrize("method", ["dtim", "generative", "nacc", "driving_force"])
def test_evaluate_takes_a_class_of_one_clip_and_a_larger_group(method, tmp_path):
    plays = gm.simulate(11)
    plays.participants[0] = (torch.arange(22) < 15).to(plays.participants)
    plays = plays.replace(labels=("rare", *plays.labels[1:]), mirrored=())
    gm.data.to_table(plays).to_csv(tmp_path / "plays.csv", index=False)
    words = [f"method={method}", f"data.tracks={tmp_path / 'plays.csv'}", "folds=2", f"out={tmp_path}"]
    main(["evaluate", *words, *["method.steps=2"] * (method != "nacc")])
    assert plays.names[0] in (tmp_path / "report.html").read_text()
    assert json.loads((tmp_path / "metrics.json").read_text())["folds"] == 2


@pytest.mark.filterwarnings("error")
def test_the_demo_runs_every_method_without_a_warning(tmp_path, capsys):
    main(["effort=0.02", "data.simulate.count=10", f"out={tmp_path}"])
    assert capsys.readouterr().out.strip().endswith(str(tmp_path / "report.html"))
    methods = list(json.loads((tmp_path / "metrics.json").read_text()))
    assert methods == ["dtim", "driving_force", "generative", "nacc", "alignment", "energy"]
