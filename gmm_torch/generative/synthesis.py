"""The thesis's inference: synthesise patterns and views, and average their likelihoods (eq. 6.19 to 6.22)."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from gmm_torch.clips import Clips
from gmm_torch.data.augment import perturb
from gmm_torch.data.normalise import masked_mean, median_start, similarity
from gmm_torch.generative import cooccurrence
from gmm_torch.generative.lessons import Lessons, Reading
from gmm_torch.generative.settings import GenerativeSettings
from gmm_torch.generative.views import Views
from gmm_torch.generative.vocabulary import Vocabulary
from gmm_torch.geometry import transform_points
from gmm_torch.kernels import assign

_COPIES = 20
_WORDS = 32
_SHAPES = 600
_VIEWS_AT_ONCE = 1024


class Synthesiser(nn.Module):
    """Fitting draws the samples once, so a clip's answer depends on neither the batch nor the random state.

    Sample j is a view and, for every class, a pattern: all classes share the views.
    """

    shapes: Tensor
    words: Tensor
    centres: Tensor
    spreads: Tensor
    squares: Tensor
    sizes: Tensor
    patterns: Tensor
    maps: Tensor
    width: Tensor

    def __init__(self, settings: GenerativeSettings, learned: dict[str, Any], views: Views | None) -> None:
        super().__init__()
        self.settings, classes, tracks = settings, len(learned["classes"]), learned["tracks"]
        self.cameras = views and (views.sample if settings.view_source == "mixture" else views.pick)
        draws, shapes = max(1, settings.samples // classes), min(_SHAPES, learned["paths"])
        self.register_buffer("shapes", torch.zeros(shapes, settings.instants, 2))
        self.register_buffer("words", torch.zeros(shapes, dtype=torch.long))
        self.register_buffer("centres", torch.zeros(classes, cooccurrence.REGIONS * _WORDS))
        self.register_buffer("spreads", torch.zeros(classes))
        self.register_buffer("squares", torch.zeros(classes, 3))
        self.register_buffer("sizes", torch.zeros(classes, dtype=torch.long))
        self.register_buffer("patterns", torch.zeros(draws, classes, tracks, settings.instants, 2))
        self.register_buffer("maps", torch.eye(3).repeat(draws, 1, 1))
        self.register_buffer("width", torch.ones(()))

    @property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.shapes, self.words)

    @torch.no_grad()
    def prepare(self, lessons: Lessons) -> Callable[[], None]:
        groups = lessons.groups.replace(positions=lessons.groups.positions + lessons.offsets[:, None, None])
        self.shapes, self.words = Vocabulary.learn(
            groups.positions[groups.present], exemplars=_SHAPES, most=_WORDS
        )
        copies = max(1, min(_COPIES, 2000 // len(groups)))
        grown = Clips.cat([groups, *(perturb(groups, 0.03, 0.03) for _ in range(copies - 1))])
        member = nn.functional.one_hot(lessons.targets.repeat(copies)).T.float()
        paths, present = grown.positions, grown.present
        counts = cooccurrence.count_cells(paths, present, self.vocabulary.nearest(paths), _WORDS)
        self.centres, self.spreads = cooccurrence.Cooccurrence.fit(cooccurrence.on_sphere(counts), member)
        corner, side = cooccurrence.enclosing_square(paths, present)
        means = nn.functional.normalize(member, p=1) @ torch.cat(
            [corner, side[:, None], present.sum(1, True)], 1
        )
        self.squares, self.sizes = means[:, :3], means[:, 3].round().long()
        some = paths[present][torch.randperm(int(present.sum()), device=paths.device)[:500]].flatten(1)
        self.width.copy_(self.settings.width * torch.cdist(some, some).mean().clamp(min=1e-3))
        for target, size in enumerate(self.sizes.tolist()):
            self.patterns[:, target, :size] = self.sample(target, len(self.patterns)).positions
        if self.cameras:
            views = self.cameras(len(self.maps))  # each is aimed at the middle of the clip, wherever that is
            aim = transform_points(views, views.new_zeros(len(views), 1, 2))[:, 0]
            self.maps.copy_((similarity(aim, aim.new_ones(len(aim))) @ views).inverse())
        else:
            self.maps[1::2, :2] *= -1 if lessons.has_bystanders else 1
        return lambda: None

    def finish(self, lessons: Lessons) -> None:
        """Nothing follows the samples."""

    def sample(self, target: int, count: int) -> Clips:
        """Patterns of the class: a co-occurrence function, then an exemplar and a place for each count."""
        size, square = int(self.sizes[target]), self.squares[target]
        density = cooccurrence.Cooccurrence(self.centres, self.spreads)
        words, starts = cooccurrence.scatter_cells(
            density.sample(self.sizes.new_full((count,), target), size), size
        )
        return Clips(self.vocabulary.draw(words) + (square[:2] + square[2] * starts)[..., None, :])

    def forward(self, clips: Clips) -> Reading:
        origin = median_start(clips)
        paths = (clips.positions - origin[:, None, None]).to(self.width)
        found = [self._read(*clip) for clip in zip(paths, clips.mask, strict=True)]
        scores, shares, maps = map(torch.stack, zip(*found, strict=True))
        return Reading(scores, shares, maps.to(origin) @ similarity(origin, origin.new_ones(len(origin))), {})

    def _read(self, paths: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """One clip's class scores, the participants of its likeliest sample, and that sample's view."""
        changes = (mask[:, 1:] != mask[:, :-1]).any(0).nonzero()[:, 0].add(1).tolist()
        spans = [slice(*ends) for ends in zip([0, *changes], [*changes, mask.shape[1]], strict=True)]
        spans = [span for span in spans if mask[:, span.start].any()]
        parts = zip(self.patterns.split(_VIEWS_AT_ONCE), self.maps.split(_VIEWS_AT_ONCE), strict=True)
        costs = torch.cat([self._costs(*part, paths, mask, spans)[0] for part in parts])
        scores = (-costs / (2 * self.width**2)).logsumexp(0)
        best = costs.index_select(1, target := scores.argmax()[None]).argmin()[None]
        taken = self._costs(self.patterns[best], self.maps[best], paths, mask, spans)[1]
        used = paths.new_zeros(mask.shape)
        for span, matches in zip(spans, taken, strict=True):
            used[matches[0, target][matches[0, target] >= 0], span] = 1
        return scores, masked_mean(used[..., None], mask, 1)[:, 0], self.maps[best][0]

    def _costs(
        self, patterns: Tensor, maps: Tensor, paths: Tensor, mask: Tensor, spans: list[slice]
    ) -> tuple[Tensor, list[Tensor]]:
        """(S, C) summed squared distances of eq. 6.20, and for each span the (S, C, Q) track that each took.

        Tracks are matched afresh in each span with a constant set of them, and a pattern's track that finds
        none is charged the mean of the others (section 6.4.2).
        """
        exists = torch.arange(patterns.shape[2], device=mask.device) < self.sizes[:, None]
        total, taken = patterns.new_zeros(patterns.shape[:2]), []
        for span in spans:
            ours, seen = _on_ground(maps, paths[:, span]), mask[:, span.start]
            theirs = patterns[..., span, :].flatten(3).flatten(1, 2)
            costs = ours.square().sum(1, True).baddbmm(theirs, ours, alpha=-2).unflatten(1, exists.shape)
            if self.settings.matching == "assignment":
                matches = assign(costs, exists, seen)
            else:
                matches = costs.masked_fill(~seen, torch.inf).argmin(-1).where(exists, -1)
            squares = theirs.norm(dim=-1).square().view(*matches.shape, 1)
            chosen = costs.gather(-1, matches.clamp(min=0)[..., None]) + squares
            total = total + masked_mean(chosen, matches >= 0, 2)[..., 0]
            taken.append(matches)
        covered = sum(span.stop - span.start for span in spans)
        return total * self.sizes.float().mean() * mask.shape[1] / covered, taken


def _on_ground(maps: Tensor, paths: Tensor) -> Tensor:
    """(S, 2 T, P) the (P, T, 2) paths under S maps. With tracks last, every step vectorises."""
    lifted = nn.functional.pad(paths.permute(2, 1, 0).flatten(1), (0, 0, 0, 1), value=1)
    x, y, depth = (maps.flatten(0, 1) @ lifted).view(len(maps), 3, -1, len(paths)).unbind(1)
    nearness = depth.reciprocal().clamp(-1e20, 1e20)  # finite on the horizon too
    return torch.stack([x * nearness, y * nearness], 2).clamp(-1e3, 1e3).flatten(1, 2)
