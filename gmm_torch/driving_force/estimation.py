"""The field of each clip: mixtures at every instant, aligned, then joined by lines (Li, section 4.2)."""

import torch
from torch import Tensor

from gmm_torch.driving_force.components import dissimilarity, from_mixture, powers
from gmm_torch.driving_force.motion import Motion, midpoints, ridge
from gmm_torch.geometry.mixture import Mixture, fit_mixtures
from gmm_torch.kernels import assign

POOLED_POINTS = 2**14
AWAY = 0.5  # how far, in units, an opposing track must be from every chosen one to count


def estimate_fields(
    motion: Motion,
    chosen: Tensor,
    components: int,
    degree: int,
    speed: float,
    opposing: Tensor | None = None,
    replication: float = 0,
) -> Tensor:
    """(N, degree + 1, K, 14) fields of the (N, P) chosen tracks, with components in one order for all clips.

    Every mixture starts from, and shrinks toward, one fitted to all clips, and shares the points of the
    instants beside its own: a few tracks alone would leave it singular.

    Args:
        opposing: (N, P) weights of tracks whose reversed velocity counts where no chosen track is near.
        replication: the deviation with which each velocity is copied to nearby positions.
    """
    states, weights = motion.states.transpose(1, 2), (motion.seen * chosen[..., None]).mT
    if opposing is not None:
        positions = states[..., :2]
        near = ((torch.cdist(positions, positions) < AWAY) & (weights[:, :, None] > 0)).any(-1)
        states = states.where(chosen[:, None, :, None], states * states.new_tensor([1, 1, -1, -1]))
        weights = weights + (motion.seen * opposing[..., None]).mT * ~near
    least = ridge(speed, states) + states.new_tensor([replication**2, replication**2, 0, 0])
    pooled = _pooled(states, weights, components, least)

    heaviest = weights.sum(1).topk(int((weights.sum(1) > 0).sum(1).amax().clamp(min=1))).indices[:, None]
    states, weights = states.take_along_dim(heaviest[..., None], 2), weights.take_along_dim(heaviest, 2)
    shared = torch.cat([weights, _shifted(weights, 1) / 2, _shifted(weights, -1) / 2], 2)
    states = torch.cat([states, _shifted(states, 1), _shifted(states, -1)], 2)
    mixtures = fit_mixtures(states, pooled, shared, 8, least, shrinkage=1, uniform=True)

    series = align_over_time(from_mixture(mixtures), speed)
    order = assign(dissimilarity(from_mixture(pooled), series.mean(1), speed))
    return fit_lines(series.take_along_dim(order[:, None, :, None], 2), weights.sum(2).clamp(max=1), degree)


def align_over_time(series: Tensor, speed: float) -> Tensor:
    """Reorder (N, T, K, 14) components so that each is as like its predecessor as can be (equation 4.9)."""
    follows = assign(dissimilarity(series[:, :-1], series[:, 1:], speed))
    orders = [torch.arange(series.shape[2], device=series.device).expand(len(series), -1)]
    for step in follows.unbind(1):
        orders.append(step.gather(1, orders[-1]))
    return series.take_along_dim(torch.stack(orders, 1)[..., None], 2)


def fit_lines(series: Tensor, weights: Tensor, degree: int) -> Tensor:
    """(N, degree + 1, K, 14) best polynomials through (N, T, K, 14) components, by (N, T) weights."""
    basis = powers(midpoints(series.shape[1], series), degree)
    weighted = basis.T * (weights[:, None] + 1e-3)  # an unseen instant holds the pooled mixture
    return torch.linalg.solve(weighted @ basis, weighted @ series.flatten(2)).unflatten(2, series.shape[2:])


def _pooled(states: Tensor, weights: Tensor, components: int, least: Tensor) -> Mixture:
    counted = (weights > 0).flatten().nonzero()[:, 0]
    counted = counted[:: len(counted) // POOLED_POINTS | 1]
    points, weights = states.flatten(0, 2)[counted], weights.flatten()[counted]
    return fit_mixtures(points, components, weights, 40, least, uniform=True)


def _shifted(values: Tensor, by: int) -> Tensor:
    """(N, T, ...) values of the neighbouring instant. The two ends have only their own, to stay centred."""
    shifted = values.roll(by, 1)
    shifted[:, 0], shifted[:, -1] = values[:, 0], values[:, -1]
    return shifted
