"""Many small Gaussian mixtures, fitted by one batched EM.

A Gaussian is held as the second moment S of z = (1, x). Then ``z' inv(S) z - 1`` is the squared Mahalanobis
distance and ``det S`` the covariance's determinant, so each step is one product with the monomials of z.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from gmm_torch.errors import InputError

_CPU_CHUNK = 1 << 20  # monomials at once, so that they stay in cache
_GPU_CHUNK = 1 << 26


class Mixture(NamedTuple):
    """Gaussian mixtures: (..., K) weights, (..., K, D) means and (..., K, D, D) covariances."""

    weights: Tensor
    means: Tensor
    covariances: Tensor

    def log_prob(self, points: Tensor) -> Tensor:
        """(..., n) log density of (..., n, D) points."""
        lower = torch.linalg.cholesky_ex(self.covariances).L
        offsets = (points[..., None, :, :] - self.means[..., None, :]).mT
        squares = torch.linalg.solve_triangular(lower, offsets, upper=False).square().sum(-2)
        volume = lower.diagonal(dim1=-2, dim2=-1).log().sum(-1) + points.shape[-1] * math.log(2 * math.pi) / 2
        return ((self.weights.log() - volume)[..., None] - squares / 2).logsumexp(-2)


def fit_mixtures(
    points: Tensor,
    start: int | Mixture,
    weights: Tensor | None = None,
    iterations: int = 20,
    ridge: float | Tensor = 1e-6,
    shrinkage: float = 0,
    uniform: bool = False,
) -> Mixture:
    """Fit a full-covariance mixture to each set of points. Gradients flow through the iterations.

    Args:
        points: (..., n, D).
        start: mixtures that broadcast to the batch, or a count of components. Those start on points that lie
            far apart, whatever the points' order, and draw nothing at random.
        weights: (..., n) how much each point counts; zero for padding.
        iterations: steps of EM, all of which are taken, so that nothing waits for the device.
        ridge: a number or (D,) numbers added to the diagonal of every covariance.
        shrinkage: each component also holds this many points drawn from its start. That keeps it regular,
            and in place, where it has few points of its own.
        uniform: keep the components' weights equal.
    """
    if points.ndim < 2 or not points.is_floating_point() or 0 in points.shape:
        raise InputError(
            f"points must be floats of shape (..., n, D), not {points.dtype} {tuple(points.shape)}."
        )
    if isinstance(start, int) and start < 1:
        raise InputError(f"A mixture needs at least one component, not {start}.")
    batch, (count, size) = points.shape[:-2], points.shape[-2:]
    weights = torch.ones_like(points[..., 0]) if weights is None else weights.to(points.dtype)
    flat = [points.reshape(-1, count, size), weights.expand(*batch, count).reshape(-1, count)]
    if not isinstance(start, int):
        shapes = [part.shape[-axes:] for axes, part in enumerate(start, 1)]
        flat += [part.expand(*batch, *s).reshape(-1, *s) for part, s in zip(start, shapes, strict=True)]
    chunk = max(1, (_GPU_CHUNK if points.is_cuda else _CPU_CHUNK) // (count * (size + 1) * (size + 2) // 2))
    fits = [
        _fit(x, w, Mixture(*given) if given else start, iterations, ridge, shrinkage, uniform)
        for x, w, *given in zip(*(each.split(chunk) for each in flat), strict=True)
    ]
    return Mixture(*(torch.cat(parts).view(*batch, *parts[0].shape[1:]) for parts in zip(*fits, strict=True)))


def _fit(
    points: Tensor,
    weights: Tensor,
    start: int | Mixture,
    iterations: int,
    ridge: float | Tensor,
    shrinkage: float,
    uniform: bool,
) -> Mixture:
    """EM on (B, n, D) points. Moments are laid out (D + 1, D + 1, B, K), with the long axes last."""
    size, eps = points.shape[-1], torch.finfo(points.dtype).eps
    shares = weights / weights.sum(1, keepdim=True).clamp(min=eps)
    origin = shares[:, None] @ points
    centred = (points - origin).mT.where(weights[:, None] > 0, 0)
    rounding = 16 * eps * centred.square().amax(2)  # what raw moments can lose, kept out of the covariances
    diagonal = torch.nn.functional.pad(ridge + rounding, (1, 0))
    floor = diagonal.diag_embed().permute(1, 2, 0)[..., None].contiguous()
    if isinstance(start, int):
        start = _spread_out(centred, shares, start)
        moments = _moments(start.means, start.covariances) + floor
    else:
        moments = _moments(start.means - origin, start.covariances)

    rows, columns = torch.triu_indices(size + 1, size + 1, device=points.device)
    z = torch.nn.functional.pad(centred, (0, 0, 1, 0), value=1)
    monomials = torch.cat([z[:, i, None] * z[:, i:] for i in range(size + 1)], 1)
    weighted = (monomials * weights[:, None]).mT
    upper, halves = rows * (size + 1) + columns, (rows == columns).to(points.dtype)[:, None, None] / 2 - 1
    entry = torch.arange(len(rows), device=points.device)
    whole = entry.new_empty(size + 1, size + 1).index_put((rows, columns), entry)
    whole = whole.index_put((columns, rows), entry).flatten()
    prior, mass = (shrinkage + eps) * moments, start.weights
    for _ in range(iterations):
        inverse, log_determinant = _invert(moments)
        natural = inverse.flatten(0, 1).index_select(0, upper) * halves
        natural[0] += -log_determinant / 2 if uniform else mass.log() - log_determinant / 2
        responsibilities = (natural.permute(1, 2, 0).contiguous() @ monomials).softmax(1)
        sums = (responsibilities @ weighted).permute(2, 0, 1).contiguous().index_select(0, whole)
        sums = sums.view_as(prior) + prior
        mass = sums[0, 0]
        moments = torch.addcdiv(floor, sums, mass)
    means = moments[0, 1:].permute(1, 2, 0)
    covariances = moments[1:, 1:].permute(2, 3, 0, 1) - means[..., None] * means[..., None, :]
    mass = torch.ones_like(mass) if uniform else mass
    return Mixture(mass / mass.sum(1, keepdim=True), means + origin, covariances)


def _spread_out(points: Tensor, shares: Tensor, components: int) -> Mixture:
    """A start for centred (B, D, n) points: each mean is the point farthest from those taken before."""
    distance, means = points.square().sum(1), []
    for k in range(components):
        farthest = (distance * (shares > 0)).argmax(1)
        means.append(points.take_along_dim(farthest[:, None, None], 2))
        new = (points - means[-1]).square().sum(1)
        distance = distance.minimum(new) if k else new
    variances = (points.square() @ shares[..., None]).mT.expand(-1, components, -1) / components
    weights = points.new_full((len(points), components), 1 / components)
    return Mixture(weights, torch.cat(means, 2).mT, variances.diag_embed())


def _moments(means: Tensor, covariances: Tensor) -> Tensor:
    z = torch.nn.functional.pad(means, (1, 0), value=1)
    moments = z[..., None] * z[..., None, :] + torch.nn.functional.pad(covariances, (1, 0, 1, 0))
    return moments.permute(2, 3, 0, 1).contiguous()


def _invert(matrices: Tensor) -> tuple[Tensor, Tensor]:
    """Inverse and log determinant of positive (D, D, ...) matrices, by sweeping each pivot in turn."""
    pivots = []
    for i in range(len(matrices)):
        row = matrices[i]
        pivots.append(row[i])
        scaled = row / row[i]
        matrices = matrices.addcmul(row[:, None], scaled, value=-1)
        matrices[i], matrices[:, i], matrices[i, i] = scaled, scaled, -1 / row[i]
    return -matrices, torch.stack(pivots).log().sum(0)
