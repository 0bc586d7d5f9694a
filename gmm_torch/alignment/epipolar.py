"""Fundamental matrices F, with ``target' F source = 0``, and the Sampson error that replaces eq. 5.7.

Points are given as x and y of shape (N, K, U, P), or of shapes that broadcast to it.
"""

import torch
from torch import Tensor

from gmm_torch.geometry import expm


def _lines(matrix: Tensor, x: Tensor, y: Tensor) -> list[Tensor]:
    return [c + a * x + b * y for a, b, c in matrix[..., None, None].movedim((2, 3), (0, 1))]


def sampson(
    matrix: Tensor, x: Tensor, y: Tensor, tx: Tensor, ty: Tensor
) -> tuple[Tensor, list[Tensor], Tensor]:
    """The signed distance by which the two points must move to agree, to first order.

    Also returns its four derivatives along x, y, tx and ty, and its ratio to ``target' F source``.
    """
    (a, b, c), (d, e, _) = _lines(matrix, x, y), _lines(matrix.mT, tx, ty)
    scale = (a * a + b * b + d * d + e * e + 1e-12).rsqrt()
    return (a * tx + b * ty + c) * scale, [each * scale for each in (d, e, a, b)], scale


def sampson_rows(matrix: Tensor, source: list[Tensor], tx: Tensor, ty: Tensor) -> Tensor:
    """(9, 1, N, K, U, P) the error's derivatives along seven generators and time, then minus the error."""
    x, y, _, vx, vy = source
    error, slopes, scale = sampson(matrix, x, y, tx, ty)
    x, y, tx, ty = (each - error * slope for each, slope in zip((x, y, tx, ty), slopes, strict=True))
    turns = _skew(torch.eye(3, dtype=x.dtype, device=x.device))[:, None, None]
    changes = torch.cat([turns @ matrix, matrix @ turns, (matrix @ matrix.mT @ matrix)[None]])
    products = _products(x, y, tx, ty) * scale[..., None]
    space = torch.einsum("dnke,nkupe->dnkup", changes.flatten(-2), products)
    return torch.cat([space, torch.stack([slopes[0] * vx + slopes[1] * vy, -error])])[:, None]


def move_fundamental(matrix: Tensor, step: Tensor) -> Tensor:
    """Turn the left and the right singular vectors and shift the ratio of the two singular values."""
    matrix = matrix + step[..., 6, None, None].clamp(-0.5, 0.5) * matrix @ matrix.mT @ matrix
    matrix = expm(_skew(step[..., :3])) @ matrix @ expm(_skew(step[..., 3:6]))
    return matrix / torch.linalg.matrix_norm(matrix, keepdim=True)


def fit_fundamental(source: Tensor, target: Tensor, weights: Tensor) -> Tensor:
    """The eight-point solution, of rank 2 and norm 1, for (..., M, 2) normalised points."""
    rows = _products(*source.double().unbind(-1), *target.double().unbind(-1))
    free = torch.linalg.eigh((rows * weights[..., None]).mT @ rows).eigenvectors[..., 0].unflatten(-1, (3, 3))
    left, scales, right = torch.linalg.svd(free)
    scales = torch.nn.functional.normalize(scales[..., None, :2], dim=-1)
    return (left[..., :2] * scales @ right[..., :2, :]).to(source.dtype)


def _products(x: Tensor, y: Tensor, tx: Tensor, ty: Tensor) -> Tensor:
    """(..., 9) what multiplies each entry of F."""
    terms = tx * x, tx * y, tx, ty * x, ty * y, ty, x, y, torch.ones_like(x)
    return torch.stack(torch.broadcast_tensors(*terms), -1)


def _skew(vector: Tensor) -> Tensor:
    x, y, z = vector.unbind(-1)
    return torch.stack([0 * x, -z, y, z, 0 * x, -x, -y, x, 0 * x], -1).unflatten(-1, (3, 3))
