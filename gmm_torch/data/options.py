"""The settings of one reading, and its account of what was understood and left out."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from gmm_torch.errors import InputError

log = logging.getLogger("gmm_torch.data")

type Table = str | Path | pd.DataFrame


@dataclass
class Options:
    """How to read. Each is a keyword of :func:`gmm_torch.read` and a ``data.NAME=`` of the command line.

    Attributes:
        columns: from our name for a column to the file's, or to several that together make an id.
        label: the column that holds each clip's class.
        decimal: "." or ",", for numbers such as 1,234 that do not show which they use.
        window: cut into clips of this many frames. For NFL plays, the frames to keep from the snap on.
        cuts: a table of the stretches that become clips, with columns ``start`` and ``end``.
        step: interpolate the tracks every so many frames.
        event: for NFL plays, the event at which the window opens in place of the snap, or "first".
        offset: for NFL plays, frames from that event to the opening of the window.
        ball: keep the ball as a track.
        participants_only: leave out the tracks that are marked as not taking part.
        provider: the kloppy provider, such as "tracab", whose files these are.
    """

    columns: Mapping[str, str | int | Sequence[str | int]] = field(default_factory=dict)
    label: str | None = None
    decimal: str | None = None
    window: float | None = None
    cuts: Table | None = None
    step: float | None = None
    event: str | None = None
    offset: int = 0
    ball: bool = False
    participants_only: bool = False
    provider: str | None = None

    def __post_init__(self) -> None:
        for name in ("window", "step"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, int | float) and 0 < value < np.inf):
                raise InputError(f"data.{name} must be a positive number of frames, not {value!r}.")
        if not isinstance(self.offset, int):
            raise InputError(f"data.offset must be a whole number of frames, not {self.offset!r}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"data.decimal must be '.' or ',', not {self.decimal!r}.")
        if self.window is not None and self.cuts is not None:
            raise InputError("Give data.window or data.cuts, not both.")
        self.columns = {ours: theirs for ours, theirs in self.columns.items() if theirs is not None}
        self._understood: dict[str, None] = {}
        self._counts: Counter[str] = Counter()

    def say(self, what: str) -> None:
        """Record how the input was understood."""
        self._understood[what] = None

    def count(self, what: str, number: int | np.integer = 1) -> None:
        """Record something that was left out or is in doubt. Counts add up over files."""
        self._counts[what] += int(number)

    def drop(self, rows: pd.DataFrame, reasons: Mapping[str, np.ndarray]) -> pd.DataFrame:
        """``rows`` without those that a reason marks, each counted once. No row is lost any other way."""
        kept = np.ones(len(rows), bool)
        for reason, unwanted in reasons.items():
            self.count(f"Left out, rows {reason}", np.count_nonzero(unwanted & kept))
            kept &= ~unwanted
        return rows if kept.all() else rows[kept]

    def account(self) -> list[str]:
        """The counts so far, a line each."""
        return [f"{what}: {number:,}" for what, number in self._counts.items() if number]

    def report(self) -> None:
        """Log what was recorded."""
        for what in self._understood:
            log.info(what)
        for line in self.account():
            log.warning(line)
