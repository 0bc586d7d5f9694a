"""The nearest activity characteristic curve (Li, section 6.5)."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from gmm_torch.clips import Clips
from gmm_torch.data.augment import flip, perturb
from gmm_torch.data.normalise import radius
from gmm_torch.errors import InputError
from gmm_torch.generative.curves import Curves
from gmm_torch.generative.sequences import Segments, hard_functions, learn_blocks, learn_words, soft_functions
from gmm_torch.generative.vocabulary import Vocabulary
from gmm_torch.labels import calibrate, labelled, mirror_classes
from gmm_torch.model import Model, Prediction, Settings

FOLDS = 5


@dataclass(frozen=True)
class NACCSettings(Settings):
    """The defaults are the strongest form; a preset gives the thesis's.

    Attributes:
        instants: spans that each clip is cut into, whatever its length.
        words, reach: the most words, and the width of one; see :func:`.vocabulary.dominant_sets`.
        soft: share each piece among near words and among learned blocks. Otherwise count its nearest word in
            16 fixed blocks, which passes no gradient.
        formations: the most curves a class may have. Of several counts, cross-validation picks one.
        time_bandwidth, space_bandwidth: H_t in instants and H_s in radians (6.32); 0 leaves that kernel out.
        rank: directions in which a class's usual straying is forgiven; 0 gives the printed sum of angles.
        shrinkage: the share of the variance at which a direction is half forgiven.
        copies: perturbed copies of each training clip.
    """

    instants: int = 5
    words: int = 32
    reach: float = 0.3
    soft: bool = True
    formations: tuple[int, ...] | int = (1, 4)
    time_bandwidth: float = 0.0
    space_bandwidth: float = 0.0
    rank: int = 64
    shrinkage: float = 0.01
    copies: int = 0

    def __post_init__(self) -> None:
        self.choose("steps", 0)
        self.choose("soft", True, False)
        self.at_least(1, "instants", "words")
        self.at_least(0, "rank", "copies")
        if not self.counts or not all(isinstance(count, int) and count > 0 for count in self.counts):
            raise InputError(
                f"formations={self.formations}: give one whole number above 0, or a list of them."
            )
        for name in ("reach", "shrinkage", "time_bandwidth", "space_bandwidth"):
            if not isinstance(value := getattr(self, name), int | float) or not value >= 0:
                raise InputError(f"{name}={value}: give a number of at least 0.")

    @property
    def counts(self) -> tuple[int, ...]:
        return self.formations if isinstance(self.formations, tuple) else (self.formations,)


class NACC(Model):
    """Names what a group does by the nearest class's curve. ``model(clips)`` gives (N, C) log-probabilities.

    Fitting takes no gradient steps. The keyword arguments are those of :class:`NACCSettings`.
    """

    name = "nacc"
    settings_type = NACCSettings
    words: Tensor
    places: Tensor
    points: Tensor
    owners: Tensor
    forgiven: Tensor

    @property
    def classes(self) -> list[str]:
        return self.learned["classes"]

    @property
    def curves(self) -> Curves:
        """The learned curves, each with the number of its class."""
        return Curves(self.points, self.owners, self.forgiven)

    def build(self) -> None:
        for name, shape in self.learned["shapes"].items():
            self.register_buffer(name, torch.zeros(shape))

    def prepare(self, clips: Clips) -> Callable[[], None]:
        s, (clips, classes, targets) = self.settings, labelled(clips)
        unit, mirror = float(radius(clips).median()), mirror_classes(clips, classes)
        if not (clips.mask.sum(-1) > 1).any():
            raise InputError(
                "nacc learns from motion, and no labelled track has two frames. Give longer clips."
            )
        copies = [clips, *(perturb(clips, 0.03 * unit, 0.03 * unit) for _ in range(s.copies))]
        segments = Segments.of(Clips.cat(copies), s.instants, unit)
        if s.soft:
            words, places = learn_words(segments, s.reach, s.words), learn_blocks(segments, s.reach)
        else:
            words, places = Vocabulary.learn(segments.paths[segments.seen > 0], s.reach, most=s.words)
        sequences = self._functions(segments, words, places)
        folds = _folds(clips.names, targets)
        every = targets.repeat(len(copies))

        def curves(rows: Tensor, formations: int) -> Curves:
            rows, bandwidths = rows.repeat(len(copies)), (s.time_bandwidth, s.space_bandwidth)
            return Curves.fit(sequences[rows], every[rows], formations, bandwidths, s.rank, s.shrinkage)

        def validate(formations: int) -> tuple[float, float, int]:
            distances = sequences.new_full((len(clips), len(classes)), torch.inf)
            for held in (folds == fold for fold in folds.unique() if fold >= 0):
                distances[held] = curves(~held, formations).distances(
                    sequences[: len(held)][held], len(classes)
                )
            return *calibrate(distances[folds >= 0], targets[folds >= 0]), formations

        _, sharpness, formations = min(map(validate, s.counts))
        tensors = (words, places, *curves(targets >= 0, formations))
        named = dict(zip(("words", "places", "points", "owners", "forgiven"), tensors, strict=True))
        self.learned = {"classes": classes, "mirror": mirror, "unit": unit, "sharpness": sharpness}
        self.learned["shapes"] = {name: list(tensor.shape) for name, tensor in named.items()}
        self.build()
        self.load_state_dict({name: tensor.detach() for name, tensor in named.items()}, assign=True)
        return lambda: None

    def _functions(self, segments: Segments, words: Tensor, places: Tensor) -> Tensor:
        """With soft counts the two tensors are kernels; otherwise they are a vocabulary's two."""
        if self.settings.soft:
            return soft_functions(segments, words, places)
        return hard_functions(segments, Vocabulary(words, places))

    def describe(self, clips: Clips) -> Tensor:
        """(N, T, D) each clip's co-occurrence functions, of unit length."""
        self.require_fitted()
        segments = Segments.of(clips, self.settings.instants, self.learned["unit"])
        return self._functions(
            Segments(*(each.to(self.points) for each in segments)), self.words, self.places
        )

    def distances(self, clips: Clips) -> Tensor:
        """(N, C) distance to each class's nearest curve, averaged with the mirror image's if known."""
        sequences = self.describe(clips)
        found = self.curves.distances(sequences, len(self.classes))
        if mirror := self.learned["mirror"]:
            found = (found + self.curves.distances(self.describe(flip(clips)), len(mirror))[:, mirror]) / 2
        return found

    def forward(self, clips: Clips) -> Tensor:
        return (-self.distances(clips) * self.learned["sharpness"]).log_softmax(-1)

    def answer(self, clips: Clips) -> Prediction:
        distances = self.distances(clips)
        chances = (-distances * self.learned["sharpness"]).softmax(-1)
        return Prediction(clips, tuple(self.classes), chances, evidence={"distance": distances.amin(1)})


def _folds(names: tuple[str, ...], targets: Tensor) -> Tensor:
    """(N,) folds that keep a clip with its mirror image; -1, never held out, for a class's first clip."""
    classes = targets.tolist()
    kept = set(dict(zip(classes[::-1], names[::-1], strict=True)).values())
    ranked = dict.fromkeys(name for _, name in sorted(zip(classes, names, strict=True)) if name not in kept)
    fold_of = {name: rank % FOLDS for rank, name in enumerate(ranked)}
    return targets.new_tensor([fold_of.get(name, -1) for name in names])
