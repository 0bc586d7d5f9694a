"""Cross-validation. Clips are split first; a method augments only the part that it is fitted on."""

import copy
import warnings
from typing import Any

import numpy as np
import torch
from tqdm.auto import tqdm

from gmm_torch.clips import Clips
from gmm_torch.data.augment import project
from gmm_torch.errors import InputError
from gmm_torch.model import Model, Prediction
from gmm_torch.training.fitting import fit


def groups(clips: Clips, split_by: str | None) -> list[str]:
    """For each clip, its value of the attribute ``split_by``. Clips without one stand alone."""
    if split_by is not None and split_by not in clips.attributes:
        raise InputError(
            f"split_by={split_by}: no such column with one value a clip. Add it to the labels. "
            f"Columns found: {', '.join(clips.attributes) or 'none'}."
        )
    values = (None,) * len(clips) if split_by is None else clips.attributes[split_by]
    return [f"clip {n}" if value is None else f"group {value}" for n, value in enumerate(values)]


def split(clips: Clips, folds: int, split_by: str | None, seed: int) -> list[tuple[list[int], list[int]]]:
    """Training and test rows of folds that balance the labels and keep each value of ``split_by`` whole."""
    from sklearn.model_selection import StratifiedGroupKFold

    if not isinstance(folds, int) or folds < 2:
        raise InputError(f"folds={folds}: give a whole number of at least 2.")
    kin = groups(clips, split_by)
    _, labels, counts = np.unique(
        [str(label) for label in clips.labels], return_inverse=True, return_counts=True
    )
    folds = min(folds, len(set(kin)), int(counts.max()))
    if folds < 2:
        raise InputError(
            f"Cross-validation needs two folds or more, so two {split_by or 'clip'}s or more a class."
        )
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # a rare class misses some folds
        parts = StratifiedGroupKFold(folds, shuffle=True, random_state=seed).split(labels, labels, kin)
        return [(train.tolist(), test.tolist()) for train, test in parts if len(test)]


def _confusion(prediction: Prediction, classes: list[str]) -> np.ndarray:
    matrix = np.zeros((len(classes), len(classes)), int)
    for truth, found in zip(prediction.source.labels, prediction.labels, strict=True):
        if truth is not None:
            matrix[classes.index(truth), classes.index(found)] += 1
    return matrix


def _balanced_accuracy(confusion: np.ndarray) -> float:
    counts = confusion.sum(1)
    return float((confusion.diagonal()[counts > 0] / counts[counts > 0]).mean())


def calibration_error(confidence: torch.Tensor, right: torch.Tensor, bins: int = 10) -> float:
    """The mean gap between confidence and accuracy, over equal bins of confidence."""
    which = (confidence * bins).long().clamp(max=bins - 1)
    return float(torch.bincount(which, confidence - right.to(confidence)).abs().sum() / len(which))


def recognition_metrics(folds: list[Prediction], classes: list[str]) -> dict[str, Any]:
    """Mean recall over all held-out labelled clips, its deviation between folds, and what went where."""
    matrices = [matrix for fold in folds if (matrix := _confusion(fold, classes)).any()]
    total = np.sum(matrices, 0)
    answers = [
        (p, truth == found)
        for fold in folds
        for p, truth, found in zip(fold.confidence.tolist(), fold.source.labels, fold.labels, strict=True)
        if truth is not None
    ]
    return {
        "balanced_accuracy": _balanced_accuracy(total),
        "balanced_accuracy_spread": float(np.std([_balanced_accuracy(matrix) for matrix in matrices])),
        "accuracy": float(total.trace() / total.sum()),
        "calibration_error": calibration_error(*torch.tensor(answers).T),
        "classes": classes,
        "confusion": total.tolist(),
    }


def segmentation_metrics(folds: list[Prediction]) -> dict[str, Any]:
    """The share of flagged tracks put on the right side, its deviation between folds, and the calibration."""
    confidence, right = [], []
    for fold in folds:
        flags, chances = fold.source.participants, fold.participation
        if flags is not None and chances is not None and (known := (flags >= 0) & fold.source.present).any():
            confidence.append(chances[known].maximum(1 - chances[known]).cpu())
            right.append(((chances > 0.5) == flags.bool())[known].double().cpu())
    if not right:
        return {}
    return {
        "segmentation": float(torch.cat(right).mean()),
        "segmentation_spread": float(np.std([float(each.mean()) for each in right])),
        "segmentation_calibration_error": calibration_error(torch.cat(confidence), torch.cat(right)),
    }


def held_out(
    model: Model,
    clips: Clips,
    folds: int = 5,
    split_by: str | None = None,
    seed: int = 0,
    progress: bool = True,
) -> list[Prediction]:
    """Each fold's prediction by a copy of ``model`` that was fitted on the other folds.

    Where the clips have views, a fold is shown through its own, as new clips would be.
    """
    predictions = []
    for train, test in tqdm(split(clips, folds, split_by, seed), "folds", disable=not progress):
        fitted, asked = fit(copy.deepcopy(model), clips[train], seed, progress=False), clips[test]
        if fitted.expects_pictures and asked.views is not None:
            asked = asked[asked.views.flatten(1).any(1)]
            asked = project(asked, asked.views)  # type: ignore[arg-type]
        predictions.append(fitted.predict(asked))
    return predictions


def summarise(folds: list[Prediction], classes: list[str]) -> dict[str, Any]:
    """Every metric that the predictions and their clips' own labels and flags allow."""
    recognition = recognition_metrics(folds, classes) if folds[0].probabilities is not None else {}
    return {"folds": len(folds), **recognition, **segmentation_metrics(folds)}


def evaluate(
    model: Model,
    clips: Clips,
    folds: int = 5,
    split_by: str | None = None,
    seed: int = 0,
    progress: bool = True,
) -> dict[str, Any]:
    """Cross-validate a model's settings; ``split_by`` names an attribute, such as the game, to keep whole."""
    return summarise(held_out(model, clips, folds, split_by, seed, progress), clips.classes)
