"""Which track of the source each point of the target is, once the clips are roughly aligned."""

import torch
from torch import Tensor

from gmm_torch.alignment.matched import FINEST, median, squared_errors
from gmm_torch.alignment.scenes import Scene

_REACH = 4.0  # median errors: where two points are half as alike as equal ones
_LEAST_LIKENESS = 0.25
_WINDOW = 4  # instants either side within which a match can outweigh the tracks' whole history


def match_points(scene: Scene, space: str, matrix: Tensor, when: Tensor) -> tuple[Tensor, Tensor]:
    """For one candidate a pair, (N, U, Q) the source track of each target point, or -1, and its margin.

    Two tracks are as alike as they are close, averaged over all their time and over the nearby instants. A
    match is the likest on both sides at that instant, so a broken track or an exchange of ids changes
    partner on the way. The margin is the log ratio of the distances to the nearest other point and to the
    match.
    """
    x, y, seen = scene.source(when)
    tx, ty, wanted = scene.target[:, :, 0].mT[..., None]
    both = seen * wanted
    squared = squared_errors(space, matrix, x, y, tx, ty).masked_fill(both == 0, torch.inf)
    squared = squared.where(squared.isfinite(), 1e9) + FINEST**2
    nearest, partner = squared.min(-1)
    mutual = (squared.amin(1).gather(-1, partner.mT).mT == nearest) & (nearest < 1e9)
    likeness = both / (1 + squared / (_REACH**2 * median(nearest[:, None], mutual[:, None])))

    index = torch.arange(when.shape[-1], device=when.device)
    window = ((index[:, None] - index).abs() <= _WINDOW).to(both) + 0.1
    likeness = (window @ likeness) / (window @ both + 1) * (both > 0)
    likest, partner = likeness.max(-1)
    kept = (likeness.amax(1).gather(-1, partner.mT).mT == likest) & (likest > _LEAST_LIKENESS)
    own = squared.gather(-1, partner[..., None])[..., 0]
    other = squared.scatter(-1, partner[..., None], 1.0).amin(-1)
    return partner.where(kept, -1).mT, ((other / own).log() / 2).where(kept, 0).mT


def partner_points(scene: Scene, partners: Tensor, tracks: int) -> Tensor:
    """(3, N, 1, U, tracks) the target's points, moved to the places of their (N, U, Q) source tracks."""
    places = partners.where(partners >= 0, tracks)[:, None].expand_as(scene.target)
    empty = scene.target.new_zeros(*scene.target.shape[:-1], tracks + 1)
    return empty.scatter(-1, places, scene.target)[..., :tracks].contiguous()
