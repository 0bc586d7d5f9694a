"""Tracks at other instants than those recorded. Everything here is batched and differentiable."""

import torch
from torch import Tensor

from gmm_torch.clips import Clips


def interpolate(values: Tensor, mask: Tensor, at: Tensor, bridge: bool = False) -> tuple[Tensor, Tensor]:
    """Read (N, P, T, D) values, seen where the (N, P, T) mask says, at (N, K) fractional instants.

    Gaps are crossed in a straight line and ends are held, so every value is usable. Returns the
    (N, P, K, D) values and an (N, P, K) mask, true between neighbouring seen instants or, with
    ``bridge``, anywhere between a track's first and last sighting.
    """
    length = mask.shape[-1]
    instants = torch.arange(length, device=mask.device)
    previous = torch.where(mask, instants, -1).cummax(-1).values
    following = torch.where(mask, instants, length).flip(-1).cummin(-1).values.flip(-1)
    at = at[:, None].expand(-1, mask.shape[1], -1)
    slack = 1e-4  # an instant this near a frame is that frame
    low = previous.gather(-1, (at + slack).floor().long().clamp(0, length - 1))
    high = following.gather(-1, (at - slack).ceil().long().clamp(0, length - 1))
    seen = (low >= 0) & (high < length) & (at > -slack) & (at < length - 1 + slack)
    if not bridge:
        seen &= high - low <= 1
    low, high = low.where(low >= 0, high).clamp(max=length - 1), high.where(high < length, low).clamp(min=0)
    share = ((at - low) / (high - low).clamp(min=1)).clamp(0, 1).to(values.dtype)
    ends = [values.gather(2, end[..., None].expand(-1, -1, -1, values.shape[-1])) for end in (low, high)]
    return torch.lerp(ends[0], ends[1], share[..., None]).where(mask.any(-1)[..., None, None], 0), seen


def sample_at(clips: Clips, at: Tensor, bridge: bool = False) -> Clips:
    """The clips, with their sizes and features, at (N, K) fractional instants; see :func:`interpolate`."""
    series = {
        name: v for name in ("positions", "sizes", "features") if (v := getattr(clips, name)) is not None
    }
    values, seen = interpolate(torch.cat(list(series.values()), -1), clips.mask, at, bridge)
    parts = values.split([each.shape[-1] for each in series.values()], -1)
    return clips.replace(mask=seen, **dict(zip(series, parts, strict=True)))


def resample(clips: Clips, instants: int, bridge: bool = True) -> Clips:
    """Each clip at evenly spaced instants from its first frame to its last, whatever its length."""
    spans = (clips.lengths - 1).clamp(min=0)
    at = spans[:, None] * torch.linspace(0, 1, instants, dtype=torch.float64, device=clips.device)
    steps = [
        step * span / max(instants - 1, 1)
        for step, span in zip(clips.frame_steps, spans.tolist(), strict=True)
    ]
    return sample_at(clips, at, bridge).replace(frame_steps=tuple(steps))
