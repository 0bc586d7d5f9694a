"""The model: repair and resample, read by either inference, and answer in the user's tracks and units."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from gmm_torch.clips import Clips
from gmm_torch.data.augment import project
from gmm_torch.data.habits import measure_habits
from gmm_torch.data.normalise import similarity
from gmm_torch.data.repair import find_origins, join_pieces
from gmm_torch.data.resampling import resample
from gmm_torch.errors import InputError
from gmm_torch.generative.lessons import Lessons, Reading
from gmm_torch.generative.settings import GenerativeSettings
from gmm_torch.generative.synthesis import Synthesiser
from gmm_torch.generative.verifier import Verifier
from gmm_torch.generative.views import Views
from gmm_torch.labels import mirror_classes
from gmm_torch.model import Model, Prediction


class Generative(Model):
    """Names what a group does and who takes part. ``model(clips)`` gives (N, C) log-probabilities.

    A prediction's evidence has, for each clip:

    - ``view``: (3, 3) from the ground plane, about the group's start, to the clip's coordinates;
    - ``ground``: (P, T, 2) its tracks on that plane, NaN where unseen;
    - ``novelty``: its distance to the nearest exemplar, and ``novel`` if that is above the usual 1;
    - ``exemplar`` and ``exemplar_name``: the nearest one's positions and name;
    - ``neighbours``: the nearest exemplars as (name, label, {its track: this clip's track}).

    The keyword arguments are those of :class:`GenerativeSettings`.
    """

    name = "generative"
    settings_type = GenerativeSettings

    @property
    def classes(self) -> list[str]:
        return self.learned["classes"]

    @property
    def expects_pictures(self) -> bool:
        return bool(self.learned["views"])

    @property
    def steps(self) -> int:
        if self.settings.inference != "proposal":
            return 0
        usual = 1000 if self.expects_pictures else 500 if self.learned["bystanders"] else 300
        return usual if self.settings.steps < 0 else self.settings.steps

    def build(self) -> None:
        self.views = Views(self.learned["views"]) if self.expects_pictures else None
        kind = Verifier if self.settings.inference == "proposal" else Synthesiser
        self.inference = kind(self.settings, self.learned, self.views)

    def _whole(self, clips: Clips) -> tuple[Clips, Tensor]:
        """Resampled clips, and (N, P) the track that holds each. The thesis leaves pieces as they are."""
        origins = torch.arange(clips.mask.shape[1], device=clips.device).expand(len(clips), -1)
        origins = find_origins(clips) if self.settings.inference == "proposal" else origins
        plain = clips.replace(sizes=None, features=None)
        fine = resample(join_pieces(plain, origins), 4 * self.settings.instants - 3)
        padded = torch.cat([fine.positions[:, :, :1], fine.positions, fine.positions[:, :, -1:]], 2)
        # Each instant is the mean of three near it, which quiets a tracker's jitter.
        return fine.replace(positions=padded.unfold(2, 3, 4).mean(-1), mask=fine.mask[..., ::4]), origins

    def prepare(self, clips: Clips) -> Callable[[], Any]:
        self._lessons = lessons = Lessons.of(self._whole(clips)[0], self.settings.exemplars)
        groups = lessons.groups
        self.learned = {
            "classes": lessons.classes,
            "mirror": mirror_classes(clips, lessons.classes),
            "unit": lessons.unit,
            "views": len(lessons.views),
            "bystanders": lessons.has_bystanders,
            "exemplars": [
                [name, list(ids)] for name, ids in zip(groups.names, groups.track_ids, strict=True)
            ],
            "tracks": groups.mask.shape[1],
            "paths": int(groups.present.sum()),
        }
        self.build()
        self.to(clips.device)
        if self.views:
            self.views.fit(lessons.views)
        return self.inference.prepare(lessons)

    def loss(self, batch: Any) -> Tensor:
        assert isinstance(self.inference, Verifier)
        return self.inference.loss(batch)

    def finish(self, clips: Clips) -> None:
        lessons = self.__dict__.pop("_lessons")
        self.inference.finish(lessons)
        if lessons.has_bystanders:  # a new clip may have none
            self.habits["tracks"][0] = float(lessons.groups.present.sum(1).min())
        if self.views:
            shown = measure_habits(project(lessons.clips, self.views.pick(len(lessons.clips))))
            self.habits = {
                "size": shown["size"],
                **{name: self.habits[name] for name in ("frames", "tracks")},
            }

    def _read(self, clips: Clips) -> tuple[Reading, Tensor]:
        self.require_fitted()
        whole, origins = self._whole(clips)
        unit = 1 if self.expects_pictures else self.learned["unit"]
        reading = self.inference(whole.replace(positions=whole.positions / unit))
        zoom = [
            similarity(whole.positions.new_zeros(1, 2), whole.positions.new_full((1,), each))
            for each in (1 / self.learned["unit"], unit)
        ]
        return reading._replace(maps=zoom[0] @ reading.maps @ zoom[1]), origins

    def forward(self, clips: Clips) -> Tensor:
        return self._read(clips)[0].scores.log_softmax(-1)

    def answer(self, clips: Clips) -> Prediction:
        reading, origins = self._read(clips)
        ground = project(clips, reading.maps).positions.masked_fill(~clips.mask[..., None], torch.nan)
        evidence = {"view": torch.linalg.inv_ex(reading.maps).inverse, "ground": ground, **reading.evidence}
        if isinstance(self.inference, Verifier):
            evidence |= self._neighbours(clips, evidence.pop("nearest"), evidence.pop("matches"))
        shares = reading.shares.gather(1, origins) * clips.present if self.learned["bystanders"] else None
        return Prediction(clips, tuple(self.classes), reading.scores.softmax(-1), shares, evidence)

    def _neighbours(self, clips: Clips, nearest: Tensor, matches: Tensor, most: int = 3) -> dict[str, Any]:
        assert isinstance(self.inference, Verifier)
        exemplars, names = self.inference.exemplars, self.learned["exemplars"]
        labels = [self.classes[target] for target in exemplars.targets.tolist()]
        neighbours = [
            [
                (
                    names[e][0],
                    labels[e],
                    {theirs: ids[p] for theirs, p in zip(names[e][1], taken, strict=False) if p >= 0},
                )
                for e, taken in zip(rows, partners, strict=True)
            ]
            for ids, rows, partners in zip(
                clips.track_ids, nearest[:, :most].tolist(), matches[:, :most].tolist(), strict=True
            )
        ]
        first = nearest[:, 0]
        paths = exemplars.paths[first].masked_fill(~exemplars.present[first][..., None, None], torch.nan)
        return {
            "exemplar": paths * self.learned["unit"],
            "exemplar_name": [each[0][0] for each in neighbours],
            "neighbours": neighbours,
        }

    @torch.no_grad()
    def sample(self, label: str, count: int = 1, filmed: bool = False) -> Clips:
        """New plays of a class, participants alone, on the ground or through drawn cameras."""
        self.require_fitted()
        if label not in self.classes:
            raise InputError(f"There is no class {label!r}. The classes are: {', '.join(self.classes)}.")
        if filmed and not self.views:
            raise InputError("This model knows no cameras. Fit it with views, or leave out filmed=True.")
        clips = self.inference.sample(self.classes.index(label), count)
        clips = clips.replace(labels=(label,) * count, names=tuple(f"{label}-{n}" for n in range(count)))
        if filmed and self.views:
            return project(clips, self.views.sample(count))
        return clips.replace(positions=clips.positions * self.learned["unit"])
