"""Which words occur where, as points on a sphere, with their density and sampler (Li, equations 6.2 to 6.7).

A cell is a word in one of 3 x 3 regions, numbered ``9 word + 3 row + column``, with columns along x.
"""

from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import normalize

from gmm_torch.geometry import spherical
from gmm_torch.geometry.normal import SphereNormal, fit_scale

SIDE = 3
REGIONS = SIDE**2


def enclosing_square(paths: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
    """The (N, 2) low corner and (N,) side of the least square around (N, P) present (N, P, T, 2) paths."""
    absent = ~present[..., None, None]
    low = paths.masked_fill(absent, torch.inf).amin((1, 2)).nan_to_num(posinf=0)
    high = paths.masked_fill(absent, -torch.inf).amax((1, 2)).nan_to_num(neginf=0)
    side = (high - low).amax(-1)
    side = side.where(side > 0, 1)
    return (low + high - side[:, None]) / 2, side


def count_cells(paths: Tensor, present: Tensor, words: Tensor, size: int) -> Tensor:
    """(N, 9 size) counts F of (N, P) words, by the region of the enclosing square that each starts in."""
    corner, side = enclosing_square(paths, present)
    within = (paths[:, :, 0] - corner[:, None]) / side[:, None, None]
    column, row = (SIDE * within).long().clamp(0, SIDE - 1).unbind(-1)
    cells = REGIONS * words + SIDE * row + column
    return paths.new_zeros(len(paths), REGIONS * size).scatter_add(1, cells, present.to(paths))


def on_sphere(counts: Tensor) -> Tensor:
    """(..., D) the co-occurrence function ``f = sqrt(F / sum F)``; the even one where nothing is counted."""
    counts = counts + torch.finfo(counts.dtype).eps ** 2  # the root's slope is infinite at zero
    return (counts / counts.sum(-1, keepdim=True)).sqrt()


def whole_counts(functions: Tensor, total: int) -> Tensor:
    """(..., D) integers that sum to ``total`` and lie nearest to ``total f^2``, by largest remainder."""
    shares = total * normalize(functions.square(), p=1, dim=-1)
    counts = shares.floor()
    order = (shares - counts).topk(min(total, shares.shape[-1])).indices
    raised = torch.arange(order.shape[-1], device=order.device) < total - counts.sum(-1, keepdim=True)
    return counts.long().scatter_add(-1, order, raised.long())


def scatter_cells(counts: Tensor, total: int) -> tuple[Tensor, Tensor]:
    """The (..., total) words of (..., D) whole counts, and uniform (..., total, 2) starts in their regions.

    Starts are in the unit square; multiply by a side and add a corner to reach the ground (section 6.2.2).
    """
    ranks = torch.arange(total, device=counts.device).expand(*counts.shape[:-1], -1).contiguous()
    cells = torch.searchsorted(counts.cumsum(-1), ranks, right=True)
    regions = torch.stack([cells % SIDE, cells % REGIONS // SIDE], -1)
    return cells // REGIONS, (regions + torch.rand(regions.shape, device=counts.device)) / SIDE


class Cooccurrence(NamedTuple):
    """For each of C classes, the (C, D) mean function (6.4) and the (C,) RMS distance from it (6.6)."""

    centre: Tensor
    spread: Tensor

    @classmethod
    def fit(cls, functions: Tensor, weights: Tensor) -> Self:
        """Learn from (N, D) functions, with the (C, N) weight of each in each class."""
        from gmm_torch.geometry import Sphere, karcher_mean

        weights = normalize(weights.to(functions), p=1, dim=-1)
        centre = karcher_mean(Sphere(), functions, weights)
        angles = (centre @ functions.T).clamp(-1, 1).acos()
        return cls(centre, (weights * angles.square()).sum(-1).sqrt())

    def log_prob(self, functions: Tensor) -> Tensor:
        """(..., C) equation 6.2 at (..., D) functions, with the scale that gives each class its spread."""
        scale = fit_scale(self.centre.shape[-1] - 1, self.spread.square())
        return SphereNormal(self.centre, scale).log_prob(functions[..., None, :])

    @torch.no_grad()
    def sample(self, classes: Tensor, total: int) -> Tensor:
        """(..., D) whole counts that sum to ``total``, for each of the (...) classes (6.7).

        The step from the centre keeps to cells that the class has used, and what falls below zero is cut
        off. Rejecting such draws, as printed, would reject nearly all.
        """
        centre = self.centre[classes]
        direction = torch.randn_like(centre) * (centre > 1e-5)
        direction = normalize(spherical.project(centre, direction), dim=-1, eps=1e-3)
        radius = (self.spread[classes] * torch.randn_like(centre[..., 0])).clamp(-1.5, 1.5)[..., None]
        return whole_counts((radius.cos() * centre + radius.sin() * direction).clamp(min=0), total)
