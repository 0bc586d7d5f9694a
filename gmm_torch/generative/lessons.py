"""Training clips on a common ground plane, and what both kinds of inference make of a new clip."""

from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from gmm_torch.clips import Clips
from gmm_torch.data.normalise import median_start, similarity
from gmm_torch.errors import InputError
from gmm_torch.generative.exemplars import about_participants
from gmm_torch.kernels.matching import set_distances
from gmm_torch.labels import labelled


class Reading(NamedTuple):
    """(N, C) log scores, (N, P) chances of taking part, (N, 3, 3) maps to the ground, and more evidence."""

    scores: Tensor
    shares: Tensor
    maps: Tensor
    evidence: dict[str, Any]


class Lessons(NamedTuple):
    """Whole, resampled clips about their median start, in units of the labelled participants' spread.

    Attributes:
        clips: all of them, labelled or not.
        groups: the labelled ones and their mirror images, with participants alone, about their own start.
        offsets: (E, 2) where each group's start lies in its clip.
        targets: (E,) each group's class.
        views: (V, 3, 3) cameras on the ground plane so placed.
    """

    clips: Clips
    groups: Clips
    offsets: Tensor
    targets: Tensor
    views: Tensor
    classes: list[str]
    unit: float

    @classmethod
    def of(cls, whole: Clips, most: int) -> Self:
        origin = median_start(whole)
        clips = whole.replace(positions=whole.positions - origin[:, None, None], sizes=None, features=None)
        known, classes, targets = labelled(clips)
        if len(known) > most:  # keep the classes as evenly as their counts allow
            shuffled = torch.randperm(len(known), device=known.device)
            member = torch.nn.functional.one_hot(targets[shuffled])
            rows = shuffled[
                (member.cumsum(0) * member).sum(1).argsort(stable=True)[: max(most, len(classes))]
            ]
            known, targets = known[rows], targets[rows]
        taking_part = _participants(known)
        groups = about_participants(known, taking_part.float())
        offsets = (known.positions - groups.positions)[:, 0, 0]
        groups = _keep(groups, taking_part)
        unit = float(groups.positions[groups.present].square().mean().sqrt()) or 1.0
        views = origin.new_zeros(0, 3, 3)
        if whole.views is not None:
            placed = whole.views @ similarity(origin, origin.new_full((len(origin),), unit)).inverse()
            views = placed[whole.views.flatten(1).any(1)]
        clips, groups = (
            each.replace(positions=each.positions / unit, views=None).to(torch.float32)
            for each in (clips, groups)
        )
        return cls(clips, groups, (offsets / unit).float(), targets, views, classes, unit)

    @property
    def has_bystanders(self) -> bool:
        flags = self.clips.participants
        return flags is not None and bool(((flags == 0) & self.clips.present).any())


def _participants(clips: Clips) -> Tensor:
    """(N, P) who takes part. A track without a flag follows its partners in the nearest flagged clips."""
    if clips.participants is None or not (clips.participants[clips.present] >= 0).any():
        return clips.present
    flags, present = clips.participants, clips.present
    unsure = ((flags < 0) & present).any(1)
    taking_part = (flags != 0) & present
    if unsure.any() and not unsure.all():
        paths, sure = clips.positions, ~unsure
        found = set_distances(
            paths[unsure], paths[sure], present[unsure, :, None], present[sure, :, None], return_matches=True
        )
        nearest = found.distances.topk(min(5, int(sure.sum())), largest=False).indices
        assert found.matches is not None
        partners = found.matches.take_along_dim(nearest[..., None], 1)
        votes = ((2 * flags[sure][nearest].gather(2, partners.clamp(min=0)) - 1) * (partners >= 0)).sum(1)
        taking_part[unsure] &= (flags[unsure] > 0) | (votes >= 0)
    if not (some := taking_part.any(1)).all():
        name = clips.names[int((~some).nonzero()[0])]
        raise InputError(f"Clip {name!r} has a label but no participant. Flag one, or remove the label.")
    return taking_part


def _keep(clips: Clips, kept: Tensor) -> Clips:
    """The (N, P) kept tracks alone, moved to the front."""
    order = (~kept).int().argsort(dim=1, stable=True)[:, : int(kept.sum(1).max())]
    picked = torch.arange(len(clips), device=clips.device)[:, None], order
    mask = kept[picked][..., None].expand(-1, -1, clips.mask.shape[-1])
    ids = tuple(
        tuple(names[p] for p in row[:count])
        for names, row, count in zip(clips.track_ids, order.tolist(), kept.sum(1).tolist(), strict=True)
    )
    positions = clips.positions[picked] * mask[..., None]
    return Clips(positions, mask, names=clips.names, track_ids=ids, labels=clips.labels)
