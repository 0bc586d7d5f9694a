"""Algorithm 1 of Sethi et al.: cut the collection into candidates, compare, gate, and let the nearest compete."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd
import torch
from torch import Tensor

from gmm_torch.clips import Clips
from gmm_torch.energy.competition import compete
from gmm_torch.energy.index import Index
from gmm_torch.energy.method import SearchSettings, describe, join
from gmm_torch.energy.ruler import Descriptors, Ruler, take
from gmm_torch.energy.spans import CLIP, FIRST, LAST, TRACK, durations, merge, rung, whole_spans, windows
from gmm_torch.errors import InputError

_LONG = 3  # a clip this many times as long as the query is looked into
_PAIRS = 1 << 22  # distances held at once


@dataclass(frozen=True)
class Matches:
    """M matches, grouped by query and best first. Each tensor has one entry a match.

    Attributes:
        query, clip: row numbers in ``queries`` and ``clips``.
        track: the matching track's number in its clip when the query is one track, or else -1.
        score: a similarity from 0 to 1, which is 1 for a copy of the query.
        accepted: whether the match is taken to be the same kind of event.
        first, last: the instants of the clip that the match spans, both included.
    """

    queries: Clips
    clips: Clips
    query: Tensor
    clip: Tensor
    track: Tensor
    first: Tensor
    last: Tensor
    score: Tensor
    accepted: Tensor

    def table(self) -> pd.DataFrame:
        """The rows of ``matches.csv``, in the user's own names and frame numbers."""
        query, clip, track = (each.tolist() for each in (self.query, self.clip, self.track))
        table = pd.DataFrame(
            {"query": [self.queries.names[q] for q in query], "clip": [self.clips.names[c] for c in clip]}
        )
        table["rank"] = table.groupby(pd.Series(query)).cumcount() + 1
        table["score"], table["accepted"] = self.score.cpu().numpy(), self.accepted.cpu().numpy()
        origin, step = (
            pd.Series([each[c] for c in clip]) for each in (self.clips.first_frames, self.clips.frame_steps)
        )
        for name, instants in (("start", self.first), ("end", self.last)):
            frames = origin + step * instants.cpu().numpy()
            table[name] = frames.astype("int64") if (frames % 1 == 0).all() else frames
        if max(track, default=-1) >= 0:
            table["track"] = [
                self.clips.track_ids[c][t] if t >= 0 else None for c, t in zip(clip, track, strict=True)
            ]
        return table

    def __repr__(self) -> str:
        return repr(self.table())


class _Ranked(NamedTuple):
    query: Tensor
    spans: Tensor
    score: Tensor
    accepted: Tensor


@torch.no_grad()
def search(
    queries: Clips, clips: Clips | Index, top: int = 100, exclude: Tensor | None = None, **settings: Any
) -> Matches:
    """Rank the ``top`` best matches of each query, and accept or reject each.

    A query of one track is sought among all tracks, and a group among whole clips. Clips much longer than the
    query are searched through, and may match more than once.

    Args:
        exclude: (Q, N) true where a query must not be answered with a clip.
        settings: see :class:`SearchSettings`. For an index, they replace its own.
    """
    index = clips.with_settings(**settings) if isinstance(clips, Index) else Index(clips, **settings)
    if not isinstance(top, int) or top < 1:
        raise InputError(f"top must be a whole number of at least 1, not {top!r}.")
    if not len(queries) or not queries.present.any(1).all():
        raise InputError("Give at least one query, and a seen position in each.")
    if exclude is not None and exclude.shape != (len(queries), len(index)):
        raise InputError(f"exclude must have shape {len(queries), len(index)}, not {tuple(exclude.shape)}.")
    # Descriptors are relative, so cast only once far-off origins have been taken away.
    origin = queries.positions.where(queries.mask[..., None], -torch.inf).amax((1, 2), keepdim=True)
    cast = (
        queries
        if queries.dtype == index.clips.dtype
        else queries.replace(positions=queries.positions - origin)
    )
    cast = cast.to(index.clips.positions)
    alone = cast.present.sum(1) == 1
    found = [
        ranked
        for single in alone.unique().tolist()
        for ranked in _search_kind(cast, (alone == single).nonzero()[:, 0], single, index, top, exclude)
    ]
    query, spans, score, accepted = (torch.cat(each) for each in zip(*found, strict=True))
    order = query.argsort(stable=True)
    return Matches(queries, index.clips, query[order], *spans[order].unbind(1), score[order], accepted[order])


def _search_kind(
    queries: Clips, rows: Tensor, single: bool, index: Index, top: int, exclude: Tensor | None
) -> Iterator[_Ranked]:
    """Answer the queries in ``rows``, which are all single tracks or all groups."""
    settings, clips, queries = index.method.settings, index.clips, queries[rows]
    pathways = index.method.pathways(single, queries.features is not None and clips.features is not None)
    query_spans = whole_spans(queries, single)
    asked = describe(pathways, queries, query_spans)
    whole, described = index.described(single, pathways)
    ratio = {None: _LONG, True: 1, False: torch.inf}[settings.within]
    longest = int(durations(whole).max())
    steps = [rung(d) if longest > ratio * max(d, 1) else -1 for d in durations(query_spans).tolist()]
    for step in sorted(set(steps)):
        spans, held, count = whole, described, len(whole)
        group = rows.new_tensor([n for n, each in enumerate(steps) if each == step])
        if step >= 0 and len(inside := windows(whole[durations(whole) > ratio * 2 ** (step / 3)], step)):
            spans, held = torch.cat([whole, inside]), join([held, describe(pathways, clips, inside)])
            count += len(inside) // 40
        ruler = Ruler(pathways, held, settings.fusion, settings.motion_weight)
        size = max(settings.pool, top)
        together = 1 if spans is not whole or len(spans) ** 2 > _PAIRS else len(group)
        for block in group.split(max(1, _PAIRS // len(spans))):
            distances = ruler(take(asked, block), held)
            if exclude is not None:
                distances.masked_fill_(exclude.to(rows.device)[rows[block]][:, spans[:, CLIP]], torch.inf)
            limits = ruler.limits(take(asked, block), count, settings.significance)
            for part in torch.arange(len(block), device=rows.device).split(together):
                mine, near, candidates, direct = take(asked, block[part]), spans, held, distances[part]
                if spans is not whole:
                    near, candidates, direct = _locate(ruler, mine, clips, whole, spans, direct[0], size)
                ranked = _rank(ruler, mine, candidates, direct, take(limits, part), settings, top)
                yield ranked._replace(query=rows[block[part]][ranked.query], spans=near[ranked.spans])


def _locate(
    ruler: Ruler, query: Descriptors, clips: Clips, whole: Tensor, spans: Tensor, distances: Tensor, most: int
) -> tuple[Tensor, Descriptors, Tensor]:
    """One query's best separate spans, their ends refined by pattern search; their descriptors and distances."""
    kept = merge(spans, distances, most)
    spans, distances = spans[kept], distances[kept]
    movable = ((kept >= len(whole)) & distances.isfinite()).nonzero()[:, 0]
    if len(movable):
        best = spans[movable]
        key = whole[:, CLIP] * (clips.mask.shape[1] + 1) + whole[:, TRACK]
        bounds = whole[torch.searchsorted(key, best[:, CLIP] * (clips.mask.shape[1] + 1) + best[:, TRACK])]
        moves = torch.cartesian_prod(*[spans.new_tensor([0, -1, 1])] * 2)
        for share in (12, 24, 48, 96):
            trials = best[:, None].repeat(1, len(moves), 1)
            ends = trials[..., FIRST:] + moves * (durations(best) // share).clamp(min=1)[:, None, None]
            trials[..., FIRST:] = (
                ends.clamp(bounds[:, None, None, FIRST], bounds[:, None, None, LAST]).sort().values
            )
            found = (
                ruler(query, describe(ruler.pathways, clips, trials.flatten(0, 1))).view(len(best), -1).min(1)
            )
            best = trials[torch.arange(len(best), device=best.device), found.indices]
        spans[movable], distances[movable] = best, found.values
        kept = merge(spans, distances, most)
        spans, distances = spans[kept], distances[kept]
    return spans, describe(ruler.pathways, clips, spans), distances[None]


def _rank(
    ruler: Ruler,
    queries: Descriptors,
    candidates: Descriptors,
    distances: Tensor,
    limits: dict[str, Tensor],
    settings: SearchSettings,
    top: int,
) -> _Ranked:
    """The best candidates of each query, given (Q, N) fused distances, of which excluded ones are infinite."""
    sizes = distances.isfinite().sum(1).clamp(max=max(settings.pool, top))
    direct, nearest = distances.topk(max(int(sizes.max()), 1), largest=False)
    used, slots = nearest.unique(return_inverse=True)
    candidates = take(candidates, used)
    if settings.fusion == "product":
        parts = ruler.parts(queries, candidates)
        accepted = torch.stack([parts[name].gather(1, slots) < limits[name][:, None] for name in parts]).all(
            0
        )
        score = 1 / (1 + direct)
        order = (score + accepted).argsort(dim=1, descending=True, stable=True)
        score = score * accepted
    else:
        score, accepted = _contest(ruler, queries, candidates, direct, slots, sizes, settings.pool)
        accepted &= direct < limits["both"][:, None]
        order = score.argsort(dim=1, descending=True, stable=True)
    query, place = (order[:, :top] < sizes[:, None]).nonzero().T
    at = query, order[query, place]
    return _Ranked(query, nearest[at], score[at], accepted[at])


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
        for rows in (sizes == size).nonzero()[:, 0].split(max(1, _PAIRS // 8 // (size * min(size, pool)))):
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
