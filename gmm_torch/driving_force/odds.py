"""From likelihoods under drawn fields to calibrated odds for each track (Li, section 4.4)."""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad

from gmm_torch.data.normalise import masked_mean
from gmm_torch.driving_force.motion import Motion
from gmm_torch.errors import InputError


def weigh(likelihoods: Tensor, motion: Motion, share: float) -> tuple[Tensor, Tensor]:
    """Let the drawn fields vote, each by how well it explains the whole clip.

    Args:
        likelihoods: (N, P, M, 2) log likelihood of each track under each field, taking part and not.
        share: the prior chance that a track takes part.

    Returns:
        (N, P, 3) the voted log odds and the two voted log likelihoods, and (N, M) each field's log fit.
    """
    ours, theirs = likelihoods.unbind(-1)
    either = torch.logaddexp(ours + math.log(share), theirs + math.log1p(-share))
    fits = (either * motion.coverage[..., None]).sum(1) - math.log(likelihoods.shape[2])
    ours, theirs = (likelihoods * fits.softmax(-1)[:, None, :, None]).sum(2).unbind(-1)
    return torch.stack([ours - theirs + math.log(share / (1 - share)), ours, theirs], -1), fits


def features(scores: Tensor, coverage: Tensor) -> Tensor:
    """(N, P, 3) what calibration weighs: a track's score, the mean score of its clip, and one."""
    usual = masked_mean(scores[..., None], coverage, 1).expand_as(scores)
    return torch.stack([scores, usual, torch.ones_like(scores)], -1)


def fit_logistic(inputs: Tensor, flags: Tensor, iterations: int = 25) -> Tensor:
    """(F,) weights of a logistic regression of known (N, P) flags on (N, P, F) inputs, with a unit prior."""
    x, y = inputs[flags >= 0].double(), flags[flags >= 0].double()
    weights = torch.zeros_like(x[0])
    for _ in range(iterations):
        chances = (x @ weights).sigmoid()
        curvature = (x.T * chances * (1 - chances)) @ x + torch.ones_like(weights).diag()
        weights = weights + torch.linalg.solve(curvature, x.T @ (y - chances) - weights)
    return weights.to(inputs)


def with_count(odds: Tensor, mask: Tensor, count: int) -> Tensor:
    """Shift each clip's (N, P) log odds so that ``count`` tracks have odds above even.

    A track counts by the share of its clip that it spans, so that the pieces of a broken one count once.
    """
    if count < 0:
        raise InputError(f"count must be at least 0, not {count}.")
    spans = (mask.cummax(-1).values & mask.flip(-1).cummax(-1).values.flip(-1)).sum(-1).to(odds)
    whole = spans.amax(1, keepdim=True).clamp(min=1)
    crowded = mask.any(-1).sum(1, keepdim=True) > mask.sum(1).amax(-1, keepdim=True)
    sizes = (spans / whole).where(crowded, (spans > 0).to(odds))
    ranked, order = odds.masked_fill(spans == 0, -math.inf).sort(1, descending=True)
    sizes = sizes.gather(1, order)
    taken = ((sizes.cumsum(1) - sizes / 2 < count) & (sizes > 0)).sum(1, keepdim=True)
    last = pad(ranked, (1, 0), value=math.inf).gather(1, taken)
    following = pad(ranked, (0, 1), value=-math.inf).gather(1, taken)
    slack = ((last - following) / 2).clamp(max=3)  # a clip that already has the count moves no further
    return odds - torch.zeros_like(last).maximum(following + slack).minimum(last - slack)
