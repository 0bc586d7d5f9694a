"""Who takes part, from motion alone (Li, chapter 4)."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, logsigmoid

from gmm_torch.clips import Clips
from gmm_torch.data.augment import perturb
from gmm_torch.data.normalise import radius, similarity
from gmm_torch.data.repair import find_origins, join_pieces
from gmm_torch.driving_force import components, odds
from gmm_torch.driving_force.batches import Batch, drawer, flags_of
from gmm_torch.driving_force.dirichlet import fit_patterns
from gmm_torch.driving_force.estimation import estimate_fields
from gmm_torch.driving_force.field import Field, require_one
from gmm_torch.driving_force.motion import Motion, observe, typical_speed
from gmm_torch.driving_force.neighbours import Neighbours
from gmm_torch.driving_force.placement import around, find_headings, is_symmetric, search_placements, turns
from gmm_torch.driving_force.settings import ForceSettings
from gmm_torch.errors import InputError
from gmm_torch.model import Model, Prediction

CHUNK = 2**21  # numbers in the largest tensor of one pass
SHORTLIST = 8  # placements, best by the fields, that are weighed in the answer
UNSEEN_HEADING = 0.02  # the prior weight of a direction that no training clip faced or turned from
FIT_WEIGHT = 0.1  # of the fields' fit, beside sharper evidence on direction or timing


class Match(NamedTuple):
    """How N clips meet the fields.

    Attributes:
        odds: (N, P) uncalibrated log odds that each track takes part.
        fit: (N,) log likelihood ratio of the fields, where they fit best, against the clip's own spread.
        placement: (N, 3, 3) the likeliest map from each clip to the fields' frame.
        pattern: (N,) the drawn field that fits best there.
        coverage: (N, P) the share of its clip that each track lives through.
    """

    odds: Tensor
    fit: Tensor
    placement: Tensor
    pattern: Tensor
    coverage: Tensor


class DrivingForce(Model):
    """Finds the participants of a group motion. See :class:`ForceSettings` for the settings.

    Fields drawn from a Dirichlet process over the training clips' own are matched to a clip in each
    direction and weighted by how well they fit. Their log odds for each track then pass through rounds of
    joint inference with its neighbours. Gradient steps refine the fields and the rounds together.
    """

    name = "driving_force"
    settings_type = ForceSettings
    drawn: Tensor
    headings: Tensor
    calibration: Tensor

    @property
    def handles(self) -> tuple[str, ...]:
        # Time is measured in clips, so the frame rate is free; a search over placements expects any view.
        return ("size", "pace", "tracks") if self.settings.placements else ("pace",)

    @property
    def fields(self) -> Tensor:
        """(draws, sides, degree + 1, K, 14): the participants' field, then the others' if it is used."""
        return self.drawn + self.refinement

    @property
    def _trust(self) -> float:
        """How much the fields' fit counts toward a direction. Alone, it misjudges unusual clips."""
        return FIT_WEIGHT if self.settings.rounds and not self.settings.placements else 1

    def build(self) -> None:
        s = self.settings
        shape = (s.draws, 2 if s.score == "ratio" else 1, s.degree + 1, s.components, components.SIZE)
        self.register_buffer("drawn", torch.zeros(shape))
        self.register_buffer("headings", torch.zeros(s.directions))
        self.register_buffer("calibration", torch.tensor([1.0, 0, 0]))
        self.refinement = nn.Parameter(torch.zeros(shape))
        self.joint = None
        if s.rounds:
            like, _ = observe(Clips(torch.zeros(1, 1, 2, 2)), s.instants, 1)
            self.joint = Neighbours(like, self.learned["speed"], s.rounds, s.neighbours, s.width, s.dropout)

    def prepare(self, clips: Clips) -> Callable[[], Batch]:
        s = self.settings
        clips = self._usable(join_pieces(clips) if s.join else clips)
        flags = flags_of(clips)
        sized = clips.replace(mask=clips.mask & (flags == 1)[..., None]) if s.placements else clips
        unit = float(radius(sized).median())
        motion, _ = observe(clips, s.instants, unit)
        share = ((flags == 1).sum() / (flags >= 0).sum()).item() if (flags == 0).any() else 0.5
        frames = int(clips.lengths.median())
        self.learned = {"unit": unit, "speed": typical_speed(motion), "share": share, "frames": frames}
        self.build()
        self.to(clips.device)

        speed = self.learned["speed"]
        frame = around(motion, flags == 1) if s.placements else turns(0 * motion.seen[:, 0, 0])
        faced = find_headings(motion.placed(frame), flags, s.directions, speed)
        turned = turns(faced.to(self.drawn) * (2 * math.pi / s.directions))
        usual = faced.bincount(minlength=s.directions) / len(faced)
        self.headings = (
            usual + usual.roll(s.directions // 2) + UNSEEN_HEADING
        ).log()  # either way is as good

        def measure(copy: Clips, window: Tensor | None = None) -> Motion:
            seen = self._observe(copy, window)[0]
            return seen.placed(turned @ around(seen, flags_of(copy) == 1) if s.placements else turned)

        motion = measure(clips)
        self.learned["mirror"] = s.directions > 1 and is_symmetric(motion, flags, speed)
        copies = [motion, *(measure(perturb(clips, 0.03 * unit, 0)) for _ in range(s.copies))]
        motion, flags = Motion(*map(torch.cat, zip(*copies, strict=True))), flags.repeat(len(copies), 1)
        opposing = s.repulsion * (flags == 0) if s.repulsion else None
        sides = [estimate_fields(motion, flags == 1, s.components, s.degree, speed, opposing, s.replication)]
        if s.score == "ratio":
            sides.append(estimate_fields(motion, flags == 0, s.components, s.degree, speed))
        self.drawn = fit_patterns(torch.stack(sides, 1), s.patterns, s.concentration).draw(s.draws)
        return drawer(clips, measure, s.batch_size, s.directions, self.learned["mirror"], unit)

    def _usable(self, clips: Clips) -> Clips:
        """The clips that show a participant's motion, if they suit the settings."""
        moving = clips.mask.sum(-1) > 1
        if clips.participants is None or not (usable := ((flags_of(clips) == 1) & moving).any(1)).any():
            raise InputError(
                "driving_force learns from tracks that are flagged as taking part, and found none with two "
                "frames or more. Add a column `participant` to the tracks: true for the group, else false."
            )
        others = ((flags_of(clips) == 0) & moving)[usable].any()
        if not others and (self.settings.score == "ratio" or self.settings.steps):
            raise InputError(
                "Every flagged track takes part, so there is nothing to tell them from. Add tracks with "
                "`participant` false, or learn from the group alone with experiment=driving_force_clutter."
            )
        return clips[usable].trim()

    def loss(self, batch: Batch) -> Tensor:
        """The posterior's cross entropy for tracks and headings, and a little of the fields' likelihood."""
        motion, flags, facing = batch
        likelihoods = self._likelihoods(motion)
        evidence, _ = odds.weigh(likelihoods, motion, self.learned["share"])
        known, truth = ((flags >= 0) & facing[:, None]).to(evidence), (flags == 1).to(evidence)
        own = likelihoods[..., 0].where(flags[..., None] == 1, likelihoods[..., 1])
        loss = -0.05 * (own * (known * motion.coverage)[..., None]).sum(1).logsumexp(-1).sum()
        stages = evidence[None, ..., 0]
        if self.joint is not None:
            rounds, heading = self.joint(motion, evidence)
            stages = torch.cat([stages, rounds])
            turned = binary_cross_entropy_with_logits(heading, facing.to(heading))
            loss = loss + 0.2 * known.sum() * turned * (self.settings.directions > 1)
        errors = binary_cross_entropy_with_logits(stages, truth.expand_as(stages), known, reduction="none")
        return (loss + 0.3 * errors[:-1].sum() + errors[-1].sum()) / known.sum().clamp(min=1)

    @torch.no_grad()
    def finish(self, clips: Clips) -> None:
        """Calibrate the fields' scores. The rounds need none, being trained on the posterior."""
        flags = flags_of(clips)
        if self.joint is None and (flags == 0).any():
            match = self.match(clips)
            self.calibration = odds.fit_logistic(odds.features(match.odds, match.coverage), flags)

    def forward(self, clips: Clips, count: int | None = None) -> Tensor:
        """(N, P, 2) differentiable log probabilities that each track does not, and does, take part."""
        found = self._calibrated(self.match(clips), clips, count)
        return logsigmoid(torch.stack([-found, found], -1))

    def answer(self, clips: Clips, count: int | None = None) -> Prediction:
        match = self.match(clips)
        evidence = {"fit": match.fit, "placement": match.placement, "pattern": match.pattern}
        chances = self._calibrated(match, clips, count).sigmoid() * clips.present
        return Prediction(clips, participation=chances, evidence=evidence)

    def field(self, clip: Clips, participants: bool = True) -> Field:
        """The learned field that fits one clip best, laid over that clip; or the others' field."""
        require_one(clip)
        if not participants and self.settings.score != "ratio":
            raise InputError("Only score=ratio learns a field for the non-participants.")
        with torch.no_grad():
            match = self.match(clip)
        coefficients = self.fields[match.pattern[0], 0 if participants else 1].detach()
        return Field.of(clip, coefficients, match.placement[0], self.settings.score != "discrepancy")

    def match(self, clips: Clips) -> Match:
        """Try the fields on each clip in every direction, or at every placement, and weigh the results."""
        self.require_fitted()
        origins = find_origins(clips) if self.settings.join else None
        motion, origin = self._observe(clips if origins is None else join_pieces(clips, origins))
        maps, prior = self._shortlist(motion)
        found, fits, belief = self._at_each(motion, maps, self._infer)
        weights = (belief + prior).log_softmax(1)[..., None]
        mixed = (weights + logsigmoid(found)).logsumexp(1) - (weights + logsigmoid(-found)).logsumexp(1)
        best = torch.arange(len(clips), device=maps.device), weights[..., 0].argmax(1)
        centred = similarity(origin.double(), torch.full_like(origin[:, 0], self.learned["unit"]).double())
        placement = maps[best].double() @ centred
        tracks = [each if origins is None else each.gather(1, origins) for each in (mixed, motion.coverage)]
        coverage = tracks[1] * clips.present
        return Match(tracks[0], fits.logsumexp(-1).amax(1), placement, fits[best].argmax(-1), coverage)

    def timing(self, clips: Clips) -> Tensor:
        """(N,) how well each clip keeps time with the fields, and a little of how well it fits them.

        This is the log odds of the clip's instants in their own order against every cyclic shift of it. Fit
        alone would favour whichever stretch is the easiest to explain.
        """
        self.require_fitted()
        motion, _ = self._observe(clips)
        best = self._shortlist(motion)[0][:, :1]
        shifts = (motion.rolled(by) for by in range(self.settings.instants))
        own, *others = (self._at_each(each, best, self._fits)[0][:, 0].logsumexp(-1) for each in shifts)
        return (1 + FIT_WEIGHT) * own - torch.stack(others).logsumexp(0)

    @torch.no_grad()
    def _shortlist(self, motion: Motion) -> tuple[Tensor, Tensor]:
        """The (N, C, 3, 3) maps that suit the fields, the best first, and their (N, C) log priors."""
        s = self.settings
        signs = self.drawn.new_tensor([1, -1] if self.learned["mirror"] else [1])
        signs = signs.repeat_interleave(s.directions)
        index = torch.arange(len(signs), device=signs.device) % s.directions
        maps, prior = turns(index.to(signs) * (2 * math.pi / s.directions), signs), self.headings[index]

        def fit(candidates: Tensor, blur: float = 0) -> Tensor:
            return self._at_each(motion, candidates, partial(self._fits, blur=blur))[0].logsumexp(-1)

        if s.placements:
            maps, prior = search_placements(motion, maps, s.placements, fit), prior.new_zeros(())
        maps = maps.expand(len(motion.seen), -1, -1, -1)
        kept = (self._trust * fit(maps) + prior).topk(min(SHORTLIST, maps.shape[1])).indices
        return maps.take_along_dim(kept[..., None, None], 1), prior.expand(maps.shape[1])[kept]

    def _observe(self, clips: Clips, window: Tensor | None = None) -> tuple[Motion, Tensor]:
        motion, origin = observe(
            clips, self.settings.instants, self.learned["unit"], self.learned["speed"], window
        )
        return Motion(*(each.to(self.drawn) if each.is_floating_point() else each for each in motion)), origin

    def _likelihoods(self, motion: Motion, blur: float = 0) -> Tensor:
        """(N, P, draws, 2) log likelihoods of taking part and of not, relative to the background."""
        fields = components.blurred(self.fields, blur * self.learned["speed"]) if blur else self.fields
        if self.settings.score == "discrepancy":
            errors = components.discrepancies(fields[:, 0], motion) / self.learned["speed"]
            found = (4 * (1 - errors) * (motion.coverage > 0)[..., None])[..., None]
        else:
            found = components.log_likelihoods(fields.flatten(0, 1), motion) - motion.background[..., None]
            found = found.unflatten(-1, self.drawn.shape[:2])
        return nn.functional.pad(found, (0, 2 - found.shape[-1]))

    def _fits(self, motion: Motion, blur: float = 0) -> tuple[Tensor]:
        return (odds.weigh(self._likelihoods(motion, blur), motion, self.learned["share"])[1],)

    def _infer(self, motion: Motion) -> tuple[Tensor, Tensor, Tensor]:
        """(N, P) log odds, (N, draws) fits, and (N,) log belief in this placement."""
        evidence, fits = odds.weigh(self._likelihoods(motion), motion, self.learned["share"])
        if self.joint is None:
            return evidence[..., 0], fits, fits.logsumexp(-1)
        rounds, heading = self.joint(motion, evidence)
        return (
            rounds[-1],
            fits,
            fits.logsumexp(-1) * self._trust + heading,
        )

    def _at_each(self, motion: Motion, maps: Tensor, work: Callable[[Motion], Any]) -> list[Tensor]:
        """The (N, C, ...) results of ``work`` on the motion under (N, C, 3, 3) maps, in bounded memory."""
        tracks, instants = motion.seen.shape[1:]
        size = max(1, CHUNK // (tracks * max(tracks, 512, instants * self.drawn[:, :, 0, :, 0].numel())))
        rows = torch.arange(len(maps), device=maps.device).repeat_interleave(maps.shape[1])
        parts = zip(rows.split(size), maps.flatten(0, 1).split(size), strict=True)
        results = [work(motion.take(some).placed(placements)) for some, placements in parts]
        return [torch.cat(each).unflatten(0, maps.shape[:2]) for each in zip(*results, strict=True)]

    def _calibrated(self, match: Match, clips: Clips, count: int | None) -> Tensor:
        found = odds.features(match.odds, match.coverage) @ self.calibration
        count = self.settings.count if count is None else count
        return found if count is None else odds.with_count(found, clips.mask, count)
