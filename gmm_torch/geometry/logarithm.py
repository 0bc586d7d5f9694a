"""The principal logarithm of 3 x 3 matrices, by inverse scaling and squaring in closed form."""

import torch
from torch import Tensor

from gmm_torch.errors import InputError
from gmm_torch.geometry.entries import check_matrices, identity, invariants, map_matrices, quadratic
from gmm_torch.geometry.quadrature import gauss_legendre

_NEWTON_STEPS = (22, 3, 3, 2)  # for each square root; the first converges slowly near a half turn
_NODES = 10


def logm(g: Tensor) -> Tensor:
    """The real ``x`` with ``expm(x) = g`` and angles below pi, for (..., 3, 3) matrices. Differentiable.

    Raises:
        InputError: if a matrix has none. :func:`logm_ex` returns a mask instead.
    """
    log, exists = logm_ex(g)
    if not exists.all():
        place = f" at index {tuple((~exists).nonzero()[0].tolist())}" if g.ndim > 2 else ""
        raise InputError(
            f"The matrix{place} has no real principal logarithm: it is not finite or has an eigenvalue "
            "that is zero or negative, as a reflection or a half turn has. logm_ex returns a mask instead."
        )
    return log


def logm_ex(g: Tensor) -> tuple[Tensor, Tensor]:
    """:func:`logm` that neither raises nor waits for a GPU.

    Returns:
        (..., 3, 3) logarithms, zero where there is none, and (...) true where there is one.
    """
    check_matrices(g, "g")
    log = map_matrices(_logm, g, torch.float64)
    exists = ~log[..., 0, 0].isnan()
    return log.where(exists[..., None, None], 0), exists


def _logm(g: Tensor) -> Tensor:
    """Four square roots bring g near I, where ``log(I + x) = int_0^1 x (I + t x)^-1 dt``. NaN if none."""
    eye = identity(g)
    first, second, _ = _unimodular_invariants(g.detach())
    guess = _root_trace(first, second, 3 + first.abs() + second.abs(), _NEWTON_STEPS[0])
    minors = (second + 2 * guess).sqrt()
    miss, gap = ((first + 2 * minors).sqrt() / guess - 1).abs(), guess * minors - 1
    exists = (gap > 1e-5) & (miss < (1e-4 * gap * gap).clamp(max=1e-9))  # at a half turn, miss ~ gap^2

    g = g.where(exists, eye)
    first, second, size = _unimodular_invariants(g)
    root = g * (-size).exp()
    for level, steps in enumerate(_NEWTON_STEPS):
        if level:
            guess = _root_trace(first.detach(), second.detach(), (first.detach() + 6).sqrt(), steps)
        # Two more steps of Newton's method carry exact first and second derivatives.
        first = _root_trace(first, second, guess.where(exists, 3), 2)
        second = second.add(first, alpha=2).sqrt()
        # The root u of c has u (first second - 1) = first I + (first^2 - second) c - c^2 (Hoger and Carlson).
        scale = (first * second - 1).reciprocal()
        root = quadratic(first * scale, (first * first - second) * scale, -scale, root)

    x = root - eye
    e1, e2, e3 = invariants(x)
    nodes, weights = gauss_legendre(_NODES, x)
    powers = torch.stack([nodes**k for k in range(4)])
    determinants = powers.T @ torch.stack([torch.ones_like(e1), e1, e2, e3])
    m0, m1, m2 = (powers[:3] * weights * 2 ** len(_NEWTON_STEPS)) @ determinants.reciprocal()
    return quadratic(size.addcmul(m2, e3), m0.addcmul(m1, e1), -m1, x).where(exists, torch.nan)


def _unimodular_invariants(g: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The first two invariants of ``g / e^size``, and the ``size`` that makes its determinant 1."""
    first, second, determinant = invariants(g)
    size = determinant.log() / 3
    shrink = (-size).exp()
    return first * shrink, second * shrink * shrink, size


def _root_trace(first: Tensor, second: Tensor, trace: Tensor, steps: int) -> Tensor:
    """Newton's method for the trace of the square root of a matrix with the invariants (first, second, 1).

    The root's invariants obey ``trace^2 = first + 2 minors`` and ``minors^2 = second + 2 trace``. The
    equation for the trace is convex, so the steps fall to the principal root from any larger start.
    """
    for _ in range(steps):
        minors = second.add(trace, alpha=2).sqrt()
        image = first.add(minors, alpha=2).sqrt()
        trace = image.addcdiv(image - trace, image * minors - 1)
    return trace
