"""Biased competition: the nearest clips vie for the activation that spreads from the query."""

import torch
from torch import Tensor

_NEIGHBOURS = 10
_SPREAD = 0.97  # share of its activation that a clip passes on
_WINNING = 0.4  # share of the leaders' activation that a winner holds
_ONE_SIDED = 0.01  # weight of an edge that only one of its ends returns
_REACH = 4.0  # in squared distance: twice as far as a clip's own neighbours


def compete(direct: Tensor, among: Tensor) -> tuple[Tensor, Tensor]:
    """Revised dissimilarities and winners, both (Q, M), of each query's M nearest clips.

    The query and its L nearest clips form a graph whose edges join mutual neighbours. Activation enters at the
    query and settles as x = (D - aW)^-1 e. It fills the query's own kind and thins where few edges lead on,
    so a look-alike that has closer kin of its own loses. Nothing wins for a query that is far from even its
    nearest clips, by their own standard.

    Args:
        direct: (Q, M) squared dissimilarities from the query, ascending.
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
    edges = torch.zeros_like(graph).scatter(
        2, nearest.indices, (-ranks / _NEIGHBOURS).exp().expand_as(nearest.values)
    )
    edges = torch.lerp(edges.minimum(edges.mT), edges.maximum(edges.mT), _ONE_SIDED)
    system = torch.diag_embed(edges.sum(2)) - _SPREAD * edges
    source = torch.zeros_like(graph[..., 0])
    source[:, 0] = 1
    activation = torch.linalg.solve(system, source)[:, 1:]
    level = (edges[:, 0, 1:] * activation).sum(1, keepdim=True) / edges[:, 0].sum(1, keepdim=True)
    activation = torch.cat([activation, activation.gather(1, among[..., size:].argmin(1))], 1)
    support = (activation / (_WINNING * level)).clamp(max=1)
    belongs = (near[:, :leaders] <= _REACH * nearest.values[:, 1 : leaders + 1, leaders - 1]).any(
        1, keepdim=True
    )
    pull = edges[:, :1, 1:] / edges[:, :1].sum(2, keepdim=True)
    through_leaders = (pull @ among)[:, 0]
    return (direct * (direct + through_leaders) / 2).sqrt() * (2 - support), (support >= 1) & belongs
