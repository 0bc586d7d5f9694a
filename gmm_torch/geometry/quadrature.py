"""Gauss-Legendre quadrature."""

from functools import cache

import numpy as np
import torch
from torch import Tensor


def gauss_legendre(count: int, like: Tensor) -> tuple[Tensor, Tensor]:
    """Nodes and weights for integrals over [0, 1], with the device and type of ``like``."""
    nodes, weights = torch.from_numpy(_rule(count)).to(like, non_blocking=True)
    return nodes, weights


@cache
def _rule(count: int) -> np.ndarray:
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return np.stack([nodes + 1, weights]) / 2
