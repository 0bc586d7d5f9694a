"""Plane transforms fitted to matched points. All is batched, weighted and differentiable."""

import torch
from torch import Tensor

from gmm_torch.errors import InputError
from gmm_torch.geometry.exponential import expm
from gmm_torch.geometry.manifolds import MatrixGroup
from gmm_torch.geometry.plane import transform_points

_RIDGE = 1e-9  # on normalised points: it decides only what the points leave open


def fit_transform(
    source: Tensor, target: Tensor, weights: Tensor | None = None, kind: str = "homography"
) -> Tensor:
    """The transform that takes ``source`` to ``target``, by a direct linear solution on normalised points.

    It minimises ``sum w |h(source) - target|^2``; for a homography, with each error times the point's depth,
    which :func:`refine_transform` then corrects. The depth is 1 at the source's centre. Where the points
    leave the transform open (too few, on one line, or of weight zero) it stays near a shift and zoom.

    Args:
        source, target: (..., M, 2), finite. Leading axes broadcast.
        weights: (..., M), not negative.
        kind: rigid, similarity, affine or homography.

    Returns:
        (..., 3, 3).
    """
    free = MatrixGroup(kind).dim
    source, target, weights = _broadcast(source, target, weights)
    p, source_centre, source_scale = _standardise(source, weights)
    q, target_centre, target_scale = _standardise(target, weights)
    eye = torch.eye(3, dtype=torch.float64, device=p.device)
    if kind in ("rigid", "similarity"):
        cross = ((weights[..., None] * q).mT @ p).double()
        cosine, sine = cross[..., 0, 0] + cross[..., 1, 1] + _RIDGE, cross[..., 1, 0] - cross[..., 0, 1]
        if kind == "rigid":
            size = cosine.hypot(sine) * target_scale / source_scale
        else:
            size = (weights * p.square().sum(-1)).sum(-1) + _RIDGE
        entries = torch.stack([cosine, -sine, 0 * sine, sine, cosine, 0 * sine], -1) / size[..., None]
    else:
        x, y, u, v = *p.double().unbind(-1), *q.double().unbind(-1)
        one, zero = torch.ones_like(x), torch.zeros_like(x)
        across = [x, y, one, zero, zero, zero, -u * x, -u * y][:free]
        along = [zero, zero, zero, x, y, one, -v * x, -v * y][:free]
        rows = torch.cat([torch.stack([*across, u - x], -2), torch.stack([*along, v - y], -2)], -1)
        gram = (rows * weights.tile(2)[..., None, :]) @ rows.mT
        entries = eye.flatten()[:free] + solve_damped(gram[..., :-1, :-1], gram[..., :-1, -1], _RIDGE)
    rest = eye.flatten()[entries.shape[-1] :].expand(*entries.shape[:-1], -1)
    h = torch.cat([entries, rest], -1).unflatten(-1, (3, 3))
    enter, leave = (
        zoom(1 / source_scale, -source_centre / source_scale[..., None]),
        zoom(target_scale, target_centre),
    )
    return (leave.double() @ h @ enter.double()).to(source.dtype)


def refine_transform(
    h: Tensor,
    source: Tensor,
    target: Tensor,
    weights: Tensor | None = None,
    kind: str = "homography",
    steps: int = 1,
    damping: float | Tensor = 1e-4,
    reach: float | Tensor | None = None,
) -> Tensor:
    """Damped Gauss-Newton steps ``h <- expm(u) h`` on the group, lowering ``sum w |h(source) - target|^2``.

    Args:
        h: (..., 3, 3) the start. It is moved by members of ``kind`` and need not be one.
        source, target, weights, kind: as for :func:`fit_transform`.
        damping: a number or (..., 1) or (..., dim), added to the normal matrix's diagonal. That matrix is of
            order 1, as the weights are scaled to sum to 1 and the target to unit spread.
        reach: a number or (..., 1), in the target's units. If given, the error d of a point costs
            ``log(1 + d^2 / reach^2)``, so that wrong matches pull little.
    """
    group = MatrixGroup(kind)
    source, target, weights = _broadcast(source, target, weights)
    q, centre, scale = _standardise(target, weights)
    h = zoom(1 / scale, -centre / scale[..., None]) @ h
    for _ in range(steps):
        moved = transform_points(h, source)
        error, pull = q - moved, weights
        if reach is not None:
            pull = weights / (1 + error.square().sum(-1) * (scale[..., None] / reach) ** 2)
        flows = generator_flows(group.basis(h), *moved.unbind(-1))
        rows = torch.cat([flows, error.movedim(-1, 0)[None]]).movedim((0, 1), (-3, -2)).flatten(-2)
        gram = (rows * pull.tile(2)[..., None, :]) @ rows.mT
        h = expm(group.hat(shorten(solve_damped(gram[..., :-1, :-1], gram[..., :-1, -1], damping)))) @ h
    return zoom(scale, centre) @ h


def generator_flows(basis: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """(dim, 2, ...) velocity of the points (x, y) under ``expm(t g)`` for each of (dim, 3, 3) generators g.

    It is ``g[:2] p - (x, y) g[2] p`` with ``p = (x, y, 1)``: one product with the monomials of x and y.
    """
    (a, b, c), (d, e, f), (g, h, i) = basis.permute(1, 2, 0)
    zero = torch.zeros_like(a)
    table = torch.stack([c, a - i, b, -g, -h, zero, f, d, e - i, zero, -g, -h], -1).view(-1, 6)
    monomials = torch.stack([torch.ones_like(x), x, y, x * x, x * y, y * y])
    return (table @ monomials.flatten(1)).view(len(basis), 2, *x.shape)


def solve_damped(normal: Tensor, gradient: Tensor, damping: float | Tensor) -> Tensor:
    """``(normal + diag(damping))^-1 gradient`` for (..., D, D) and (..., D); zero where not finite."""
    matrix = normal + (damping * torch.ones_like(gradient)).diag_embed()
    step = torch.linalg.solve_ex(matrix, gradient[..., None]).result[..., 0]
    return step.where(step.isfinite().all(-1, keepdim=True), 0)


def shorten(step: Tensor, longest: float = 1.0) -> Tensor:
    """(..., D) steps, cut to a length within which their linearisation still means something."""
    return step * (step.square().sum(-1, keepdim=True) / longest**2).clamp(min=1).rsqrt()


def zoom(scale: Tensor, shift: Tensor) -> Tensor:
    """(..., 3, 3) matrices of ``p -> scale p + shift``, from (...) and (..., 2)."""
    zero = torch.zeros_like(scale)
    entries = [scale, zero, shift[..., 0], zero, scale, shift[..., 1], zero, zero, zero + 1]
    return torch.stack(entries, -1).unflatten(-1, (3, 3))


def _broadcast(source: Tensor, target: Tensor, weights: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
    """The arguments with one shape, and with weights that sum to 1 unless all are zero."""
    if source.ndim < 2 or source.shape[-1] != 2 or target.shape[-2:] != source.shape[-2:]:
        raise InputError(
            f"source and target must be (..., M, 2), not {tuple(source.shape)} and {tuple(target.shape)}."
        )
    weights = source.new_ones(source.shape[-2]) if weights is None else weights.to(source.dtype)
    source, target, weights = torch.broadcast_tensors(source, target, weights[..., None])
    total = weights[..., 0].sum(-1, keepdim=True)
    return source, target, weights[..., 0] / total.where(total > 0, 1)


def _standardise(points: Tensor, weights: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Points of zero mean and unit root mean square, their centre, and their scale (1 for one point)."""
    centre = (weights[..., None] * points).sum(-2)
    offsets = points - centre[..., None, :]
    square = (weights * offsets.square().sum(-1)).sum(-1)
    rounding = centre.detach().square().sum(-1) * (4 * torch.finfo(points.dtype).eps) ** 2
    scale = square.where(square > rounding, 1).sqrt()
    return offsets / scale[..., None, None], centre, scale
