"""Manifolds, means and densities, batched over leading axes, for any device and floating type.

Names load on first use: only the manifold classes need geoopt, which is slow to import.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

_HOMES = {
    "transform_points": "plane",
    "expm": "exponential",
    "logm": "logarithm",
    "logm_ex": "logarithm",
    "symmetric_to_vector": "symmetric",
    "vector_to_symmetric": "symmetric",
    "SphereNormal": "normal",
    "karcher_mean": "karcher",
    "Sphere": "manifolds",
    "MatrixGroup": "manifolds",
    "geoopt": "manifolds",
}
__all__ = [
    "MatrixGroup",
    "Sphere",
    "SphereNormal",
    "expm",
    "geoopt",
    "karcher_mean",
    "logm",
    "logm_ex",
    "symmetric_to_vector",
    "transform_points",
    "vector_to_symmetric",
]

if TYPE_CHECKING:
    from gmm_torch.geometry.exponential import expm
    from gmm_torch.geometry.karcher import karcher_mean
    from gmm_torch.geometry.logarithm import logm, logm_ex
    from gmm_torch.geometry.manifolds import MatrixGroup, Sphere, geoopt
    from gmm_torch.geometry.normal import SphereNormal
    from gmm_torch.geometry.plane import transform_points
    from gmm_torch.geometry.symmetric import symmetric_to_vector, vector_to_symmetric
else:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
