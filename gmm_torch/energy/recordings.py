"""Looking inside long clips: scan windows, merge overlapping hits, and refine their ends."""

from collections.abc import Iterator

import torch
from torch import Tensor

from gmm_torch.clips import Clips
from gmm_torch.data.normalise import masked_mean
from gmm_torch.energy.method import describe
from gmm_torch.energy.pathways import Pathway
from gmm_torch.energy.ruler import Descriptors, Ruler
from gmm_torch.energy.shapes import Path
from gmm_torch.energy.spans import CLIP, FIRST, LAST, TRACK, cut, duration_of, durations, merge, windows

_AT_ONCE = 2048
_SAMPLE = 512
_HANDICAP = 2.0  # a window is the best of many tries, so it must be this much nearer to displace its clip
_LONG, _VERY_LONG = 3, 6  # in durations of the query
_IDLE = 0.15  # share of a track's mean pace below which a window shows only jitter


def recordings(clips: Clips, whole: Tensor, step: int, within: bool | None) -> Tensor:
    """Which spans to look inside, for queries on rung ``step``.

    Left open, it is the long ones if they make up most of the collection's time. Among short clips a long one
    is more likely a single event with a wait in it, so it must also keep moving for long.
    """
    ratios = durations(whole) / duration_of(step)
    if within is not None:
        return (ratios > 1) & within
    if 2 * ratios[ratios > _LONG].sum() > ratios.sum():
        return ratios > _LONG
    long, lag = ratios > _VERY_LONG, max(1, round(duration_of(step) / 4))
    doubtful = long.nonzero()[:, 0]
    for rows, part in cut(clips, whole[doubtful]) if len(doubtful) else ():
        seen = part.mask[..., lag:] & part.mask[..., :-lag]
        pace = ((part.positions[:, :, lag:] - part.positions[:, :, :-lag]).norm(dim=-1) * seen).sum(1)
        long[doubtful[rows]] = pace.sum(1).square() >= _VERY_LONG * duration_of(step) * pace.square().sum(1)
    return long


class Windows:
    """The ``whole`` spans, followed by windows in the ``long`` ones for queries on rung ``step``.

    Windows are described as they are needed and are not kept.
    """

    def __init__(
        self, clips: Clips, whole: Tensor, long: Tensor, step: int, pathways: dict[str, Pathway]
    ) -> None:
        self.clips, self.whole, self.pathways = clips, whole, pathways
        inside = windows(whole[long], step)
        form = pathways.get("form")
        if isinstance(form, Path) and not form.size:  # at any size, jitter at a standstill draws every shape
            inside = inside[self._is_moving(inside)]
        self.spans = torch.cat([whole, inside])
        self.independent = int((~long).sum() + durations(whole[long]).sum() / duration_of(step))

    def _parents(self, spans: Tensor) -> Tensor:
        keys, wanted = (
            s[:, CLIP] * (self.clips.mask.shape[1] + 1) + s[:, TRACK] for s in (self.whole, spans)
        )
        return torch.searchsorted(keys, wanted)

    def _is_moving(self, spans: Tensor) -> Tensor:
        """Whether each window's track, seen at five instants, keeps up a fair share of its usual pace."""
        instants = (
            spans[:, FIRST, None] + durations(spans)[:, None] * torch.arange(5, device=spans.device) // 4
        )
        at = spans[:, CLIP, None], spans[:, TRACK, None], instants
        seen = self.clips.mask[at][:, 1:] & self.clips.mask[at][:, :-1]
        pace = masked_mean(self.clips.positions[at].diff(dim=1).norm(dim=-1, keepdim=True), seen, 1)[:, 0]
        pace, parents = pace / durations(spans), self._parents(spans)
        usual = pace.new_zeros(len(self.whole)).scatter_reduce(0, parents, pace, "mean", include_self=False)
        return (pace >= _IDLE * usual[parents]) | ~seen.any(1)

    def describe(self, spans: Tensor) -> Descriptors:
        return describe(self.pathways, self.clips, spans)

    def sample(self) -> Descriptors:
        """Descriptors that stand for the collection: a short clip counts once, a long one by its length."""
        count, tried = len(self.whole), len(self.spans) - len(self.whole)
        each = (self.independent - count + 1) / max(tried, 1)
        weights = torch.full((len(self.spans),), each, dtype=torch.float64, device=self.clips.device)
        weights[:count] = 1
        marks = (torch.arange(_SAMPLE, device=weights.device) + 0.5) * weights.sum() / _SAMPLE
        return self.describe(self.spans[torch.searchsorted(weights.cumsum(0), marks)])

    def distances(self, ruler: Ruler, queries: Descriptors) -> Iterator[Tensor]:
        """(Q, W) distances to one batch of windows after another."""
        for first in range(len(self.whole), len(self.spans), _AT_ONCE):
            yield ruler(queries, self.describe(self.spans[first : first + _AT_ONCE]))

    def locate(
        self, ruler: Ruler, query: Descriptors, distances: Tensor, most: int
    ) -> tuple[Tensor, Descriptors, Tensor]:
        """One query's ``most`` best separate spans, their descriptors and (1, most) distances."""
        is_window = torch.arange(len(self.spans), device=distances.device) >= len(self.whole)
        handicap = torch.where(is_window, _HANDICAP, 1)
        kept = merge(self.spans, distances * handicap, most)
        spans, distances, handicap = self.spans[kept], distances[kept], handicap[kept]
        movable = is_window[kept] & distances.isfinite()
        if movable.any():
            spans[movable], distances[movable] = self._refine(ruler, query, spans[movable])
            kept = merge(spans, distances * handicap, most)
            spans, distances = spans[kept], distances[kept]
        return spans, self.describe(spans), distances[None]

    def _refine(self, ruler: Ruler, query: Descriptors, spans: Tensor) -> tuple[Tensor, Tensor]:
        """Move both ends of each span by pattern search, in halving steps."""
        bounds = self.whole[self._parents(spans), None, None]
        moves = torch.cartesian_prod(*[spans.new_tensor([0, -1, 1])] * 2)
        for share in (12, 24, 48, 96):
            trials = spans[:, None].repeat(1, len(moves), 1)
            ends = trials[..., FIRST:] + moves * (durations(spans) // share).clamp(min=1)[:, None, None]
            trials[..., FIRST:] = ends.clamp(bounds[..., FIRST], bounds[..., LAST]).sort().values
            found = ruler(query, self.describe(trials.flatten(0, 1))).view(len(spans), -1).min(1)
            spans = trials[torch.arange(len(spans), device=spans.device), found.indices]
        return spans, found.values
