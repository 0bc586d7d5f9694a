"""Whole tracks from a tracker's pieces (Li, section 3.2.3). Batched, and differentiable in the positions."""

import math

import torch
from torch import Tensor

from gmm_torch.clips import Clips
from gmm_torch.data.normalise import masked_mean, radius
from gmm_torch.kernels import assign

_SLACK = 0.12  # of a clip's radius, by which a piece may start away from where it is expected


def _at(values: Tensor, instants: Tensor) -> Tensor:
    return values.gather(2, instants[..., None, None].expand(-1, -1, 1, values.shape[-1]))[:, :, 0]


@torch.no_grad()
def find_origins(clips: Clips) -> Tensor:
    """(N, P) the first piece of the object that each track follows.

    Ends are assigned to later starts by how far each lies from where the other's last velocity leads.
    """
    count, tracks, instants = clips.mask.shape
    own = torch.arange(tracks, device=clips.device).expand(count, -1)
    time = torch.arange(instants, device=clips.device)
    first, last = time.where(clips.mask, instants - 1).amin(-1), time.where(clips.mask, 0).amax(-1)
    gap = (first[:, None] - last[..., None])[..., None]
    steps, moving = clips.positions.diff(dim=2), clips.mask[..., 1:] & clips.mask[..., :-1]
    leaving = masked_mean(steps, moving & (time[1:] > last[..., None] - 3), 2)
    arriving = masked_mean(steps, moving & (time[1:] <= first[..., None] + 3), 2)
    jump = _at(clips.positions, first)[:, None] - _at(clips.positions, last)[:, :, None]
    miss = (jump - gap * (leaving[:, :, None] + arriving[:, None]) / 2).norm(dim=-1)
    pace = masked_mean(steps.norm(dim=-1, keepdim=True), moving, (1, 2))
    allowed = (
        _SLACK * radius(clips)[:, None, None] + gap[..., 0].clamp(0, 5) * pace[..., None] / 2
    ).expand_as(miss)
    follows = (gap[..., 0] > 0) & clips.present[:, None] & clips.present[..., None] & (miss < allowed)
    gain = (miss / allowed - 1) / (1 + gap[..., 0].clamp(min=0) / 10)
    before = assign(gain.where(follows, 0).mT, follows.any(1), follows.any(2)).clamp(min=-1)
    linked = (before >= 0) & follows.mT.gather(2, before.clamp(min=0)[..., None])[..., 0]
    origins = before.where(linked, own)
    for _ in range(math.ceil(math.log2(min(tracks, instants)))):
        origins = origins.gather(1, origins)
    return origins


def join_pieces(clips: Clips, origins: Tensor | None = None) -> Clips:
    """Move every piece onto the track of its origin (see :func:`find_origins`); its own is left unseen."""
    origins = find_origins(clips) if origins is None else origins

    def gather(values: Tensor) -> Tensor:
        seen = values.where(clips.mask[..., None], 0)
        return torch.zeros_like(seen).scatter_add(1, origins[..., None, None].expand_as(seen), seen)

    series = {
        name: gather(values)
        for name in ("positions", "sizes", "features")
        if (values := getattr(clips, name)) is not None
    }
    return clips.replace(mask=gather(clips.mask[..., None].int())[..., 0] > 0, **series)


def follow_nearest(clips: Clips) -> Clips:
    """Put each lost track on the nearest seen one, as if it were hidden in that blob.

    Unseen positions must hold the last known place, as they do after resampling.
    """
    points, seen = clips.positions.transpose(1, 2), clips.mask.transpose(1, 2)
    squares = (points[:, :, :, None] - points[:, :, None]).detach().square().sum(-1)
    nearest = squares.masked_fill(~seen[:, :, None], math.inf).argmin(-1)
    hidden = points.gather(2, nearest[..., None].expand_as(points))
    kept = (seen | ~seen.any(-1, keepdim=True))[..., None]
    return clips.replace(
        positions=points.where(kept, hidden).transpose(1, 2),
        mask=clips.present[..., None].expand_as(clips.mask),
    )


def order_tracks(clips: Clips, by: str) -> Tensor:
    """(N, P) indices that sort each clip's tracks, the absent ones last.

    ``by`` is ``position`` (by where a track starts in y) or ``motion`` (by where it starts along the group's
    overall motion). Role codes, where a clip has one for every track, come first.
    """
    starts, ends = clips.positions[:, :, 0], clips.positions[:, :, -1]
    keys = starts[..., 1]
    if by == "motion":
        keys = (starts * masked_mean(ends - starts, clips.present, 1)[:, None]).sum(-1)
    # Tracks that tie are told apart by their other coordinates, never by their ids.
    order = torch.arange(keys.shape[1], device=keys.device).expand_as(keys)
    ranked = [ends[..., 0], ends[..., 1], starts[..., 0], keys]
    if clips.roles is not None:
        ranked.append(clips.roles * ((clips.roles >= 0) | ~clips.present).all(1, keepdim=True))
    for key in (*ranked, (~clips.present).int()):
        order = order.gather(1, key.gather(1, order).argsort(dim=1, stable=True))
    return order
