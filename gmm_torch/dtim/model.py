"""The classifier: repair, resample, reduce to unit matrices, and take the class posterior."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from gmm_torch.clips import Clips
from gmm_torch.data.augment import flip
from gmm_torch.data.repair import follow_nearest, join_pieces
from gmm_torch.data.resampling import resample
from gmm_torch.dtim.densities import Densities
from gmm_torch.dtim.interactions import INTERACTIONS
from gmm_torch.dtim.ordered import Ordered
from gmm_torch.dtim.settings import DTIMSettings
from gmm_torch.dtim.signals import Sensor, Signals
from gmm_torch.dtim.slots import SlotMatrices
from gmm_torch.dtim.votes import Votes
from gmm_torch.errors import InputError
from gmm_torch.geometry import vector_to_symmetric
from gmm_torch.labels import balanced_draws, labelled, mirror_classes
from gmm_torch.model import Model, Prediction

_TEMPER = 0.3  # the densities' power beside a prior from votes, since both draw on the same boxes


class DTIM(Model):
    """Names what a group does. ``model(clips)`` gives (N, C) log-probabilities, differentiable in the clips.

    The keyword arguments are those of :class:`DTIMSettings`.
    """

    name = "dtim"
    settings_type = DTIMSettings

    @property
    def steps(self) -> int:
        return self.settings.steps if self.settings.roles == "slots" else 0

    @property
    def classes(self) -> list[str]:
        return self.learned["classes"]

    @property
    def handles(self) -> tuple[str, ...]:
        return ("size",) if self.learned["boxes"] or self.learned["counts"] else ()

    def build(self) -> None:
        settings, learned = self.settings, self.learned
        interactions, classes = learned["interactions"], len(self.classes)
        if learned["counts"]:
            self.by_count = nn.ModuleList(
                Ordered(settings, interactions, classes, *each) for each in learned["counts"]
            )
            return
        self.sensor = Sensor(learned["boxes"], learned["features"], "chi_square" in interactions)
        self.votes = Votes(classes) if learned["boxes"] else None
        self.descriptor = SlotMatrices(settings, interactions, self.sensor)
        dim = settings.instants * (settings.instants + 1) // 2
        self.densities = Densities(settings.members, classes, self.descriptor.spheres, dim, 1, tied=True)

    def _whole(self, clips: Clips) -> Clips:
        clips = resample(join_pieces(clips), self.settings.instants)
        return clips if self.settings.roles == "slots" else follow_nearest(clips)

    def _choose_interactions(self, clips: Clips) -> list[str]:
        chosen, features = list(self.settings.interactions), clips.features is not None
        if not features and (
            lacking := [n for n in chosen if n != "signed" and INTERACTIONS[n][0] == "features"]
        ):
            raise InputError(
                f"The interaction {lacking[0]} needs features. Give data.video=FILE with the boxes."
            )
        if self.settings.roles != "slots":
            return chosen or ["chi_square" if features else "distance"]
        return chosen or ["signed", "squared_distance", "velocity", *(["cosine"] if features else [])]

    def prepare(self, clips: Clips) -> Callable[[], Any]:
        clips, classes, targets = labelled(clips)
        whole, slots = self._whole(clips), self.settings.roles == "slots"
        counts = whole.present.sum(1)
        self.learned = {
            "classes": classes,
            "mirror": mirror_classes(clips, classes),
            "interactions": self._choose_interactions(clips),
            "boxes": slots and clips.sizes is not None,
            "features": 0 if clips.features is None else clips.features.shape[-1],
            "counts": [] if slots else torch.stack(counts.unique(return_counts=True), 1).tolist(),
        }
        self.build()
        self.to(clips.device)
        if not slots:
            for each in self.by_count:
                each.fit(whole[counts == each.tracks], targets[counts == each.tracks])  # type: ignore[operator]
            return lambda: None
        self.sensor.fit(whole)
        signals, (chances, prior) = self.sensor(whole), balanced_draws(targets, len(classes))

        def draw() -> tuple[Signals, Tensor, Tensor]:
            rows = torch.multinomial(chances, self.settings.batch_size, replacement=True)
            return self._disturb(signals.take(rows)), targets[rows], prior

        return draw

    def _disturb(self, signals: Signals) -> Signals:
        """Another view of each clip, with its tracks moved and its traits blurred."""
        noise, channels, traits = self.settings.noise, signals.channels, signals.traits
        count, tracks, _, depth = channels.shape

        def normal(*shape: int) -> Tensor:
            return channels.new_empty(count, *shape).normal_()

        view = torch.eye(2, device=channels.device) + noise * 2 / 3 * normal(1, 2, 2)
        shifts = noise * normal(tracks, 1, depth)
        seen = (channels.flatten(2).unflatten(2, (-1, 2)) @ view).view_as(channels)
        blur = 2 * noise * (normal(1, traits.shape[-1]) + normal(*traits.shape[1:]) / 2)
        return signals._replace(
            positions=signals.positions @ view + shifts[..., :2], channels=seen + shifts, traits=traits + blur
        )

    def loss(self, batch: tuple[Signals, Tensor, Tensor]) -> Tensor:
        signals, targets, prior = batch
        scores = self.densities(self.descriptor(signals)) + prior
        loss = nn.functional.cross_entropy(
            scores.flatten(0, 1), targets.repeat(len(scores)), label_smoothing=0.02
        )
        if self.votes is None or signals.manners is None:
            return loss
        return loss + self.votes.loss(signals.manners, signals.weights, targets, prior)

    def _checked(self, clips: Clips) -> Clips:
        self.require_fitted()
        if self.learned["boxes"] and clips.sizes is None:
            raise InputError(
                "This model was fitted on boxes. Give these tracks width and height columns too."
            )
        wanted = self.learned["features"]
        if wanted and (clips.features is None or clips.features.shape[-1] != wanted):
            raise InputError(
                f"This model was fitted on {wanted} features a box. Give data.video= and the same descriptor."
            )
        return self._whole(clips)

    def _scores(self, whole: Clips) -> Tensor:
        if self.learned["counts"]:
            return self._by_count(whole, Ordered.forward)
        signals = self.sensor(whole)
        scores = self.densities(self.descriptor(signals)).log_softmax(-1).mean(0)
        if self.votes is None:
            return scores
        return _TEMPER * scores + self.votes(signals.manners, signals.weights)

    def _by_count(self, whole: Clips, ask: Callable[[Any, Clips], Tensor]) -> Tensor:
        """Ask about each clip the model whose count of tracks is nearest to its own."""
        counts = whole.present.sum(1)
        nearest = (counts[:, None] - counts.new_tensor(self.learned["counts"])[:, 0]).abs().argmin(1)
        answers = [ask(self.by_count[k], whole[nearest == k]) for k in nearest.unique().tolist()]
        return torch.cat(answers)[nearest.argsort(stable=True).argsort()]

    def forward(self, clips: Clips) -> Tensor:
        whole = self._checked(clips)
        scores = self._scores(whole)
        if self.learned["mirror"] and not self.learned["counts"]:
            scores = (scores + self._scores(flip(whole))[:, self.learned["mirror"]]) / 2
        return scores.log_softmax(-1)

    def matrices(self, clips: Clips) -> Tensor:
        """(N, J, T, T) temporal interaction matrices of unit norm; for slots, those of every member."""
        whole = self._checked(clips)
        if self.learned["counts"]:
            return vector_to_symmetric(self._by_count(whole, Ordered.describe))
        return vector_to_symmetric(self.descriptor(self.sensor(whole)).transpose(0, 1).flatten(1, 2))

    def answer(self, clips: Clips) -> Prediction:
        return Prediction(clips, tuple(self.classes), self(clips).exp())
