"""A Dirichlet-process mixture over whole fields, by variational inference (Li, section 4.3)."""

from typing import NamedTuple

import torch
from torch import Tensor

from gmm_torch.geometry.mixture import Mixture, fit_mixtures


def fit_dirichlet(points: Tensor, most: int, concentration: float = 1, iterations: int = 60) -> Mixture:
    """The expected mixture under the stick-breaking posterior for (n, D) points, cut at ``most`` sticks.

    The Gaussian-Wishart base measure has the points' mean with the weight of one point, their covariance as
    its inverse scale, and D degrees of freedom. Sticks that the points do not need get almost no weight.
    """
    count, size = points.shape
    origin = points.mean(0)
    points = points - origin
    spread = points.T @ points / max(count - 1, 1) + 1e-6 * torch.eye(size).to(points)
    seeds = fit_mixtures(points, most, iterations=5, ridge=spread.diagonal() / most).means
    responsibilities = torch.nn.functional.one_hot(torch.cdist(points, seeds).argmin(1), most).T.to(points)
    halves = torch.arange(size).to(points) / 2
    for _ in range(iterations):
        counts, order = responsibilities.sum(1).sort(descending=True, stable=True)
        responsibilities = responsibilities[order]
        taken, left = 1 + counts, concentration + count - counts.cumsum(0)
        means, freedom = responsibilities @ points / taken[:, None], size + counts
        scatter = spread + (responsibilities[:, None] * points.T) @ points
        scatter = scatter - taken[:, None, None] * means[:, :, None] * means[:, None]
        lower = torch.linalg.cholesky_ex(scatter).L
        offsets = torch.linalg.solve_triangular(lower, (points - means[:, None]).mT, upper=False)
        passed = left.digamma() - (taken + left).digamma()
        log_weights = taken.digamma() - (taken + left).digamma() + passed.cumsum(0) - passed
        log_precision = (freedom[:, None] / 2 - halves).digamma().sum(1) / 2
        log_precision = log_precision - lower.diagonal(dim1=1, dim2=2).log().sum(1)
        constants = log_weights + log_precision - size / taken / 2
        responsibilities = (constants[:, None] - freedom[:, None] * offsets.square().sum(1) / 2).softmax(0)
    remaining = left / (taken + left)
    weights = (1 - remaining) * remaining.cumprod(0) / remaining
    return Mixture(weights / weights.sum(), means + origin, scatter / freedom[:, None, None])


class Patterns(NamedTuple):
    """A distribution over fields: the mean field, plus (D, ...) axes times a draw from the mixture."""

    mean: Tensor
    axes: Tensor
    mixture: Mixture

    def draw(self, count: int) -> Tensor:
        """(count, ...) fields. Each pattern gets its due share, to within one; a lone draw is the mean."""
        if count == 1:
            return self.mean[None]
        weights, means, covariances = self.mixture
        quantiles = (torch.arange(count).to(weights) + 0.5) / count
        which = torch.searchsorted(weights.cumsum(0), quantiles).clamp(max=len(weights) - 1)
        noise = torch.linalg.cholesky_ex(covariances).L[which] @ torch.randn_like(means[which])[..., None]
        return self.mean + torch.tensordot((means[which] + noise[..., 0]).to(self.axes), self.axes, 1)


def fit_patterns(fields: Tensor, most: int, concentration: float = 1, dimensions: int = 10) -> Patterns:
    """The process over (N, ...) fields, on the principal axes of their standardised numbers.

    A field has more numbers than most data sets have clips, so its full covariance would be singular.
    """
    mean, deviation = fields.mean(0), fields.std(0, correction=0).clamp(min=1e-6)
    flat = ((fields - mean) / deviation).flatten(1).double()
    axes = torch.linalg.svd(flat, full_matrices=False).Vh[:dimensions]
    mixture = fit_dirichlet(flat @ axes.T, most, concentration)
    return Patterns(mean, axes.to(fields).view(-1, *mean.shape) * deviation, mixture)
