"""Homographies acting on points of the plane."""

import torch
from torch import Tensor

from gmm_torch.errors import InputError


def transform_points(h: Tensor, xy: Tensor) -> Tensor:
    """Map points by ``(x', y', 1) ~ h (x, y, 1)``. A point on the horizon goes far away but stays finite.

    Args:
        h: (*batch, 3, 3), at any scale.
        xy: (*batch, ..., 2). Its first axes broadcast with those of ``h``, and each matrix maps all the
            points
            along the further axes: (N, 3, 3) maps (N, P, T, 2), and (N, K, 3, 3) maps (N, 1, P, T, 2).
    """
    batch = h.ndim - 2
    if h.shape[-2:] != (3, 3):
        raise InputError(f"h must have shape (..., 3, 3), not {tuple(h.shape)}.")
    if xy.ndim <= batch or xy.shape[-1] != 2:
        raise InputError(
            f"xy must have h's {batch} batch axes first and 2 coordinates last, not {tuple(xy.shape)}."
        )
    within = xy.shape[batch:-1]
    points = xy.reshape(*xy.shape[:batch], within.numel(), 2).mT
    mapped = h @ torch.cat([points, torch.ones_like(points[..., :1, :])], -2)
    x, y, depth = mapped.unbind(-2)
    depth = depth + (depth == 0) * torch.finfo(depth.dtype).eps
    return torch.stack([x / depth, y / depth], -1).view(*mapped.shape[:-2], *within, 2)
