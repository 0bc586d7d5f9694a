"""The exponential of 3 x 3 matrices."""

from math import factorial

import torch
from torch import Tensor

from gmm_torch.geometry.entries import check_matrices, identity, invariants, map_matrices, quadratic

# Degree of the series and number of squarings: exact to rounding for eigenvalues within 50 of their mean.
_ORDERS = {torch.float32: (9, 6), torch.float64: (15, 7)}
_FEW = 128


def expm(x: Tensor) -> Tensor:
    """The matrix exponential of (..., 3, 3) matrices, differentiable to any order.

    With ``y = x - t I`` free of trace, ``y^3 = p y + q I``, so ``exp x = e^t (a I + b y + c y^2)``. Scaling,
    the series and squaring all act on the three numbers (a, b, c), in a fixed count of steps. Only the
    eigenvalues limit the range, so translations and shears may be of any size.
    """
    check_matrices(x, "x")
    if x.numel() <= 9 * _FEW and x.is_cpu:  # one library call costs less than a hundred small ones
        return torch.linalg.matrix_exp(x.double().contiguous()).to(x.dtype)
    return map_matrices(_expm, x, torch.promote_types(x.dtype, torch.float32))


def _expm(x: Tensor) -> Tensor:
    degree, squarings = _ORDERS[x.dtype]
    shift = x.diagonal().sum(-1) / 3
    y = x.addcmul(shift, identity(x), value=-1)
    _, minors, determinant = invariants(y)
    p, q, step = -minors, determinant, 0.5**squarings

    # Horner's rule for exp(step y) - I. Leaving out I keeps the small terms through the squarings.
    terms = [x.new_full((), step**k / factorial(k)) for k in range(1, degree + 1)]
    a, b, c = terms[-3:]
    for term in reversed([x.new_zeros(()), *terms[:-3]]):
        a, b, c = term.addcmul(c, q), a.addcmul(c, p), b
    for _ in range(squarings):
        whole, cubic, quartic = a + 1, b * c, c * c
        a, b, c = (
            a.addcmul(a, whole).addcmul(cubic, q, value=2),
            (quartic * q).addcmul(whole, b, value=2).addcmul(cubic, p, value=2),
            (b * b).addcmul(whole, c, value=2).addcmul(quartic, p),
        )
    scale = shift.exp()
    return quadratic(scale * (a + 1), scale * b, scale * c, y)
