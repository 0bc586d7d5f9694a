"""The exponential density on the sphere (eq. 3.22, 3.23 and 6.2)."""

from math import lgamma, log, pi
from typing import Any, ClassVar, Self

import torch
from torch import Tensor
from torch.distributions import Distribution, constraints

from gmm_torch.errors import InputError
from gmm_torch.geometry import spherical
from gmm_torch.geometry.quadrature import gauss_legendre

SCALE_RANGE = (1e-6, 100.0)  # as good as a point, and as good as uniform
_NODES = 64
_WIDTHS = 10
_SAMPLING_CELLS = 1024


class _UnitVector(constraints.Constraint):
    event_dim = 1

    def check(self, value: Tensor) -> Tensor:
        return (value.norm(dim=-1) - 1).abs() < 1e-3


class SphereNormal(Distribution):
    """The density ``exp(-d(x, loc)^2 / (2 scale^2)) / z(scale)`` over the surface of the sphere S^n.

    ``scale`` is the spread in each of the n tangent directions, so the root mean square distance from ``loc``
    is about ``scale sqrt(n)``. Arguments are checked only with ``validate_args=True``, which waits for a GPU.

    Args:
        loc: (..., n + 1) unit vectors.
        scale: (...) positive.
    """

    arg_constraints: ClassVar = {"loc": _UnitVector(), "scale": constraints.positive}  # type: ignore[misc]
    support = _UnitVector()

    def __init__(self, loc: Tensor, scale: Tensor | float, validate_args: bool = False) -> None:
        if loc.ndim == 0 or loc.shape[-1] < 2:
            raise InputError(f"loc must have shape (..., D) with D >= 2, not {tuple(loc.shape)}.")
        self._scale = torch.as_tensor(scale, dtype=loc.dtype, device=loc.device)
        batch = torch.broadcast_tensors(loc[..., 0], self._scale)[0].shape
        self.loc, self.scale, self.dim = loc.expand(*batch, -1), self._scale.expand(batch), loc.shape[-1] - 1
        super().__init__(batch, loc.shape[-1:], validate_args)

    @classmethod
    def fit(cls, points: Tensor, weights: Tensor | None = None) -> Self:
        """The maximum-likelihood density of (..., K, D) points with (..., K) weights."""
        from gmm_torch.geometry import Sphere, karcher_mean

        loc = karcher_mean(Sphere(), points, weights)
        squares = spherical.squared_distance(loc[..., None, :], points)
        mean_square = squares.mean(-1) if weights is None else (weights * squares).sum(-1) / weights.sum(-1)
        return cls(loc, fit_scale(points.shape[-1] - 1, mean_square))

    @property
    def mode(self) -> Tensor:
        return self.loc

    def expand(self, batch_shape: Any, _instance: Any = None) -> Self:
        return type(self)(self.loc.expand(*batch_shape, -1), self._scale, self._validate_args)

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        squares = spherical.squared_distance(self.loc, value)
        return -squares / (2 * self.scale**2) - log_normaliser(self.dim, self._scale)

    def entropy(self) -> Tensor:
        spread = mean_square_distance(self.dim, self._scale) / (2 * self.scale**2)
        return spread + log_normaliser(self.dim, self._scale)

    @torch.no_grad()
    def sample(self, sample_shape: Any = ()) -> Tensor:
        """A uniform direction from ``loc``, and a distance drawn by inverting its distribution function."""
        shape = self._extended_shape(torch.Size(sample_shape))
        scale = self._scale.double().reshape(-1, 1)
        start, width = _bulk(self.dim, scale)
        middles = (
            torch.arange(_SAMPLING_CELLS, dtype=scale.dtype, device=scale.device) + 0.5
        ) / _SAMPLING_CELLS
        cumulative = _log_radial(self.dim, scale, start + width * middles).softmax(-1).cumsum(-1)
        # One search serves every scale, with the table of scale number i raised by i.
        tables = torch.arange(len(scale), device=scale.device)
        which = tables.view(self._scale.shape).expand(shape[:-1])
        pick, within = torch.rand(2, *shape[:-1], dtype=scale.dtype, device=scale.device)
        cell = torch.searchsorted((cumulative + tables[:, None]).flatten(), (which + pick).contiguous())
        share = ((cell - which * _SAMPLING_CELLS + within) / _SAMPLING_CELLS).clamp(0, 1)
        angle = (start[which] + width[which] * share[..., None]).to(self.loc.dtype)
        direction = torch.randn(shape, dtype=self.loc.dtype, device=self.loc.device)
        for _ in range(2):  # the second pass removes the rounding of a draw that lay nearly along loc
            direction = torch.nn.functional.normalize(spherical.project(self.loc, direction), dim=-1)
        return spherical.expmap(self.loc, angle * direction)


def log_normaliser(n: int, scale: Tensor) -> Tensor:
    """``log z``, where ``z = |S^(n-1)| int_0^pi exp(-t^2 / 2 scale^2) sin^(n-1) t dt``. Differentiable."""
    _, log_masses = _quadrature(n, scale)
    return (log_masses.logsumexp(-1) + log(2) + n / 2 * log(pi) - lgamma(n / 2)).to(scale.dtype)


def mean_square_distance(n: int, scale: Tensor) -> Tensor:
    """The expected squared distance from ``loc`` on S^n."""
    angles, log_masses = _quadrature(n, scale)
    return (log_masses.softmax(-1) * angles**2).sum(-1).to(scale.dtype)


def fit_scale(n: int, mean_square: Tensor) -> Tensor:
    """The maximum-likelihood scale on S^n: the one that has this mean squared distance. Differentiable.

    It is kept within ``SCALE_RANGE``, so that equal points and points spread wider than uniform have a
    density.
    """
    least, most = (scale**-2 for scale in reversed(SCALE_RANGE))
    target = mean_square.double().clamp_min(n / most)
    precision = (n / target.detach()).clamp(least, most)
    # Newton's method on 1 / E[t^2], which is nearly linear in the precision. The last step has the gradient.
    for goal in [*[target.detach()] * 6, target]:
        angles, log_masses = _quadrature(n, precision.rsqrt())
        shares, squares = log_masses.softmax(-1), angles**2
        mean = (shares * squares).sum(-1)
        variance = (shares * (squares - mean[..., None]) ** 2).sum(-1)
        precision = (precision + (1 / goal - 1 / mean) * 2 * mean**2 / variance).clamp(least, most)
    return precision.rsqrt().to(mean_square.dtype)


def _quadrature(n: int, scale: Tensor) -> tuple[Tensor, Tensor]:
    """(..., nodes) distances, and the log of the unnormalised mass that each stands for, in float64."""
    scale = scale.double()[..., None]
    start, width = _bulk(n, scale.detach())
    nodes, weights = gauss_legendre(_NODES, scale)
    angles = start + width * nodes
    return angles, _log_radial(n, scale, angles) + (width * weights).log()


def _log_radial(n: int, scale: Tensor, angles: Tensor) -> Tensor:
    return (n - 1) * angles.sin().log() - angles**2 / (2 * scale**2)


def _bulk(n: int, scale: Tensor) -> tuple[Tensor, Tensor]:
    """Start and width of the distances that hold all the mass, around the mode of their density."""
    mode, curvature = torch.zeros_like(scale), scale**-2
    if n > 1:
        # The mode solves t tan t = (n - 1) scale^2. This bound on it is off by 2% at most.
        goal = (n - 1) * scale**2
        mode = (goal / (1 + 4 / pi**2 * goal)).sqrt()
        mode = mode - (mode - goal.atan2(mode)) / (1 + goal / (goal**2 + mode**2))
        curvature = curvature + (n - 1) / mode.sin() ** 2
    reach = _WIDTHS * curvature.rsqrt()
    start = (mode - reach).clamp_min(0)
    return start, (mode + 1.2 * reach).clamp_max(pi) - start
