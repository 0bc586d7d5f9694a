"""Algorithm 1 of Sethi et al.: cut the collection into candidates, compare them, and rank the nearest."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from gmm_torch.clips import Clips
from gmm_torch.energy.index import Index
from gmm_torch.energy.matches import Matches
from gmm_torch.energy.method import describe
from gmm_torch.energy.ranking import PAIRS, Ranked, rank
from gmm_torch.energy.recordings import Windows, recordings
from gmm_torch.energy.ruler import Ruler, take
from gmm_torch.energy.spans import CLIP, durations, rung, whole_spans
from gmm_torch.errors import InputError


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
    columns = query, *spans.unbind(1), score, accepted
    return Matches(queries, index.clips, *(each[order] for each in columns))


def _search_kind(
    queries: Clips, rows: Tensor, single: bool, index: Index, top: int, exclude: Tensor | None
) -> Iterator[Ranked]:
    """Answer the queries in ``rows``, which are all single tracks or all groups."""
    settings, clips, queries = index.method.settings, index.clips, queries[rows]
    pathways = index.method.pathways(single, queries.features is not None and clips.features is not None)
    query_spans = whole_spans(queries, single)
    asked = describe(pathways, queries, query_spans)
    whole, held = index.described(single, pathways)
    rungs = [rung(duration) for duration in durations(query_spans).tolist()]
    long = {step: recordings(clips, whole, step, settings.within) for step in set(rungs)}
    rungs = [step if long[step].any() else -1 for step in rungs]
    for step in sorted(set(rungs)):
        inside = None if step < 0 else Windows(clips, whole, long[step], step, pathways)
        spans, count = (whole, len(whole)) if inside is None else (inside.spans, inside.independent)
        ruler = Ruler(
            pathways, held if inside is None else inside.sample(), settings.fusion, settings.motion_weight
        )
        group = rows.new_tensor([n for n, each in enumerate(rungs) if each == step])
        for block in group.split(max(1, PAIRS // len(spans))):
            mine = take(asked, block)
            distances, limits = ruler(mine, held), ruler.limits(mine, count, settings.significance)
            if inside is not None:
                distances = torch.cat([distances, *inside.distances(ruler, mine)], 1)
            if exclude is not None:
                distances.masked_fill_(exclude.to(rows.device)[rows[block]][:, spans[:, CLIP]], torch.inf)
            # In a small collection the queries' rivals overlap, and are compared with each other once.
            together = len(block) if inside is None and len(spans) ** 2 <= PAIRS else 1
            for part in torch.arange(len(block), device=rows.device).split(together):
                query, near, candidates, direct = take(mine, part), spans, held, distances[part]
                if inside is not None:
                    near, candidates, direct = inside.locate(ruler, query, direct[0], max(settings.pool, top))
                found = rank(ruler, query, candidates, direct, take(limits, part), settings.pool, top)
                yield found._replace(query=rows[block[part]][found.query], spans=near[found.spans])
