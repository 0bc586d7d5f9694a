"""Labels as the tensors that a classifier trains on."""

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from gmm_torch.clips import Clips
from gmm_torch.data.augment import with_mirror_images
from gmm_torch.errors import InputError


def labelled(clips: Clips) -> tuple[Clips, list[str], Tensor]:
    """The labelled clips and their permitted mirror images, the classes, and the (N,) class of each."""
    rows = [n for n, label in enumerate(clips.labels) if label is not None]
    if not rows:
        raise InputError("No clip has a label. Give data.labels=FILE, a table with columns clip and label.")
    kept = with_mirror_images(clips[rows].trim())
    classes = kept.classes
    if len(classes) < 2:
        raise InputError(f"Every labelled clip is {classes[0]!r}. Label clips of at least two classes.")
    return (
        kept,
        classes,
        torch.tensor([classes.index(str(each)) for each in kept.labels], device=clips.device),
    )


def mirror_classes(clips: Clips, classes: list[str]) -> list[int]:
    """The class of each class's mirror image; empty unless the clips name exactly one for every class."""
    pairs = {pair for pair in zip(clips.labels, clips.mirrored, strict=True) if pair[0] is not None}
    other = dict(pairs)
    if len(other) != len(pairs) or None in other.values():
        return []
    return [classes.index(str(other[name])) for name in classes]


def balanced_draws(targets: Tensor, classes: int, power: float = 0.7) -> tuple[Tensor, Tensor]:
    """(N,) chances of drawing each clip, which favour rare classes, and the (C,) log prior that is left.

    Adding that prior to the logits in training leaves a model that takes every class as equally likely.
    """
    counts = torch.bincount(targets, minlength=classes).float()
    return counts[targets] ** -power, (1 - power) * counts.log()


def calibrate(distances: Tensor, targets: Tensor) -> tuple[float, float]:
    """The class-balanced log loss of held-out (n, C) distances, and the sharpness that calibrates them.

    As in Platt's scaling, one imagined mistake keeps a faultless few from giving certainty.
    """
    if not len(targets):
        return 0, 1
    count, classes = distances.shape
    goals = (one_hot(targets, classes) * count + 1 / classes).to(distances) / (count + 1)
    candidates = torch.logspace(-1, 4, 101, dtype=distances.dtype, device=distances.device)
    losses = -(goals * (-candidates[:, None, None] * distances).log_softmax(-1)).sum(-1)
    return float((losses / targets.bincount()[targets]).sum(1).min()), float(
        candidates[losses.sum(1).argmin()]
    )
