"""Missing boxes, repaired by colour and proximity (Li, section 3.2.3)."""

from math import ceil, log2

import torch
from torch import Tensor

from gmm_torch.clips import Clips
from gmm_torch.data.normalise import masked_mean
from gmm_torch.data.repair import join_pieces
from gmm_torch.data.resampling import sample_at
from gmm_torch.kernels import assign
from gmm_torch.video.boxes import DESCRIPTORS, crop, describe_boxes, visits
from gmm_torch.video.frames import Source

_UNLIKE = 0.35  # the squared Hellinger distance at which two colour histograms show different things
_REACH, _DRIFT = 0.5, 0.1  # in box heights: how far a box may jump, and how much further with each instant
_PULL = 0.1  # what a search pays, in the colours' distance, for straying one box from where it began


@torch.no_grad()
def repair_boxes(source: Source, clips: Clips, longest_gap: int = 25, first_frame: float = 0) -> Clips:
    """Join the pieces of each object's track, and find its box in every frame between.

    Ends are assigned to starts up to ``longest_gap`` instants later by colour and proximity, and a joined
    track keeps the id of its first piece. A missing box is the best match of the track's colours near its
    interpolated place, or that place if nothing matches. The video is read twice: give a path or an array.
    """
    described = describe_boxes(source, clips, "colour", first_frame)
    joined = join_pieces(described, _origins(described, longest_gap))
    assert joined.features is not None
    colours = masked_mean(joined.features, joined.mask, 2)
    instants = torch.arange(clips.mask.shape[2], device=clips.device).expand(len(clips), -1)
    filled = sample_at(joined.replace(features=None), instants, bridge=True)
    missing = filled.replace(mask=filled.mask & ~joined.mask)
    return (
        filled.replace(positions=_searched(source, missing, colours, first_frame))
        if missing.mask.any()
        else filled
    )


def _hellinger(a: Tensor, b: Tensor) -> Tensor:
    """(..., A, B) squared distances between (..., A, F) and (..., B, F) histograms."""
    return 1 - a.sqrt() @ b.sqrt().mT


def _origins(clips: Clips, longest_gap: int) -> Tensor:
    """(N, P) the first piece of the object that each track follows."""
    assert clips.features is not None and clips.sizes is not None
    count, tracks, instants = clips.mask.shape
    time = torch.arange(instants, device=clips.device)
    first, last = time.where(clips.mask, instants - 1).amin(-1), time.where(clips.mask, 0).amax(-1)
    starts, ends = (clips.positions.take_along_dim(at[..., None, None], 2)[:, :, 0] for at in (first, last))
    colours, sizes = (masked_mean(values, clips.mask, 2) for values in (clips.features, clips.sizes))
    gap = first[..., None] - last[:, None]
    allowed = (_REACH + _DRIFT * gap) * sizes[..., 1:].clamp(min=1)
    far, unlike = torch.cdist(starts, ends) / allowed, _hellinger(colours, colours) / _UNLIKE
    possible = (gap > 0) & (gap <= longest_gap + 1) & (far < 1) & (unlike < 1)
    possible &= clips.present[:, None] & clips.present[..., None]
    before = assign((far + unlike - 2).where(possible, 0))
    own = torch.arange(tracks, device=clips.device).expand(count, -1)
    origins = before.where(possible.gather(2, before[..., None])[..., 0], own)
    for _ in range(ceil(log2(tracks))):
        origins = origins.gather(1, origins)
    return origins


def _searched(source: Source, missing: Clips, colours: Tensor, first_frame: float) -> Tensor:
    """The positions, with each missing box moved to its best match. A search starts where the last ended."""
    assert missing.sizes is not None
    positions, descriptor = missing.positions.clone(), DESCRIPTORS["colour"]
    grid = torch.linspace(-0.5, 0.5, 9, dtype=positions.dtype, device=positions.device)
    moves, offsets = torch.cartesian_prod(grid, grid), torch.zeros_like(positions)
    for frame, _, at in visits(source, missing, first_frame):
        clip, track, instant = at.unbind(1)
        sizes = missing.sizes[clip, track, instant].clamp(1, 4 * max(frame.shape))[:, None]
        shifts = offsets[clip, track, instant - 1][:, None] + moves * sizes
        centres = (positions[clip, track, instant][:, None] + shifts).flatten(0, 1)
        patches = crop(
            frame.to(at.device) / 255, centres, sizes.expand_as(shifts).flatten(0, 1), descriptor.size
        )
        found = descriptor.describe(patches).view(len(at), len(moves), -1).to(colours)
        unlike = _hellinger(found, colours[clip, track][:, None])[..., 0]
        best = (unlike + _PULL * moves.square().sum(1)).min(1)
        shift = shifts.take_along_dim(best.indices[:, None, None], 1)[:, 0]
        offsets[clip, track, instant] = shift * (best.values < _UNLIKE)[:, None]
    return positions + offsets
