"""The default inference: propose a view and participants, refine them on the exemplars, and score classes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from gmm_torch.clips import Clips
from gmm_torch.data import augment
from gmm_torch.data.normalise import radius, similarity
from gmm_torch.generative.exemplars import Comparison, Exemplars, about_participants
from gmm_torch.generative.hints import Hints
from gmm_torch.generative.lessons import Lessons, Reading
from gmm_torch.generative.proposal import Proposal, view_loss
from gmm_torch.generative.settings import GenerativeSettings
from gmm_torch.generative.views import Views
from gmm_torch.labels import calibrate

_SHORTLIST = 128  # exemplars that settle the turn and the view
_NEAREST = 8  # exemplars that vote
_VOTE = 0.7  # log odds of taking part that they give if they all agree
_VERIFIED = 20  # log odds for the turn whose nearest exemplar is e times nearer
_AS_GIVEN = 8  # log odds that a clip faces as the training clips do, where nothing proposes a turn
_CHECKS = 256  # labelled clips that the probabilities are calibrated on


class Batch(NamedTuple):
    """Clips as a tracker might give them with their true ground positions, and some exemplars' distances."""

    shown: Clips | None
    ground: Tensor | None
    distances: Tensor
    rows: Tensor


class Verifier(nn.Module):
    """Reads whole, resampled clips: pictures if it has views, and otherwise ground in the model's units."""

    turns: Tensor
    sharpness: Tensor
    usual: Tensor

    def __init__(self, settings: GenerativeSettings, learned: dict[str, Any], views: Views | None) -> None:
        super().__init__()
        self.settings, self.bystanders, self.mirror = settings, learned["bystanders"], learned["mirror"]
        self.cameras = views.pick if views else None
        self.exemplars = Exemplars(
            len(learned["exemplars"]), learned["tracks"], settings.instants, len(learned["classes"])
        )
        self.hints = Hints(settings.instants, len(learned["classes"]))
        self.proposal = Proposal(settings.instants) if views or self.bystanders else None
        self.register_buffer("turns", torch.tensor(False))
        self.register_buffer("sharpness", torch.ones(()))
        self.register_buffer("usual", torch.ones(()))

    @torch.no_grad()
    def prepare(self, lessons: Lessons) -> Callable[[], Batch]:
        distances, targets = self.exemplars.fill(lessons.groups, lessons.targets), lessons.targets
        others = _without_own(distances, torch.arange(len(targets), device=targets.device), targets)
        # A half turn is tried only if it cannot be mistaken for anything that was labelled.
        rows = self._spread(_CHECKS)
        turned = self.exemplars.compare(_turn(lessons.groups[rows], -1), lessons.groups.present[rows].float())
        self.turns.copy_((turned.distances.amin(1) > others[rows].amin(1)).float().mean() > 0.9)
        self.sharpness.fill_(calibrate(-self.exemplars(others), targets)[1])
        chances = 1 / (targets.bincount()[targets] * len(lessons.classes))
        pool = lessons.clips
        if self.bystanders and pool.participants is not None:
            pool = pool[(pool.participants >= 0).any(1)]
        if any(lessons.clips.mirrored):
            pool = Clips.cat([pool, augment.flip(pool)])

        def draw() -> Batch:
            rows = torch.multinomial(chances, 2 * self.settings.batch_size, replacement=True)
            if self.proposal is None:
                return Batch(None, None, others[rows], rows)
            drawn = torch.randint(len(pool), (self.settings.batch_size,), device=pool.device)
            flags = None if pool.participants is None else pool.participants[drawn]
            ground = _faulty(Clips(pool.positions[drawn], pool.mask[drawn], participants=flags))
            return Batch(self._show(ground), ground.positions, others[rows], rows)

        return draw

    def _spread(self, most: int) -> Tensor:
        """Up to ``most`` exemplars, taken from the classes in turn."""
        member = nn.functional.one_hot(self.exemplars.targets)
        return (member.cumsum(0) * member).sum(1).argsort(stable=True)[:most]

    def _show(self, ground: Clips) -> Clips:
        """Clips as this model will meet them: through a camera, or perhaps turned."""
        noise = ground.positions.new_empty(len(ground), 3, 3).normal_()
        if self.cameras:
            nudge = torch.eye(3, device=ground.device) + torch.cat(
                [0.04 * noise[:, :2], 0.01 * noise[:, 2:]], 1
            )
            shown = augment.project(ground, self.cameras(len(ground)) @ nudge)
        else:
            shown = _turn(ground, torch.where(self.turns & (noise[:, 0, 0] > 0), -1, 1))
        return augment.jitter(shown, 0.015 * radius(shown) * noise[:, 2, 2].clamp(0, 1.5))

    def loss(self, batch: Batch) -> Tensor:
        exemplars, rows = self.exemplars, batch.rows
        loss = cross_entropy(self.sharpness * exemplars(batch.distances), exemplars.targets[rows])
        loss = loss + self.hints.loss(
            exemplars.paths[rows], exemplars.present[rows], exemplars.step, exemplars.targets[rows]
        )
        loss = loss + self.exemplars.weights.square().mean()
        if self.proposal is None or batch.shown is None or batch.ground is None:
            return loss
        guess, flags = self.proposal(batch.shown), batch.shown.participants
        if self.cameras:
            loss = loss + 2 * view_loss(guess, batch.shown, batch.ground)
        else:
            turned = (batch.shown.positions * batch.ground).sum((1, 2, 3)) < 0
            loss = loss + 0.2 * binary_cross_entropy_with_logits(guess.turned, turned.to(guess.turned))
        if not self.bystanders or flags is None:
            return loss + 0 * guess.odds.sum()
        known = (flags >= 0) & batch.shown.present
        errors = binary_cross_entropy_with_logits(
            guess.odds, flags.clamp(min=0).to(guess.odds), reduction="none"
        )
        return loss + (errors * known).sum() / known.sum().clamp(min=1)

    @torch.no_grad()
    def finish(self, lessons: Lessons) -> None:
        """Calibrate, and learn the usual distance, on labelled clips that are each left out in turn."""
        own = torch.randperm(len(lessons.groups), device=self.usual.device)[:_CHECKS]
        own = own[[lessons.groups.names.index(lessons.groups.names[n]) == n for n in own.tolist()]]
        clips = lessons.clips[[lessons.groups.names[n] for n in own.tolist()]]
        *_, comparison = self._verify(self._show(clips) if self.cameras else clips)
        distances = _without_own(comparison.distances, own, lessons.targets)
        self.sharpness.fill_(calibrate(-self.exemplars(distances), lessons.targets[own])[1])
        self.usual.copy_(distances.amin(1).quantile(0.95).clamp(min=1e-3))

    def _verify(self, clips: Clips) -> tuple[Tensor, Tensor, Clips, Comparison]:
        """(N, P) log odds of taking part, maps to the ground, the clips there, and their comparison."""
        count = len(clips)
        maps = torch.eye(3, dtype=clips.dtype, device=clips.device).expand(count, 3, 3)
        odds, prior = self.usual.new_full(clips.present.shape, 20), self.usual.new_full((count,), -_AS_GIVEN)
        if self.proposal is not None:
            guess = self.proposal(clips)
            odds = guess.odds if self.bystanders else odds
            maps, prior = guess.maps if self.cameras else maps, 2 * guess.turned
        shares, shortlist = odds.sigmoid() * clips.present, self._spread(_SHORTLIST)

        def place(maps: Tensor) -> tuple[Tensor, Clips]:
            ground = augment.project(clips, maps)
            centred = about_participants(ground, shares)
            origin = (ground.positions - centred.positions)[:, 0, 0]
            return similarity(origin, origin.new_ones(count)) @ maps, centred.to(self.usual)

        maps, ground = place(maps)
        if self.cameras or self.turns:
            with torch.no_grad():
                trials = [self.exemplars.compare(_turn(ground, sign), shares, shortlist) for sign in (1, -1)]
            fits = [each.distances.amin(1).log() for each in trials]
            weights = shares * ground.mask.to(shares).mean(-1)
            hinted = self.hints.turned(ground.positions, weights, self.exemplars.step)
            turned = prior + hinted + _VERIFIED * (fits[0] - fits[1]) > 0
            sign = torch.where(turned, -1, 1)
            maps, ground = maps * torch.stack([sign, sign, sign.abs()], 1)[..., None], _turn(ground, sign)
            if self.cameras:
                best = Comparison(
                    *(b.where(turned.view(-1, *[1] * (b.ndim - 1)), a) for a, b in zip(*trials, strict=True))
                )
                maps, ground = place(self._refine(ground, best, shortlist).to(maps) @ maps)
        return odds, maps, ground, self.exemplars.compare(ground, shares)

    def _refine(self, ground: Clips, comparison: Comparison, among: Tensor) -> Tensor:
        """(N, 3, 3) damped corrections that take tracks toward their partners in the nearest exemplars."""
        from gmm_torch.geometry.fitting import refine_transform

        nearest = comparison.distances.topk(min(_NEAREST, len(among)), largest=False).indices
        matches = comparison.matches.take_along_dim(nearest[..., None], 1)
        picked = torch.arange(len(ground), device=ground.device)[:, None, None], matches.clamp(min=0)
        early = (self.settings.instants + 1) // 2  # later, classes differ more than views do
        source, target = (
            ground.positions[picked][..., :early, :],
            self.exemplars.paths[among[nearest]][..., :early, :],
        )
        weights = ground.mask[picked][..., :early] & (matches >= 0)[..., None]
        start = torch.eye(3, dtype=ground.dtype, device=ground.device).expand(len(ground), 3, 3)
        points = source.flatten(1, 3), target.flatten(1, 3), weights.flatten(1)
        return refine_transform(start, *points, kind="affine", damping=0.01, reach=0.2)

    def forward(self, clips: Clips) -> Reading:
        odds, maps, ground, comparison = self._verify(clips)
        distances, nearest = comparison.distances.topk(
            min(_NEAREST, len(self.exemplars.targets)), largest=False
        )
        matches = comparison.matches.take_along_dim(nearest[..., None], 1)
        votes = odds.new_zeros(odds.shape).scatter_add(
            1, matches.clamp(min=0).flatten(1), (matches >= 0).flatten(1).to(odds)
        )
        if self.bystanders:
            odds = odds + _VOTE * (2 * votes / nearest.shape[1] - 1)
        novelty = distances[:, 0] / self.usual
        evidence = {"novelty": novelty, "novel": novelty > 1, "nearest": nearest, "matches": matches}
        trust = 0.65 / (1 + 80 / len(self.exemplars.targets))  # hints need more labels than exemplars do
        verified = self.sharpness * self.exemplars(comparison.distances)
        scores = verified.lerp(self._hinted(ground, odds.sigmoid()), trust)
        return Reading(scores, odds.sigmoid(), maps, evidence)

    def _hinted(self, ground: Clips, shares: Tensor) -> Tensor:
        """(N, C) the hints for the clips and, where labels permit, for their mirror images."""
        weights, step = shares * ground.mask.to(shares).mean(-1), self.exemplars.step
        scores = self.hints(ground.positions, weights, step)
        if not self.mirror:
            return scores
        return (scores + self.hints(augment.flip(ground).positions, weights, step)[:, self.mirror]) / 2

    def sample(self, target: int, count: int) -> Clips:
        """Exemplars of the class, smoothly perturbed."""
        rows = torch.multinomial((self.exemplars.targets == target).float(), count, replacement=True)
        return augment.perturb(self.exemplars.clips()[rows], 0.04, 0.04)


def _turn(clips: Clips, sign: Tensor | int) -> Clips:
    """A half turn about the origin wherever the (N,) sign is -1."""
    factor = sign[:, None, None, None] if isinstance(sign, Tensor) else sign
    return clips.replace(positions=clips.positions * factor)


def _thinned(clips: Clips) -> Clips:
    """Every eighth clip keeps only some of its bystanders, or none."""
    if clips.participants is None:
        return clips
    draws = clips.positions.new_empty(clips.present.shape).uniform_()
    kept = (draws < 1.2 * draws[:, :1] - 0.3) | (clips.participants != 0)
    kept |= (torch.arange(len(clips), device=clips.device) % 8 != 0)[:, None]
    return clips.replace(mask=clips.mask & (kept | ~(kept & clips.present).any(1, keepdim=True))[..., None])


def _faulty(clips: Clips) -> Clips:
    """Clips that are bent and shifted a little, some with tracks lost, swapped or left in pieces."""
    clips = _thinned(clips)
    clips = augment.swap_tracks(augment.perturb(clips, 0.01, 0.02, knots=3), 0.25)
    faulty = augment.drop_tracks(augment.break_tracks(clips, 0.04, gap=1, pieces=1), 3)
    spared = (torch.arange(len(clips), device=clips.device) % 2 == 0)[:, None, None]
    return faulty.replace(mask=nn.functional.pad(clips.mask, (0, 0, 0, 1)).where(spared, faulty.mask))


def _without_own(distances: Tensor, own: Tensor, targets: Tensor) -> Tensor:
    """(N, E) distances in which each clip's own exemplar is as far as any others of its class."""
    rows = torch.arange(len(own), device=own.device)
    mates = targets[own, None] == targets
    mates[rows, own] = mates.sum(1) == 1
    return distances.index_put((rows, own), (distances * mates).sum(1) / mates.sum(1))
