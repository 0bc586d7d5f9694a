"""The weighted Karcher mean on any manifold with exponential and logarithmic maps."""

import warnings
from math import isnan
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gmm_torch.errors import InputError


def karcher_mean(
    manifold: Any,
    points: Tensor,
    weights: Tensor | None = None,
    steps: int = 50,
    tolerance: float | None = None,
) -> Tensor:
    """The point ``m`` with ``sum_k w_k logmap(m, x_k) = 0``, by ``m <- expmap(m, that sum)`` (eq. 3.17-3.21).

    On the sphere it minimises the weighted squared distance; on a matrix group it is the bi-invariant mean.
    Gradients pass through the iterations, and all ``steps`` are taken when they are needed.

    Args:
        manifold: a geoopt manifold. It may offer ``mean_start(x, points, weights)`` and
            ``mean_logmap(x, points, weights)`` as short cuts; otherwise the heaviest point is the start.
        points: (..., K, *point).
        weights: (..., K), not negative, at any scale. Points of weight zero are ignored, but must be finite.
            The leading axes broadcast, so (C, K) weights on (K, D) points give a mean for each of C classes.
        steps: the most iterations. A warning says if they did not suffice.
        tolerance: the step length at which to stop; by default a little above rounding. With 0, exactly
            ``steps`` are taken, and nothing is checked or read back from a GPU.

    Returns:
        (..., *point).
    """
    axis = -manifold.ndim - 1
    if points.ndim < -axis or points.shape[axis] == 0:
        raise InputError(f"points must have shape (..., K, *point) with K > 0, not {tuple(points.shape)}.")
    weights = points.new_ones(points.shape[axis]) if weights is None else weights.to(points.dtype)
    if weights.shape[-1:] != (points.shape[axis],):
        raise InputError(f"weights has shape {tuple(weights.shape)} for {points.shape[axis]} points.")
    tolerance = torch.finfo(points.dtype).eps ** 0.75 if tolerance is None else tolerance
    total = weights.sum(-1, keepdim=True)
    if tolerance and not ((weights >= 0).all() and ((total > 0) & total.isfinite()).all()):
        raise InputError("weights must be finite and not negative, and each mean needs one that is positive.")
    weights = weights / total

    batch = np.broadcast_shapes(points.shape[:axis], weights.shape[:-1])  # torch's imports SymPy
    each = (..., *[None] * manifold.ndim)

    def mean_logmap(x: Tensor, points: Tensor, weights: Tensor) -> Tensor:
        x = x.unsqueeze(axis)
        return (weights[each] * manifold.logmap(x, points.where(weights[each] > 0, x))).sum(axis)

    heaviest = weights.argmax(-1, keepdim=True).expand(*batch, 1)[each]
    mean = points.expand(*batch, *points.shape[axis:]).take_along_dim(heaviest, axis).squeeze(axis)
    if hasattr(manifold, "mean_start"):
        mean = manifold.mean_start(mean, points, weights)
    direction = getattr(manifold, "mean_logmap", mean_logmap)
    moved = 0.0
    for _ in range(steps):
        step = direction(mean, points, weights)
        mean = manifold.projx(manifold.expmap(mean, step))
        if tolerance and step.numel():
            moved = float(step.detach().abs().max() / mean.detach().abs().max().clamp_min(1))
            if isnan(moved):
                raise InputError("points must be finite, even those of weight zero.")
            if moved <= tolerance and not mean.requires_grad:
                break
    if moved > tolerance:
        warnings.warn(
            f"The Karcher mean still moved by {moved:.1e} after {steps} steps. The points may be too spread "
            "out to have one mean; otherwise raise `steps`.",
            RuntimeWarning,
            stacklevel=2,
        )
    return mean
