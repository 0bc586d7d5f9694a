"""The sphere and the groups of plane transforms, as geoopt manifolds.

The rest of the package takes ``geoopt`` from here. geoopt 0.5.1 decorates its functions with
``torch.jit.script``, which torch 2.16 no longer has, so it is imported with them left as plain Python.
"""

from math import sqrt
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor

from gmm_torch.errors import InputError
from gmm_torch.geometry import spherical
from gmm_torch.geometry.exponential import expm
from gmm_torch.geometry.logarithm import logm, logm_ex

with patch.object(torch.jit, "script", lambda function: function, create=True):
    import geoopt


class Sphere(geoopt.Sphere):
    """Unit vectors along the last axis: geoopt's sphere with the unclamped maps of :mod:`.spherical`."""

    def dist(self, x: Tensor, y: Tensor, *, keepdim: bool = False) -> Tensor:
        return spherical.distance(x, y, keepdim)

    def dist2(self, x: Tensor, y: Tensor, *, keepdim: bool = False) -> Tensor:
        return spherical.squared_distance(x, y, keepdim)

    def expmap(self, x: Tensor, u: Tensor) -> Tensor:
        return spherical.expmap(x, u)

    def logmap(self, x: Tensor, y: Tensor) -> Tensor:
        return spherical.logmap(x, y)

    def transp(self, x: Tensor, y: Tensor, v: Tensor) -> Tensor:
        return spherical.transport(x, y, v)

    def geodesic(self, t: float | Tensor, x: Tensor, y: Tensor) -> Tensor:
        """The point a share ``t`` of the way from ``x`` to ``y``, at constant speed (for eq. 3.14)."""
        return self.expmap(x, t * self.logmap(x, y))

    def mean_start(self, x: Tensor, points: Tensor, weights: Tensor) -> Tensor:
        """Where :func:`karcher_mean` starts: the normalised average, or ``x`` where that vanishes."""
        average = (weights[..., None, :] @ points).squeeze(-2)
        return self.projx(average.where(average.norm(dim=-1, keepdim=True) > 1e-6, x))

    def mean_logmap(self, x: Tensor, points: Tensor, weights: Tensor) -> Tensor:
        return spherical.mean_logmap(x, points, weights)


_GENERATORS = {
    "x": [0, 0, 1, 0, 0, 0, 0, 0, 0],
    "y": [0, 0, 0, 0, 0, 1, 0, 0, 0],
    "turn": [0, -1, 0, 1, 0, 0, 0, 0, 0],
    "zoom": [1, 0, 0, 0, 1, 0, 0, 0, 0],
    "traceless zoom": [1, 0, 0, 0, 1, 0, 0, 0, -2],
    "stretch": [1, 0, 0, 0, -1, 0, 0, 0, 0],
    "shear": [0, 1, 0, 1, 0, 0, 0, 0, 0],
    "tilt x": [0, 0, 0, 0, 0, 0, 1, 0, 0],
    "tilt y": [0, 0, 0, 0, 0, 0, 0, 1, 0],
}
_KINDS = {
    "rigid": ("x", "y", "turn"),
    "similarity": ("x", "y", "turn", "zoom"),
    "affine": ("x", "y", "turn", "zoom", "stretch", "shear"),
    "homography": ("x", "y", "turn", "traceless zoom", "stretch", "shear", "tilt x", "tilt y"),
}


class MatrixGroup(geoopt.Manifold):
    """Transforms of the plane as (..., 3, 3) matrices: rigid, similarity, affine or homography (SL(3)).

    A tangent at ``x`` is stored as the element ``u`` of the Lie algebra, and stands for the velocity ``x u``.
    So ``expmap(x, u) = x expm(u)``, ``logmap(x, y) = logm(x^-1 y)``, and transport changes nothing (eq. 5.9
    to 5.12). :meth:`hat` and :meth:`vee` convert between ``u`` and its ``dim`` coordinates in an orthonormal
    basis: shift in x and y, turn, zoom, stretch, shear, tilt in x and y, as far as the kind has them.

    ``dist`` is ``|logmap|`` (eq. 5.8), and infinite where there is no logarithm. It is symmetric and
    left-invariant but depends on units and is not a metric: use it on normalised coordinates.
    """

    name = "MatrixGroup"
    ndim = 2
    reversible = True

    def __init__(self, kind: str = "homography") -> None:
        super().__init__()
        if kind not in _KINDS:
            raise InputError(f"There is no group {kind!r}. Choose from: {', '.join(_KINDS)}.")
        self.kind, self.dim = kind, len(_KINDS[kind])
        generators = [_GENERATORS[name] for name in _KINDS[kind]]
        unit = [[entry / sqrt(sum(e * e for e in each)) for entry in each] for each in generators]
        self._basis = torch.tensor(unit, dtype=torch.float64, device="cpu")

    def extra_repr(self) -> str:
        return self.kind

    def basis(self, like: Tensor) -> Tensor:
        """(dim, 3, 3) the orthonormal basis of the algebra, with the device and type of ``like``."""
        return self._basis.to(like, non_blocking=True).view(-1, 3, 3)

    def hat(self, coordinates: Tensor) -> Tensor:
        """(..., dim) coordinates -> (..., 3, 3) element of the algebra."""
        return (coordinates @ self.basis(coordinates).flatten(1)).unflatten(-1, (3, 3))

    def vee(self, u: Tensor) -> Tensor:
        """(..., 3, 3) -> (..., dim) coordinates of the nearest element of the algebra."""
        return u.flatten(-2) @ self.basis(u).flatten(1).T

    def expmap(self, x: Tensor, u: Tensor) -> Tensor:
        return x @ expm(u)

    def retr(self, x: Tensor, u: Tensor) -> Tensor:
        """:meth:`expmap`, without the drift from the group that rounding would add over many steps."""
        return self.projx(self.expmap(x, u))

    def logmap(self, x: Tensor, y: Tensor) -> Tensor:
        return self.proju(x, logm(_between(x, y)))

    def dist(self, x: Tensor, y: Tensor, *, keepdim: bool = False) -> Tensor:
        log, exists = logm_ex(_between(x, y))
        length = torch.linalg.matrix_norm(log).where(exists, torch.inf)
        return length[..., None, None] if keepdim else length

    def transp(self, x: Tensor, y: Tensor, v: Tensor) -> Tensor:
        return torch.broadcast_tensors(x, y, v)[2].clone()

    def inner(self, x: Tensor, u: Tensor, v: Tensor | None = None, *, keepdim: bool = False) -> Tensor:
        return torch.broadcast_tensors(x, u * (u if v is None else v))[1].sum((-2, -1), keepdim=keepdim)

    def proju(self, x: Tensor, u: Tensor) -> Tensor:
        return torch.broadcast_tensors(x, self.hat(self.vee(u)))[1]

    def egrad2rgrad(self, x: Tensor, u: Tensor) -> Tensor:
        return self.proju(x, x.mT @ u)

    def projx(self, x: Tensor) -> Tensor:
        """The group's member for ``x``. A homography is divided by the real cube root of its determinant."""
        if self.kind == "homography":
            first, second, third = x.double().unbind(-2)
            determinant = (first * torch.linalg.cross(second, third)).sum(-1)[..., None, None]
            return x * (determinant.sign() * determinant.abs() ** (-1 / 3)).to(x.dtype)
        a, b, right, c, d, up = x.flatten(-2)[..., :6].unbind(-1)
        if self.kind != "affine":
            cosine, sine = (a + d) / 2, (c - b) / 2
            if self.kind == "rigid":
                angle = sine.atan2(cosine)
                cosine, sine = angle.cos(), angle.sin()
            a, b, c, d = cosine, -sine, sine, cosine
        zero = torch.zeros_like(a)
        return torch.stack([a, b, right, c, d, up, zero, zero, zero + 1], -1).unflatten(-1, (3, 3))

    def origin(self, *size: Any, dtype: Any = None, device: Any = None, seed: int | None = None) -> Tensor:
        """Identities, for a ``size`` that ends in (3, 3)."""
        eye = torch.eye(3, dtype=dtype, device=device).expand(geoopt.utils.size2shape(*size))
        return geoopt.ManifoldTensor(eye.clone(), manifold=self)

    def random(self, *size: Any, dtype: Any = None, device: Any = None, std: float = 0.3) -> Tensor:
        """Exponentials of normal coordinates, for a ``size`` that ends in (3, 3)."""
        shape = geoopt.utils.size2shape(*size)
        self._assert_check_shape(shape, "x")
        coordinates = std * torch.randn(*shape[:-2], self.dim, dtype=dtype, device=device)
        return geoopt.ManifoldTensor(self.projx(expm(self.hat(coordinates))), manifold=self)

    def _check_shape(self, shape: tuple[int, ...], name: str) -> tuple[bool, str | None]:
        return (True, None) if shape[-2:] == (3, 3) else (False, f"`{name}` must have shape (..., 3, 3)")

    def _check_point_on_manifold(self, x: Tensor, **tolerances: float) -> tuple[bool, str | None]:
        member = _close(x, self.projx(x), **tolerances) and bool((torch.linalg.det(x) != 0).all())
        return (True, None) if member else (False, f"`x` is not in the {self.kind} group")

    def _check_vector_on_tangent(self, x: Tensor, u: Tensor, **tolerances: float) -> tuple[bool, str | None]:
        member = _close(u, self.proju(x, u), **tolerances)
        return (True, None) if member else (False, f"`u` is not in the algebra of the {self.kind} group")


def _between(x: Tensor, y: Tensor) -> Tensor:
    """``x^-1 y``, solved in float64 since homographies in pixels are badly conditioned."""
    return (torch.linalg.inv_ex(x.double()).inverse @ y.double()).to(x.dtype)


def _close(a: Tensor, b: Tensor, atol: float = 1e-5, rtol: float = 1e-5) -> bool:
    return torch.allclose(a, b, atol=atol, rtol=rtol)
