"""Whether an alignment of tracks can be trusted, from its error set against three yardsticks."""

import torch
from torch import Tensor

from gmm_torch.alignment.matched import FINEST, MatchedCost, median, squared_errors

SURE = 0.85  # the confidence at which the search stops
_STEEPNESS = 4.0  # log odds for each unit of evidence
_SLIP = 0.15  # of the target's span
_LEAST_SLIP, _LEAST_BREADTH, _LEAST_RELIEF = 0.3, 1.0, 1.8  # log ratios to the error


def judge(cost: MatchedCost, matrix: Tensor, when: Tensor, margins: Tensor | None) -> tuple[Tensor, Tensor]:
    """For one candidate a pair, (N,) confidences from 0 to 1, and (N,) merits by which to rank candidates.

    Each yardstick is a log ratio to the median error. The least gives the confidence, the first the merit.

    * Motion: how far the matched tracks travel. Without ids this is averaged with the ``margins`` of
      :func:`match_points`. The fewer tracks are matched at an instant, the better chance can fit them, and
      the more is asked.
    * Slip: the error when the timing is moved and the transform fitted again. It is no larger if the
      motion leaves the timing open.
    * Breadth: the spread of the points across their main axis, which fixes an affine map or a homography. For
      a fundamental matrix it is the error of a homography, since a plane leaves that open.
    """
    x, y, seen = cost.scene.source(when)
    tx, ty, wanted = cost.partners
    weights = seen * wanted
    count = weights.sum((1, 2, 3)) + 1e-6
    error = _log_error(cost, matrix, when)
    sides = torch.stack([x, y]), torch.stack([tx, ty])

    motion = sum(_moments(side, weights, (-2,)).diagonal(0, 1, 2).sum(1).log() for side in sides) / 4 - error
    together = count / (weights.amax(3) > 0).sum((1, 2)).clamp(min=1)
    if margins is None:
        evidence = motion - 1 - 2 / together
    else:
        evidence = (motion + margins.sum((1, 2)) / count) / 2 - 1 - 7 / together
    merit = evidence.nan_to_num(-1e9, 1e9, -1e9)
    slip = _SLIP * (when.amax(-1, keepdim=True) - when.amin(-1, keepdim=True)).clamp(max=1)
    slipped = when + torch.cat([slip, -slip], 1)
    evidence = evidence.minimum(2 * (_log_error(cost, cost.fit(slipped), slipped) - error - _LEAST_SLIP))

    if cost.space == "fundamental":
        plane = MatchedCost(cost.scene, cost.partners, "homography")
        evidence = evidence.minimum(_log_error(plane, plane.fit(when), when) - error - _LEAST_RELIEF)
    elif cost.space in ("affine", "homography"):
        moments = torch.stack([_moments(side, weights, (-2, -1)) for side in sides]).double()
        least = (moments.det() / moments.diagonal(0, 2, 3).sum(-1)).amin(0)
        evidence = evidence.minimum(least.log().to(error) / 2 - error - _LEAST_BREADTH)
    return (_STEEPNESS * evidence).sigmoid().nan_to_num(0), merit


def _log_error(cost: MatchedCost, matrix: Tensor, when: Tensor) -> Tensor:
    """(N,) the logarithm of the least median error among the K candidates."""
    x, y, seen = cost.scene.source(when)
    squared = squared_errors(cost.space, matrix, x, y, *cost.partners[:2])
    return (median(squared, seen * cost.partners[2]).flatten(1).amin(1) + FINEST**2).log() / 2


def _moments(points: Tensor, weights: Tensor, axes: tuple[int, ...]) -> Tensor:
    """(N, 2, 2) second moments of (2, N, 1, U, P) points about their means along ``axes``."""
    mean = (points * weights).sum(axes, keepdim=True) / (weights.sum(axes, keepdim=True) + 1e-6)
    offsets, flat = (points - mean).flatten(2).transpose(0, 1), weights.flatten(1)[:, None]
    return (offsets * flat) @ offsets.mT / (flat.sum(-1, keepdim=True) + 1e-6)
