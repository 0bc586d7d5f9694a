"""Interactions ``Y(s, t, p, q)`` and their reduction ``x(s, t) = sum_pq A(p, q) Y(s, t, p, q)`` (eq. 3.1).

The four-dimensional tensor is never held: products and squared distances factorise, and the others are
summed one track at a time.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import normalize

from gmm_torch.errors import InputError

type Reducer = Callable[[Tensor, Tensor], Tensor]


def _product(values: Tensor, kernels: Tensor) -> Tensor:
    *_, tracks, instants, depth = values.shape
    values = values.transpose(-1, -2).flatten(-2)
    mixed = (kernels.flatten(-3, -2) @ values).unflatten(-2, (-1, tracks))
    flat = (*mixed.shape[:-2], tracks * depth, instants)
    return values.reshape(*values.shape[:-2], 1, *flat[-2:]).mT @ mixed.view(flat)


def _squared_distance(values: Tensor, kernels: Tensor) -> Tensor:
    squares = values.square().sum(-1)
    rows, columns = kernels.sum(-1) @ squares, kernels.sum(-2) @ squares
    return rows[..., None] + columns[..., None, :] - 2 * _product(values, kernels)


def _by_track(pairwise: Reducer) -> Reducer:
    def reducer(values: Tensor, kernels: Tensor) -> Tensor:
        others = values[..., :, None, :, :]
        terms = (
            kernels[..., p, :] @ pairwise(values[..., p, None, :, None, :], others).flatten(-2)
            for p in range(values.shape[-3])
        )
        return sum(terms, next(terms)).unflatten(-1, (values.shape[-2], -1))

    return reducer


def _distance(a: Tensor, b: Tensor) -> Tensor:
    return (a - b).norm(dim=-1)


def _chi_square(a: Tensor, b: Tensor) -> Tensor:
    """Eq. 3.9 with the factor that keeps it in [0, 1] for histograms; bins that are empty in both add 0."""
    return 1 - ((a - b).square() / (a.abs() + b.abs()).clamp(min=1e-12)).sum(-1) / 2


def _derivative(order: int) -> Reducer:
    def reducer(values: Tensor, kernels: Tensor) -> Tensor:
        for _ in range(order):
            (values,) = torch.gradient(values, dim=-2)
        return _product(values, kernels)

    return reducer


# For each interaction: the attribute of the clips that it reads, and its reduction.
INTERACTIONS: dict[str, tuple[str, Reducer]] = {
    "distance": ("positions", _by_track(_distance)),
    "squared_distance": ("positions", _squared_distance),
    "velocity": ("positions", _derivative(1)),
    "acceleration": ("positions", _derivative(2)),
    "chi_square": ("features", _by_track(_chi_square)),
    "cosine": ("features", lambda values, kernels: _product(normalize(values, dim=-1), kernels)),
    "euclidean": ("features", _by_track(_distance)),
    "product": ("features", _product),
}


def reduce(interaction: str, values: Tensor, kernels: Tensor) -> Tensor:
    """The (..., J, T, T) temporal interaction matrices, before they are scaled to unit norm.

    Args:
        interaction: one of ``INTERACTIONS`` (eq. 3.7 to 3.10).
        values: (..., P, T, D) positions or features. Velocities are central differences of the positions.
        kernels: (..., J, P, P). The leading axes broadcast with those of ``values``.
    """
    if interaction not in INTERACTIONS:
        raise InputError(f"There is no interaction {interaction!r}. Choose from {', '.join(INTERACTIONS)}.")
    if values.ndim < 3 or kernels.ndim < 3 or kernels.shape[-2:] != (values.shape[-3],) * 2:
        raise InputError(
            f"values must be (..., P, T, D) and kernels (..., J, P, P), not {tuple(values.shape)} and "
            f"{tuple(kernels.shape)}."
        )
    return INTERACTIONS[interaction][1](values, kernels)
