"""Batches of 3 x 3 matrices laid out as (3, 3, N), where every operation runs along the long axis."""

from collections.abc import Callable

import torch
from torch import Tensor

from gmm_torch.errors import InputError

_CPU_CHUNK_BYTES = 1 << 17  # for each entry, so that intermediate results stay in cache
_GPU_CHUNK_BYTES = 1 << 22


def check_matrices(x: Tensor, name: str) -> None:
    if x.shape[-2:] != (3, 3) or not x.is_floating_point():
        raise InputError(
            f"{name} must be floating point with shape (..., 3, 3), not {x.dtype} {tuple(x.shape)}."
        )


def map_matrices(function: Callable[[Tensor], Tensor], x: Tensor, dtype: torch.dtype) -> Tensor:
    """Apply a function from (3, 3, N) to (3, 3, N), working in ``dtype``, to (..., 3, 3) matrices."""
    size = (_GPU_CHUNK_BYTES if x.is_cuda else _CPU_CHUNK_BYTES) // dtype.itemsize
    chunks = []
    for chunk in x.reshape(-1, 3, 3).split(size):
        result = function(chunk.permute(1, 2, 0).contiguous().to(dtype))
        if result.requires_grad:  # gradients arrive with the batch axis first, which makes every step slow
            result.register_hook(lambda gradient: None if gradient is None else gradient.contiguous())
        chunks.append(result.to(x.dtype).permute(2, 0, 1))
    return torch.cat(chunks).contiguous().view(x.shape)


def product(a: Tensor, b: Tensor) -> Tensor:
    columns, rows = a[:, :, None].unbind(1), b.unbind(0)
    return (columns[0] * rows[0]).addcmul(columns[1], rows[1]).addcmul(columns[2], rows[2])


def identity(like: Tensor) -> Tensor:
    return torch.eye(3, dtype=like.dtype, device=like.device)[..., None]


def quadratic(a: Tensor, b: Tensor, c: Tensor, x: Tensor) -> Tensor:
    """``a I + b x + c x^2``, which by Cayley and Hamilton is the form of every function of ``x``."""
    return (b * x).addcmul(c, product(x, x)).addcmul(a, identity(x))


def invariants(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Trace, sum of principal minors and determinant: the coefficients of the characteristic polynomial."""
    a, b, c, d, e, f, g, h, i = x.flatten(0, 1).unbind(0)
    minor, rest = _cross(e, i, f, h), e + i
    second = minor.addcmul(a, rest).addcmul(b, d, value=-1).addcmul(c, g, value=-1)
    return a + rest, second, (a * minor).addcmul(b, _cross(f, g, d, i)).addcmul(c, _cross(d, h, e, g))


def _cross(a: Tensor, b: Tensor, c: Tensor, d: Tensor) -> Tensor:
    return (a * b).addcmul(c, d, value=-1)
