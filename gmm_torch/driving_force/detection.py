"""When a pattern starts, and which of several patterns each track follows (Li, section 4.7)."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from gmm_torch.clips import Clips
from gmm_torch.driving_force.model import DrivingForce
from gmm_torch.errors import InputError
from gmm_torch.model import CHUNK_POINTS


class Starts(NamedTuple):
    """Where a pattern begins in each of N recordings.

    Attributes:
        frames: (N,) the user's frame at which it fits best.
        clips: the recordings cut to the pattern's length from there, ready for ``predict``.
        candidates, scores: (N, S) each frame that was tried, and :meth:`DrivingForce.timing` from there. It
            is minus infinity where the pattern would run past the end.
    """

    frames: Tensor
    clips: Clips
    candidates: Tensor
    scores: Tensor


@torch.no_grad()
def find_starts(model: DrivingForce, recordings: Clips, stride: int = 1) -> Starts:
    """Try the model's fields from every ``stride``-th frame, over the length of its training clips."""
    model.require_fitted()
    if stride < 1 or not len(recordings):
        raise InputError("Give at least one recording, and a stride of at least 1.")
    length = min(model.learned["frames"], recordings.mask.shape[-1])
    positions, mask = (
        recordings.positions.unfold(2, length, stride).mT,
        recordings.mask.unfold(2, length, stride),
    )
    count, tracks, windows, _ = mask.shape
    instants = stride * torch.arange(windows, device=recordings.device)

    def cut(rows: Tensor, which: Tensor) -> Clips:
        return Clips(positions[rows, :, which], mask[rows, :, which])

    tried = instants <= (recordings.lengths[:, None] - length).clamp(min=0)
    parts = tried.nonzero().split(max(1, CHUNK_POINTS // (tracks * length)))
    found = torch.cat([model.timing(cut(*some.T)) for some in parts])
    scores = found.new_full(tried.shape, -torch.inf).masked_scatter(tried, found)
    best, candidates = scores.argmax(1), recordings.frames(instants.expand(count, -1))
    frames = candidates.gather(1, best[:, None])[:, 0]
    window = cut(torch.arange(count, device=best.device), best)
    cuts = {"positions": window.positions, "mask": window.mask, "sizes": None, "features": None}
    return Starts(frames, recordings.replace(first_frames=tuple(frames.tolist()), **cuts), candidates, scores)


@torch.no_grad()
def assign_groups(models: Sequence[DrivingForce], clips: Clips) -> Tensor:
    """(N, P, 1 + G) the probability that each track follows no pattern, and that of each of G models."""
    if not models:
        raise InputError("Give one fitted model for each pattern.")
    size = max(1, CHUNK_POINTS // clips.mask[0].numel())
    parts = [clips[start : start + size] for start in range(0, len(clips), size)]
    odds = torch.cat([torch.cat([model(some).diff(dim=-1) for model in models], -1) for some in parts])
    return torch.nn.functional.pad(odds.masked_fill(~clips.present[..., None], -torch.inf), (1, 0)).softmax(
        -1
    )
