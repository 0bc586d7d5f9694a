"""From distances to scores and verdicts: Tukey's gate, then the printed product or the competition."""

from typing import NamedTuple

import torch
from torch import Tensor

from gmm_torch.energy.competition import compete
from gmm_torch.energy.ruler import Descriptors, Ruler, take

PAIRS = 1 << 22  # distances held at once


class Ranked(NamedTuple):
    """One entry a match, grouped by query and best first."""

    query: Tensor
    spans: Tensor
    score: Tensor
    accepted: Tensor


def rank(
    ruler: Ruler,
    queries: Descriptors,
    candidates: Descriptors,
    distances: Tensor,
    limits: dict[str, Tensor],
    pool: int,
    top: int,
) -> Ranked:
    """The best candidates of each query, given (Q, N) fused distances; excluded ones are infinite."""
    sizes = distances.isfinite().sum(1).clamp(max=max(pool, top))
    direct, nearest = distances.topk(max(int(sizes.max()), 1), largest=False)
    used, slots = nearest.unique(return_inverse=True)
    candidates = take(candidates, used)
    if ruler.fusion == "product":
        parts = ruler.parts(queries, candidates)
        accepted = torch.stack([parts[name].gather(1, slots) < limits[name][:, None] for name in parts]).all(
            0
        )
        score = 1 / (1 + direct)
        order = (score + accepted).argsort(dim=1, descending=True, stable=True)
        score = score * accepted
    else:
        score, accepted = _contest(ruler, queries, candidates, direct, slots, sizes, pool)
        accepted &= direct < limits["both"][:, None]
        order = score.argsort(dim=1, descending=True, stable=True)
    query, place = (order[:, :top] < sizes[:, None]).nonzero().T
    at = query, order[query, place]
    return Ranked(query, nearest[at], score[at], accepted[at])


def _contest(
    ruler: Ruler,
    queries: Descriptors,
    candidates: Descriptors,
    direct: Tensor,
    slots: Tensor,
    sizes: Tensor,
    pool: int,
) -> tuple[Tensor, Tensor]:
    """Scores and winners among each query's first ``sizes`` candidates, which are at ``slots``.

    A squared distance is divided by what it would be if the two clips departed from the collection's centre
    in unrelated ways. So two odd clips that agree count for more than two ordinary ones.
    """
    own, theirs = (ruler.oddness(ruler(each, ruler.sample)) for each in (queries, candidates))
    rivals, rival_slots = slots[:, :pool].unique(return_inverse=True)
    among = ruler(take(candidates, rivals), candidates) / (theirs[rivals, None] + theirs)
    direct = direct / (own[:, None] + theirs[slots])
    score, winners = torch.full_like(direct, -1), torch.zeros_like(direct, dtype=torch.bool)
    for size in sizes[sizes > 0].unique().tolist():
        for rows in (sizes == size).nonzero()[:, 0].split(max(1, PAIRS // 8 // (size * min(size, pool)))):
            order = direct[rows, : min(size, pool)].argsort(dim=1, stable=True)
            everyone = torch.cat(
                [order, torch.arange(order.shape[1], size, device=order.device).expand(len(rows), -1)], 1
            )
            at = rows[:, None], everyone
            revised, winners[at] = compete(
                direct[at], among[rival_slots[rows[:, None], order][..., None], slots[at][:, None]]
            )
            score[at] = (-revised).exp()
    return score, winners
