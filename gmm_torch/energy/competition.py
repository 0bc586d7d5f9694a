"""Biased competition: the nearest clips vie for the activation that spreads from the query."""

import torch
from torch import Tensor

_NEIGHBOURS = 10
_SPREAD = 0.985  # share of its activation that a clip passes on
_WINNING = 0.4  # share of the leaders' activation that a winner holds
_ONE_SIDED = 0.01  # weight of an edge that only one of its ends returns
_BORROWED = 0.7  # weight of the leaders' distances against the query's own
_FADING = 4.0  # the strangeness at which an edge has fallen to 1 / e
_GAP = 4.0  # ratio of successive dissimilarities that ends the query's kind
_COPY = 0.004  # differences smaller than this are not told apart, however dense the collection


def compete(direct: Tensor, among: Tensor) -> tuple[Tensor, Tensor]:
    """Revised dissimilarities and winners, both (Q, M), of each query's M nearest clips.

    The query and its L nearest clips form a graph whose edges W join mutual neighbours. Activation e enters
    at the query's neighbours and settles as x = (D - aW)^-1 e. It fills the query's own kind and thins where
    few edges lead on, so a look-alike that has closer kin of its own loses. Nothing wins for a query that
    none of its nearest clips would count as a neighbour.

    Args:
        direct: (Q, M) squared dissimilarities from the query, the first L ascending.
        among: (Q, L, M) those from the first L clips to all M. Clips beyond L follow their nearest of the L.
    """
    size = among.shape[1]
    leaders = min(_NEIGHBOURS, size)
    near = direct[:, :size]
    graph = torch.cat([near[:, None], among[..., :size]], 1)
    graph = torch.cat([torch.cat([near[:, :1], near], 1)[..., None], graph], 2)
    graph.diagonal(dim1=1, dim2=2).fill_(torch.inf)
    nearest = graph.topk(min(4 * _NEIGHBOURS, size), largest=False)
    ranks = torch.arange(nearest.indices.shape[-1], dtype=graph.dtype, device=graph.device)
    weights = (-ranks / _NEIGHBOURS).exp().expand_as(nearest.values)
    edges = torch.zeros_like(graph).scatter(2, nearest.indices, weights)
    # Each row's distances, in units of that to its own tenth neighbour.
    strangeness = graph / nearest.values[..., leaders - 1, None].clamp(min=_COPY)
    fading = (-strangeness.clamp(max=100) / _FADING).exp()
    source, edges = edges[:, 0] * fading[..., 0], edges * fading
    edges = torch.lerp(edges.minimum(edges.mT), edges.maximum(edges.mT), _ONE_SIDED)
    activation = torch.linalg.solve(torch.diag_embed(edges.sum(2)) - _SPREAD * edges, source)[:, 1:]
    pull = edges[:, :1, 1:] / edges[:, :1].sum(2, keepdim=True)
    level = (pull[:, 0] * activation).sum(1, keepdim=True)
    activation = torch.cat([activation, activation.gather(1, among[..., size:].argmin(1))], 1)
    support = (activation / (_WINNING * level)).clamp(max=1)
    belongs = (strangeness[:, 1 : leaders + 1, 0] <= 1).any(1, keepdim=True)
    revised = direct.lerp((pull @ among)[:, 0], _BORROWED).minimum(3 * direct)  # a copy stays first
    limit = _before_gap(near)
    # Activation thins out across a large kind, so where a gap sets the kind off, near copies win anyway.
    winners = (support >= 1) | (limit.isfinite() & (direct < _GAP * _COPY))
    return revised * (2 - support), winners & belongs & (direct < limit)


def _before_gap(near: Tensor) -> Tensor:
    """(Q, 1) a limit inside the first wide gap in ascending dissimilarities, or infinity.

    A kind with fewer members than a neighbourhood leaks into the next, but is set off from it by a gap.
    The gap that follows a lone copy of the query says nothing.
    """
    limits = _GAP * near.clamp(min=_GAP * _COPY)
    is_gap = near.roll(-1, 1) > limits
    is_gap[:, 0] &= near[:, 0] > _COPY
    return limits.where(is_gap, torch.inf).amin(1, keepdim=True)
