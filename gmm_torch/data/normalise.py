"""Where a clip is and how large, so that methods can ignore its origin and units."""

import torch
from torch import Tensor

from gmm_torch.clips import Clips


def masked_mean(values: Tensor, mask: Tensor, dim: int | tuple[int, ...]) -> Tensor:
    """The mean of (..., D) values over the entries that a (...) mask keeps; zero where it keeps none."""
    weights = mask[..., None].to(values.dtype)
    return (values * weights).sum(dim) / weights.sum(dim).clamp(min=1e-12)


def centre(clips: Clips) -> Tensor:
    """(N, 2) mean of each clip's seen positions."""
    return masked_mean(clips.positions, clips.mask, (1, 2))


def median_start(clips: Clips) -> Tensor:
    """(N, 2) median of the tracks' positions at the first instant, which must hold a value if unseen."""
    starts = clips.positions[:, :, 0].masked_fill(~clips.present[..., None], torch.nan)
    return starts.nanquantile(0.5, dim=1).nan_to_num()


def radius(clips: Clips) -> Tensor:
    """(N,) root mean square distance from the centre; one for a clip that is a single point."""
    squares = (clips.positions - centre(clips)[:, None, None]).square().sum(-1, keepdim=True)
    mean = masked_mean(squares, clips.mask, (1, 2))[:, 0]
    return mean.where(mean > 0, 1).sqrt()


def similarity(origin: Tensor, unit: Tensor) -> Tensor:
    """(N, 3, 3) map x -> (x - origin) / unit, for (N, 2) origins and (N,) units."""
    matrix = torch.diag_embed(torch.stack([1 / unit, 1 / unit, torch.ones_like(unit)], -1))
    matrix[:, :2, 2] = -origin / unit[:, None]
    return matrix


def normalise(clips: Clips) -> tuple[Clips, Tensor]:
    """The clips with centre 0 and radius 1, and the (N, 3, 3) maps that took them there."""
    origin, unit = centre(clips), radius(clips)
    scale = unit[:, None, None, None]
    positions = (clips.positions - origin[:, None, None]) / scale * clips.mask[..., None]
    sizes = None if clips.sizes is None else clips.sizes / scale
    return clips.replace(positions=positions, sizes=sizes), similarity(origin, unit)
