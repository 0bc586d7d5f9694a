"""What every trainable method offers to training, storage and the command line."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Self

import pandas as pd
import torch
from torch import Tensor, nn

from gmm_torch.clips import Clips
from gmm_torch.data.habits import find_strangers
from gmm_torch.errors import InputError

log = logging.getLogger(__name__)
CHUNK_POINTS = 2**18  # tracks x instants x clips that a prediction holds at once


@dataclass(frozen=True)
class Settings:
    """How gradient descent runs. Each method subclasses this with its own settings, all primitives."""

    steps: int = 0
    batch_size: int = 32
    learning_rate: float = 3e-3
    weight_decay: float = 0.05

    def choose(self, name: str, *choices: Any) -> None:
        """Refuse a setting that is none of the choices."""
        if getattr(self, name) not in choices:
            raise InputError(f"{name}={getattr(self, name)}: choose {' or '.join(map(str, choices))}.")

    def at_least(self, least: int, *names: str) -> None:
        """Refuse settings that are not whole numbers of at least ``least``."""
        for name in names:
            if not isinstance(value := getattr(self, name), int) or value < least:
                raise InputError(f"{name}={value}: give a whole number of at least {least}.")


@dataclass(frozen=True)
class Prediction:
    """A model's answers for a batch.

    Attributes:
        source: the clips that were asked about.
        classes: the names of the C classes.
        probabilities: (N, C), from a method that names what the group does.
        participation: (N, P) probability that each track takes part, from a method that says.
        evidence: further answers by name, each a tensor or list with one entry a clip.
        cautions: for each clip, how it is unlike the training data; empty if it is not.
    """

    source: Clips
    classes: tuple[str, ...] = ()
    probabilities: Tensor | None = None
    participation: Tensor | None = None
    evidence: dict[str, Any] = field(default_factory=dict)
    cautions: Sequence[str] = ()

    @classmethod
    def cat(cls, source: Clips, parts: Sequence[Self]) -> Self:
        """Join the answers for consecutive batches of ``source``, which may come from different fits.

        A class that a fit never saw has no probability there, and evidence is padded with NaN.
        """
        classes = tuple(dict.fromkeys(name for part in parts for name in part.classes))
        probabilities = _join([part._spread_over(classes) for part in parts])
        participation = _join([part.participation for part in parts])
        evidence = {name: _join([part.evidence[name] for part in parts]) for name in parts[0].evidence}
        cautions = [caution for part in parts for caution in part.cautions or [""] * len(part.source)]
        return cls(source, classes, probabilities, participation, evidence, cautions if any(cautions) else ())

    def _spread_over(self, classes: tuple[str, ...]) -> Tensor | None:
        if self.probabilities is None or classes == self.classes:
            return self.probabilities
        spread = self.probabilities.new_zeros(len(self.source), len(classes))
        spread[:, [classes.index(name) for name in self.classes]] = self.probabilities
        return spread

    @property
    def confidence(self) -> Tensor:
        """(N,) probability of the likeliest class."""
        if self.probabilities is None:
            raise AttributeError("This method does not name classes.")
        return self.probabilities.amax(1)

    @property
    def labels(self) -> list[str]:
        """The likeliest class of each clip."""
        best = [] if self.probabilities is None else self.probabilities.argmax(1).tolist()
        return [self.classes[c] for c in best]

    def tables(self) -> dict[str, pd.DataFrame]:
        """The rows of ``clips.csv`` and ``tracks.csv``, as far as the method answers for them."""
        tables = {}
        if self.probabilities is not None:
            columns = {"clip": self.source.names, "label": self.labels, "probability": self.confidence.cpu()}
            scalars = {k: v.cpu() for k, v in self.evidence.items() if isinstance(v, Tensor) and v.ndim == 1}
            tables["clips"] = pd.DataFrame(columns | scalars)
        if self.participation is not None:
            rows = zip(self.source.names, self.source.track_ids, self.participation.tolist(), strict=True)
            tables["tracks"] = pd.DataFrame(
                [
                    (clip, track, p > 0.5, p)
                    for clip, ids, ps in rows
                    for track, p in zip(ids, ps, strict=False)
                ],
                columns=["clip", "track", "participant", "probability"],
            )
        if any(self.cautions):
            caution_of = dict(zip(self.source.names, self.cautions, strict=True))
            tables = {
                name: rows.assign(caution=rows["clip"].map(caution_of)) for name, rows in tables.items()
            }
        return tables


class Model(nn.Module):
    """A method that learns from clips.

    Fitting calls :meth:`prepare`, takes :attr:`steps` gradient steps on :meth:`loss`, and calls
    :meth:`finish`. All draw from torch's global generator, which the fit seeds. A stored model is its
    ``settings``, its ``learned`` primitives and its state dict; :meth:`build` makes the tensors to hold that.
    """

    name: ClassVar[str]
    settings_type: ClassVar[type[Settings]]

    def __init__(self, **settings: Any) -> None:
        super().__init__()
        known = [each.name for each in fields(self.settings_type)]
        if unknown := sorted(set(settings) - set(known)):
            raise InputError(f"{self.name} has no setting {unknown[0]!r}. It has: {', '.join(known)}.")
        plain = {name: tuple(v) if isinstance(v, list) else v for name, v in settings.items()}
        self.settings: Any = self.settings_type(**plain)  # type: ignore[arg-type]
        self.learned: dict[str, Any] = {}
        self.habits: dict[str, list[float]] = {}

    @property
    def steps(self) -> int:
        """How many gradient steps a fit takes, once :meth:`prepare` has seen the clips."""
        return self.settings.steps

    @property
    def expects_pictures(self) -> bool:
        """Whether new clips come through unknown cameras, while training clips are on the ground."""
        return False

    @property
    def handles(self) -> tuple[str, ...]:
        """Which of size, frames, pace and tracks may differ freely from the training data's."""
        return ()

    def require_fitted(self) -> None:
        if not self.learned:
            raise InputError(f"This {self.name} model has not been fitted. Call gm.fit(model, clips) first.")

    def build(self) -> None:
        """Create parameters and buffers, with shapes that follow from ``settings`` and ``learned``."""
        raise NotImplementedError

    def prepare(self, clips: Clips) -> Callable[[], Any]:
        """Check the clips, fill ``learned``, call :meth:`build`, and fit what needs no gradient steps.

        Returns a function that draws one augmented training batch for :meth:`loss`.
        """
        raise NotImplementedError

    def loss(self, batch: Any) -> Tensor:
        """The scalar to lower on one training batch."""
        raise NotImplementedError

    def finish(self, clips: Clips) -> None:
        """Fit what must follow the gradient steps, such as a calibration."""

    def answer(self, clips: Clips) -> Prediction:
        """The prediction for a batch that is small enough to hold at once."""
        raise NotImplementedError

    @torch.no_grad()
    def predict(self, clips: Clips, **options: Any) -> Prediction:
        """Answer for any number of clips, in bounded memory; ``options`` go to :meth:`answer`.

        A clip far outside the training data in size, length, pace or count of tracks gets a caution, and
        its probabilities are drawn nine tenths of the way to even.
        """
        self.require_fitted()
        if not len(clips):
            raise InputError("There are no clips to predict.")
        clips = clips.to(next(iter(self.state_dict().values())).device)
        size = max(1, CHUNK_POINTS // clips.mask[0].numel())
        parts = [self.answer(clips[start : start + size], **options) for start in range(0, len(clips), size)]
        cautions = find_strangers(clips, {k: v for k, v in self.habits.items() if k not in self.handles})
        return _cautioned(Prediction.cat(clips, parts), cautions)


def _join(parts: list[Any]) -> Any:
    """Lists or tensors end to end, or None unless all are there."""
    if any(part is None for part in parts):
        return None
    if not isinstance(parts[0], Tensor):
        return [value for part in parts for value in part]
    if len({part.shape[1:] for part in parts}) == 1:
        return torch.cat(parts)
    rows = [row for part in parts for row in part]
    return nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=torch.nan)


def _cautioned(prediction: Prediction, cautions: list[str]) -> Prediction:
    strangers = [n for n, caution in enumerate(cautions) if caution]
    if not strangers:
        return prediction
    log.warning(
        "%d of %d clips are unlike the training data, so their answers are marked as guesses. In %r, %s",
        *(len(strangers), len(cautions), prediction.source.names[strangers[0]], cautions[strangers[0]]),
    )
    for chances, outcomes in (
        (prediction.probabilities, len(prediction.classes)),
        (prediction.participation, 2),
    ):
        if chances is not None:
            chances[strangers] = 0.1 * chances[strangers] + 0.9 / outcomes
    return replace(prediction, cautions=cautions)
