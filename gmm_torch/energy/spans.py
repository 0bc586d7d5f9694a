"""The stretches of clips that a search compares: whole clips, single tracks, and windows of recordings.

A span is a row of four integers: clip, track (-1 for all of them), first instant and last instant.
"""

from collections.abc import Iterator
from math import log2

import torch
from torch import Tensor

from gmm_torch.clips import Clips

CLIP, TRACK, FIRST, LAST = range(4)
_VALUES_AT_ONCE = 1 << 19
_RUNGS = 3  # window lengths to each doubling
_STARTS = 8  # window starts to each window length
_OVERLAP = 0.25  # hits that share more of the shorter one are one event


def whole_spans(clips: Clips, single: bool) -> Tensor:
    """Each clip, or with ``single`` each track, from its first sighting to its last."""
    seen = clips.mask if single else clips.mask.any(1, keepdim=True)
    clip, track = seen.any(-1).nonzero().T
    first, after = (each.byte().argmax(-1)[clip, track] for each in (seen, seen.flip(-1)))
    return torch.stack([clip, track if single else track - 1, first, seen.shape[-1] - 1 - after], 1)


def durations(spans: Tensor) -> Tensor:
    return spans[:, LAST] - spans[:, FIRST]


def rung(duration: float) -> int:
    """The nearest step on the ladder of window lengths. Queries on one step share their windows."""
    return round(_RUNGS * log2(max(duration, 1)))


def duration_of(step: int) -> float:
    """The duration that a step of the ladder stands for."""
    return float(2 ** (step / _RUNGS))


def windows(spans: Tensor, step: int) -> Tensor:
    """Overlapping windows inside the spans, from 0.63 to 1.6 times the duration that ``step`` stands for."""
    found = []
    for duration in sorted({max(1, round(duration_of(k))) for k in range(step - 2, step + 3)}):
        stride = max(1, duration // _STARTS)
        counts = (-((duration - durations(spans)) // stride) + 1) * (durations(spans) >= duration)
        rows = spans.repeat_interleave(counts, 0)
        order = torch.arange(len(rows), device=spans.device) - (counts.cumsum(0) - counts).repeat_interleave(
            counts
        )
        first = (rows[:, FIRST] + order * stride).minimum(rows[:, LAST] - duration)
        found.append(torch.stack([rows[:, CLIP], rows[:, TRACK], first, first + duration], 1))
    return torch.cat(found)


def overlapping(a: Tensor, b: Tensor) -> Tensor:
    """(A, B) true where two spans are the same event."""
    a = a[:, None]
    shared = a[..., LAST].minimum(b[:, LAST]) - a[..., FIRST].maximum(b[:, FIRST]) + 1
    shorter = (a[..., LAST] - a[..., FIRST]).minimum(durations(b)) + 1
    return (a[..., CLIP] == b[:, CLIP]) & (a[..., TRACK] == b[:, TRACK]) & (shared > _OVERLAP * shorter)


def merge(spans: Tensor, distances: Tensor, most: int) -> Tensor:
    """The rows of the ``most`` nearest spans, nearest first, leaving out any that overlaps a nearer one."""
    order = distances.argsort(stable=True)
    kept = order[:0]
    for block in order.split(1024):
        block = block[~overlapping(spans[block], spans[kept]).any(1)]
        beaten_by = overlapping(spans[block], spans[block]).tril(-1)
        alive = torch.ones_like(block, dtype=torch.bool)
        while not torch.equal(alive, following := ~(beaten_by & alive).any(1)):
            alive = following
        kept = torch.cat([kept, block[alive]])
        if len(kept) >= most:
            break
    return kept[:most]


def cut(clips: Clips, spans: Tensor) -> Iterator[tuple[Tensor, Clips]]:
    """The spans as clips of their own, with their rows, in batches of bounded size and like duration."""
    single = bool(spans[0, TRACK] >= 0)
    width = 2 + (0 if clips.features is None else clips.features.shape[-1])
    each = (1 if single else clips.mask.shape[1]) * width
    lengths, order = (durations(spans) + 1).sort(descending=True, stable=True)
    while len(order):
        longest = int(lengths[0])
        count = max(1, _VALUES_AT_ONCE // (each * longest))
        rows, order, lengths = order[:count], order[count:], lengths[count:]
        clip, track, first, last = spans[rows].T[..., None, None]
        instants = first + torch.arange(longest, device=clips.device)
        inside, instants = instants <= last, instants.minimum(last)
        if not single:
            track = torch.arange(clips.mask.shape[1], device=clips.device)[:, None]
            present = clips.mask[clip, track, instants].any(-1)
            most = int(present.sum(1).amax().clamp(min=1))
            track = present.argsort(dim=1, descending=True, stable=True)[:, :most, None]
        at = clip, track, instants
        sizes, features = (None if values is None else values[at] for values in (clips.sizes, clips.features))
        yield rows, Clips(clips.positions[at], clips.mask[at] & inside, sizes, features)
