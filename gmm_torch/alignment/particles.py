"""The particle filter of sections 5.4 and 5.5, for any cost on any geoopt manifold."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from gmm_torch.errors import InputError

PROPOSALS = ("sis", "sg-sis")
_SURVIVORS = 0.1  # the share of the particles that the weights keep in effect
_TRIES = 32  # of Wood's sampler, each of which succeeds more often than not


@dataclass(frozen=True)
class Search:
    """What a particle filter found for N problems.

    Attributes:
        point: (N, *point) the best particle of any generation.
        cost: (N,) its cost.
        curve: (N, 1 + iterations) the lowest cost so far, from the first particles on.
    """

    point: Tensor
    cost: Tensor
    curve: Tensor


@torch.no_grad()
def particle_filter(
    cost: Callable[[Tensor], Tensor],
    manifold: Any,
    particles: Tensor,
    *,
    proposal: str = "sg-sis",
    iterations: int = 20,
    step: float | Tensor = 0.3,
    improve: Callable[[Tensor], Tensor] | None = None,
    chunk: int | None = None,
    seed: int = 0,
) -> Search:
    """Minimise N costs at once by proposing, weighing and resampling K particles each (Algorithms 1 and 2).

    In iteration h, SIS moves by isotropic Gaussian noise of length about ``step / h``. SG-SIS draws a
    Langevin direction about the steepest descent, and an exponential length of that mean. Weights are
    ``exp(-lambda cost)``, with lambda set so that a tenth of the particles stay in effect. All the problems
    get the same random numbers, so that no answer depends on what else is in the batch.

    Args:
        cost: (N, K, *point) -> (N, K), for any K. Its gradient comes from autograd if its result has one, and
            from central differences if not.
        manifold: a geoopt manifold.
        particles: (N, K, *point) the first generation.
        proposal: ``sis`` or ``sg-sis``.
        step: a number, or a tensor that broadcasts with a point and is constant on each factor of a product.
        improve: a local optimiser, applied to the particles after each move.
        chunk: for how many of the K particles the cost is taken at once, to bound memory. By default, all.
    """
    if proposal not in PROPOSALS:
        raise InputError(f"There is no proposal {proposal!r}. Choose from: {', '.join(PROPOSALS)}.")
    if particles.ndim < 2 + manifold.ndim or not particles.shape[1]:
        raise InputError(f"particles must have shape (N, K, *point), not {tuple(particles.shape)}.")
    random = torch.Generator(particles.device).manual_seed(seed)
    rows, size = torch.arange(len(particles), device=particles.device), chunk or particles.shape[1]
    dimension = _dimension(manifold, particles)

    def measure(points: Tensor) -> Tensor:
        values = torch.cat([cost(part) for part in points.split(size, 1)], 1)
        return values.where(values.isfinite(), torch.inf)

    lowest, index = measure(particles).min(1)
    champion, curve = particles[rows, index], [lowest]
    for h in range(1, iterations + 1):
        noise = particles.new_empty(particles.shape[1:]).normal_(generator=random)
        move = manifold.proju(particles, noise.expand_as(particles)) / math.sqrt(dimension)  # eq. 5.24
        if proposal == "sg-sis":
            gradient = torch.cat([_gradient(cost, manifold, part) for part in particles.split(size, 1)], 1)
            descent = -manifold.egrad2rgrad(particles, gradient)
            move = manifold.proju(particles, _langevin_steps(descent, move, dimension, random))
        particles = manifold.expmap(particles, move * step / h)
        particles = particles if improve is None else improve(particles)
        pool = torch.cat([champion[:, None], particles], 1)
        values = torch.cat([lowest[:, None], measure(particles)], 1)
        lowest, index = values.min(1)
        champion, particles = pool[rows, index], pool[rows[:, None], _resample(values, random)]
        curve.append(lowest)
    return Search(champion, lowest, torch.stack(curve, 1))


def _langevin_steps(descent: Tensor, noise: Tensor, dimension: int, random: torch.Generator) -> Tensor:
    """Tangents about ``descent`` of mean length 1 (eq. 5.42, with the concentration twice the dimension)."""
    axes, count = tuple(range(2, noise.ndim)), noise.shape[1]
    each = (count, *[1] * len(axes))

    def unit(u: Tensor) -> Tensor:
        return u / (u.square().sum(axes, keepdim=True).sqrt() + torch.finfo(u.dtype).tiny)

    descent = unit(descent)
    aside = unit(noise - descent * (noise * descent).sum(axes, keepdim=True))
    cosine = langevin_cosines(dimension, 2 * dimension, noise.new_empty(count), random).view(each)
    direction = cosine * descent + (1 - cosine.square()).sqrt() * aside
    return direction * noise.new_empty(each).exponential_(generator=random)


def _axes(points: Tensor) -> Tensor:
    """(E, *point) the axes of the space in which the manifold lies."""
    shape = points.shape[2:]
    return torch.eye(shape.numel(), dtype=points.dtype, device=points.device).view(-1, *shape)


def _dimension(manifold: Any, points: Tensor) -> int:
    """The trace of the projection on a tangent space."""
    axes = _axes(points)
    return round(float((manifold.proju(points[0, 0].expand_as(axes), axes) * axes).sum()))


def _gradient(cost: Callable[[Tensor], Tensor], manifold: Any, points: Tensor) -> Tensor:
    """The cost's gradient in the surrounding space, and zero where it has none."""
    with torch.enable_grad():
        free = points.clone().requires_grad_()
        values = cost(free)
        gradient = (
            torch.autograd.grad(values.sum(), free, allow_unused=True)[0] if values.requires_grad else None
        )
    if gradient is None:  # eq. 5.41, with a small step either way and without leaving the manifold
        small = torch.finfo(points.dtype).eps ** (1 / 3)
        moves, slopes = [], []
        for axis in _axes(points):
            tangent = small * manifold.proju(points, axis.expand_as(points))
            ahead, behind = manifold.expmap(points, tangent), manifold.expmap(points, -tangent)
            moves.append((ahead - behind).reshape(*points.shape[:2], -1) / small)
            slopes.append((cost(ahead) - cost(behind)) / small)
        inverse = torch.linalg.pinv(torch.stack(moves, -2), rtol=small)
        gradient = (inverse @ torch.stack(slopes, -1)[..., None].to(points)).view_as(points)
    return gradient.where(gradient.isfinite(), 0)


def langevin_cosines(dimension: int, concentration: float, like: Tensor, random: torch.Generator) -> Tensor:
    """Cosines with the mean direction under the density ``exp(concentration cosine)``, by Wood's method."""
    if dimension == 1:
        return (torch.empty_like(like).uniform_(generator=random).logit() + 2 * concentration).sign()
    free = dimension - 1
    b = free / (2 * concentration + math.hypot(2 * concentration, free))
    mode = (1 - b) / (1 + b)
    first, second = like.new_empty(2, _TRIES, *like.shape, free).normal_(generator=random).square().sum(-1)
    beta = first / (first + second)
    cosine = (1 - (1 + b) * beta) / (1 - (1 - b) * beta)
    odds = concentration * (cosine - mode) + free * ((1 - mode * cosine) / (1 - mode**2)).log()
    accepted = odds >= torch.empty_like(odds).uniform_(generator=random).log()
    return cosine.gather(0, accepted.byte().argmax(0, keepdim=True))[0].clamp(-1, 1)


def _resample(values: Tensor, random: torch.Generator) -> Tensor:
    """(N, K) indices into (N, 1 + K) costs, by systematic resampling (eq. 5.32)."""
    count = values.shape[1] - 1
    excess = (values - values.amin(1, keepdim=True)).where(values.isfinite(), 1e30).double()
    sharpness = torch.zeros_like(excess[:, :1])  # log lambda, by bisection on the effective sample size
    for halving in range(10):
        weights = (-sharpness.exp() * excess).softmax(1)
        too_even = weights.square().sum(1, keepdim=True) < 1 / max(_SURVIVORS * count, 2)
        sharpness += (too_even.double() - 0.5) * 40 / 2**halving
    places = torch.arange(count, device=values.device) + weights.new_empty(1).uniform_(generator=random)
    return torch.searchsorted(weights.cumsum(1), (places / count).repeat(len(values), 1)).clamp(max=count)
