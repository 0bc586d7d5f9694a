"""Group motion on manifolds: recognise, segment, align and search tracks of many objects.

Names load on first use, so that nobody waits for a library that their job does not need.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "Clips": "clips",
    "InputError": "errors",
    "read": "data",
    "simulate": "data",
    "DTIM": "dtim",
    "DrivingForce": "driving_force",
    "Generative": "generative",
    "NACC": "generative",
    "align": "alignment",
    "search": "energy",
    "fit": "training",
    "evaluate": "training",
    "load": "storage",
    "save": "storage",
}
_PACKAGES = {*_HOMES.values(), "geometry", "kernels", "report", "video"}


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*_HOMES, *_PACKAGES])
