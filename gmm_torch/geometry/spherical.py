"""Maps on the unit sphere, as plain functions of (..., D) tensors with the base point first.

They are accurate, with right gradients, for equal points and for nearly opposite ones.
"""

import torch
from torch import Tensor


def distance(x: Tensor, y: Tensor, keepdim: bool = False) -> Tensor:
    """The angle ``2 atan2(|x - y|, |x + y|)`` (eq. 3.12, without the arc cosine's loss of precision)."""
    return 2 * torch.atan2((x - y).norm(dim=-1, keepdim=keepdim), (x + y).norm(dim=-1, keepdim=keepdim))


def squared_distance(x: Tensor, y: Tensor, keepdim: bool = False) -> Tensor:
    """The squared angle, which unlike the angle is smooth at ``x = y``."""
    chord = (x - y).square().sum(-1, keepdim=keepdim)
    across = (x + y).norm(dim=-1, keepdim=keepdim)
    near = chord < _series_limit(chord)
    return torch.where(near, chord * (1 + chord / 12), 4 * chord.where(~near, 1).sqrt().atan2(across) ** 2)


def expmap(x: Tensor, u: Tensor) -> Tensor:
    """Follow the great circle along the tangent ``u``: ``x cos|u| + u sin|u| / |u|`` (eq. 3.15)."""
    square = _dot(u, u)
    near = square < _series_limit(square)
    angle = square.where(~near, 1).sqrt()
    cosine = torch.where(near, 1 - square / 2, angle.cos())
    return x * cosine + u * torch.where(near, 1 - square / 6, angle.sin() / angle)


def logmap(x: Tensor, y: Tensor) -> Tensor:
    """The tangent at ``x`` that leads to ``y`` (eq. 3.16). For opposite points, one of the many that do."""
    cosine = _dot(x, y)
    u = project(x, y - x * cosine.sign())
    square = _dot(u, u)
    opposite = (cosine < 0) & (square < torch.finfo(u.dtype).eps ** 2)
    axis = torch.zeros_like(x).scatter(-1, x.abs().argmin(-1, keepdim=True), 1)
    u = torch.where(opposite, project(x, axis), u)
    near = (cosine > 0) & (square < _series_limit(square))
    length = _dot(u, u).where(~near, 1).sqrt()
    return u * torch.where(near, 1 + square / 6, length.where(~opposite, 0).atan2(cosine) / length)


def project(x: Tensor, u: Tensor) -> Tensor:
    """The part of ``u`` that is tangent at ``x``."""
    return u - x * _dot(x, u)


def transport(x: Tensor, y: Tensor, v: Tensor) -> Tensor:
    """Carry the tangent ``v`` from ``x`` to ``y`` along their great circle, keeping lengths and angles."""
    middle = x + y
    return v - middle * (2 * _dot(middle, v) / _dot(middle, middle).clamp_min(torch.finfo(v.dtype).eps ** 2))


def mean_logmap(x: Tensor, points: Tensor, weights: Tensor) -> Tensor:
    """``sum_k weights_k logmap(x, points_k)`` for (..., K, D) points, by two matrix products."""
    cosine = (x[..., None, :] @ points.mT).clamp_min(torch.finfo(x.dtype).eps - 1)
    gap = 1 - cosine
    near = gap < _series_limit(gap)
    cosine = cosine.where(~near, 0)
    stretch = torch.where(near, 1 + gap / 3, cosine.acos() * ((1 - cosine) * (1 + cosine)).rsqrt())
    return project(x, ((weights[..., None, :] * stretch) @ points).squeeze(-2))


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(-1, keepdim=True)


def _series_limit(square: Tensor) -> float:
    """Below this squared angle, two terms of a series are exact to rounding."""
    return torch.finfo(square.dtype).eps ** 0.5
