"""Symmetric matrices as vectors of the same length, so that unit matrices lie on a sphere."""

from math import isqrt, sqrt

import torch
from torch import Tensor

from gmm_torch.errors import InputError


def symmetric_to_vector(matrix: Tensor) -> Tensor:
    """(..., T, T) -> (..., T (T + 1) / 2): the upper triangle by rows, off-diagonal entries times sqrt 2.

    Dot products of the vectors are Frobenius products of the matrices. Of any other matrix, the symmetric
    part is taken.
    """
    if matrix.ndim < 2 or matrix.shape[-1] != matrix.shape[-2]:
        raise InputError(f"matrix must have shape (..., T, T), not {tuple(matrix.shape)}.")
    size = matrix.shape[-1]
    row, column = torch.triu_indices(size, size, device=matrix.device)
    weight = matrix.new_full(row.shape, sqrt(0.5)).masked_fill(row == column, 0.5)
    return (matrix + matrix.mT).flatten(-2).index_select(-1, row * size + column) * weight


def vector_to_symmetric(vector: Tensor) -> Tensor:
    """(..., T (T + 1) / 2) -> (..., T, T), the inverse of :func:`symmetric_to_vector`."""
    size = isqrt(2 * vector.shape[-1])
    if size * (size + 1) != 2 * vector.shape[-1]:
        raise InputError(f"vector has {vector.shape[-1]} entries, which is not T (T + 1) / 2 for any T.")
    index = torch.arange(size, device=vector.device)
    row, column = torch.minimum(index[:, None], index), torch.maximum(index[:, None], index)
    weight = vector.new_full(row.shape, sqrt(0.5)).masked_fill(row == column, 1)
    return vector[..., row * size - row * (row + 1) // 2 + column] * weight
