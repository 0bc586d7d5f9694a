"""What every trainable method offers to training, storage and the command line."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar

import pandas as pd
import torch
from torch import Tensor, nn

from gmm_torch.clips import Clips
from gmm_torch.errors import InputError


@dataclass(frozen=True)
class Settings:
    """How gradient descent runs. Each method subclasses this with its own settings, all primitives."""

    steps: int = 0
    batch_size: int = 32
    learning_rate: float = 3e-3
    weight_decay: float = 0.05


@dataclass(frozen=True)
class Prediction:
    """A model's answers for a batch.

    Attributes:
        source: the clips that were asked about.
        classes: the names of the C classes.
        probabilities: (N, C), from a method that names what the group does.
        participation: (N, P) probability that each track takes part, from a method that says.
        evidence: further answers by name, each with one entry a clip.
    """

    source: Clips
    classes: tuple[str, ...] = ()
    probabilities: Tensor | None = None
    participation: Tensor | None = None
    evidence: dict[str, Any] = field(default_factory=dict)

    @property
    def labels(self) -> list[str]:
        """The likeliest class of each clip."""
        return [] if self.probabilities is None else [self.classes[c] for c in self.probabilities.argmax(1)]

    def tables(self) -> dict[str, pd.DataFrame]:
        """The rows of ``clips.csv`` and ``tracks.csv``, as far as the method answers for them."""
        tables = {}
        if self.probabilities is not None:
            best = self.probabilities.amax(1).cpu()
            tables["clips"] = pd.DataFrame(
                {"clip": self.source.names, "label": self.labels, "probability": best}
            )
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
        return tables


class Model(nn.Module):
    """A method that learns from clips.

    Fitting calls :meth:`prepare`, takes ``settings.steps`` gradient steps on :meth:`loss`, and calls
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
        self.settings: Any = self.settings_type(**settings)
        self.learned: dict[str, Any] = {}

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
    def predict(self, clips: Clips) -> Prediction:
        """Answer for any number of clips, in bounded memory."""
        if not self.learned:
            raise InputError(f"This {self.name} model has not been fitted. Call gm.fit(model, clips) first.")
        return self.answer(clips)
