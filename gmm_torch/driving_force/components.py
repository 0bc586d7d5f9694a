"""One affine force with its Gaussian area (Li, equations 4.4 to 4.8), as 14 unconstrained numbers.

In order: the area's centre (2), the velocity there (2), the force's matrix A (4), and the whitening of the
area (3) and of the velocity's noise (3). A whitening (a, b, c) is the matrix diag(e^a, e^b) [[1, 0], [c, 1]],
so any line through these numbers keeps both covariances positive.
"""

import math

import torch
from torch import Tensor

from gmm_torch.driving_force.motion import Motion, midpoints
from gmm_torch.geometry.mixture import Mixture

SIZE = 14


def unpack(components: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """The centre, the velocity there, A, and the 2 x 2 whitenings of the area and the noise."""
    centre, velocity, matrix, both = components.split([2, 2, 4, 6], -1)
    a, b, c = both.unflatten(-1, (2, 3)).unbind(-1)
    lower = b.exp()
    whitenings = torch.stack([a.exp(), torch.zeros_like(a), c * lower, lower], -1).unflatten(-1, (2, 2))
    return centre, velocity, matrix.unflatten(-1, (2, 2)), *whitenings.unbind(-3)  # type: ignore[return-value]


def from_mixture(mixture: Mixture) -> Tensor:
    """(..., K, 14) components of mixtures over (x, y, x', y'), by inverting equations 4.7 and 4.8."""
    lower = torch.linalg.cholesky_ex(mixture.covariances).L
    area, cross, noise = lower[..., :2, :2], lower[..., 2:, :2], lower[..., 2:, 2:]
    matrix = torch.linalg.solve_triangular(area, cross, upper=False, left=False)
    whitenings = [
        torch.stack([-each[..., 0, 0].log(), -each[..., 1, 1].log(), -each[..., 1, 0] / each[..., 0, 0]], -1)
        for each in (area, noise)
    ]
    return torch.cat([mixture.means, matrix.flatten(-2), *whitenings], -1)


def powers(times: Tensor, degree: int) -> Tensor:
    """(..., degree + 1) polynomial basis at times that are held within [0, 1]."""
    return (2 * times.clamp(0, 1)[..., None] - 1) ** torch.arange(degree + 1, device=times.device)


def evolve(fields: Tensor, times: Tensor) -> Tensor:
    """(T, ..., K, 14) components of (..., degree + 1, K, 14) fields at (T,) times (equation 4.10)."""
    return torch.tensordot(powers(times, fields.shape[-3] - 1), fields, ([1], [fields.ndim - 3]))


def blurred(fields: Tensor, least: float) -> Tensor:
    """(..., degree + 1, K, 14) fields whose velocity noise has at least this deviation halfway through."""
    most = fields.new_full(fields.shape[-3:], math.inf)
    most[0, :, 11:13] = -math.log(least)
    return fields.minimum(most)


def forces(components: Tensor) -> Tensor:
    """(..., 3, 3) elements f of the affine Lie algebra (equation 4.4)."""
    centre, velocity, matrix, _, _ = unpack(components)
    offset = velocity[..., None] - matrix @ centre[..., None]
    return torch.nn.functional.pad(torch.cat([matrix, offset], -1), (0, 0, 0, 1))


def dissimilarity(first: Tensor, second: Tensor, speed: float, alpha: float = 0.1) -> Tensor:
    """(..., K, K) equation 4.9 between two sets of (..., K, 14) components.

    Forces are compared by A and by their velocity at their own centres, which no shift of origin changes.
    """
    first, second = first[..., :, None, :], second[..., None, :, :]
    offset = (first - second)[..., :2, None]
    a, b = unpack(first)[3], unpack(second)[3]
    terms = (a @ b.inverse(), b @ a.inverse(), a @ offset, b @ offset)
    divergence = sum(term.square().sum((-2, -1)) for term in terms) / 2 - 2
    return (first - second)[..., 2:8].norm(dim=-1) / speed + alpha * divergence


def log_likelihoods(fields: Tensor, motion: Motion) -> Tensor:
    """(N, P, M) mean log density of each track's states under (M, degree + 1, K, 14) fields."""
    components = evolve(fields, midpoints(motion.seen.shape[-1], fields)).transpose(1, 2)
    centre, velocity, matrix, area, noise = unpack(components)
    whiten = torch.cat([torch.nn.functional.pad(area, (0, 2)), torch.cat([-noise @ matrix, noise], -1)], -2)
    whiten = torch.cat([whiten, -whiten @ torch.cat([centre, velocity], -1)[..., None]], -1)
    volume = components[..., 8:10].sum(-1) + components[..., 11:13].sum(-1)
    constant = volume - math.log((2 * math.pi) ** 2 * fields.shape[-2])
    quadratic = torch.nn.functional.pad(constant[..., None], (24, 0)) - (whiten.mT @ whiten).flatten(-2) / 2

    states = torch.nn.functional.pad(_by_instant(motion.states), (0, 0, 0, 1), value=1)
    densities = quadratic.flatten(1, 2) @ (states[:, :, None] * states[:, None]).flatten(1, 2)
    densities = densities.unflatten(1, constant.shape[1:])
    highest = densities.detach().amax(1, keepdim=True)
    terms = (densities - highest).clamp(min=-30).exp()  # smaller terms are slow and add nothing
    return _over_time(terms.sum(1).log() + highest[:, 0], motion)


def discrepancies(fields: Tensor, motion: Motion) -> Tensor:
    """(N, P, M) mean distance between each track's velocity and that of the nearest force (section 4.4)."""
    components = evolve(fields, midpoints(motion.seen.shape[-1], fields))
    positions, velocities = _by_instant(motion.states).split(2, 1)
    points = torch.nn.functional.pad(positions, (0, 0, 0, 1), value=1)[:, None]
    centres = components[..., :2]
    nearness = torch.cat([2 * centres, -centres.square().sum(-1, keepdim=True)], -1) @ points
    nearest = nearness.max(2, keepdim=True).indices
    x, y = ((row @ points).gather(2, nearest)[:, :, 0] for row in forces(components)[..., :2, :].unbind(-2))
    squares = (x - velocities[:, :1]).square() + (y - velocities[:, 1:]).square()
    return _over_time((squares + 1e-12).sqrt(), motion)


def _by_instant(values: Tensor) -> Tensor:
    """(N, P, T, D) as (T, D, N P)."""
    return values.flatten(0, 1).permute(1, 2, 0)


def _over_time(values: Tensor, motion: Motion) -> Tensor:
    """(N, P, M) means of (T, M, N P) values over each track's life."""
    shares = (motion.seen / motion.seen.sum(-1, keepdim=True).clamp(min=1e-6)).flatten(0, 1).T.contiguous()
    return (values * shares[:, None]).sum(0).T.unflatten(0, motion.present.shape)
