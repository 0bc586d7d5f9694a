"""Frame numbers and times placed on each clip's own even grid of instants."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gmm_torch.data.cells import place
from gmm_torch.errors import InputError

MAX_FRAMES = 1_000_000  # in one clip: eleven hours at 25 Hz
JITTER = 0.25  # the share of a step by which a time stamp may miss the grid


class Grid(NamedTuple):
    """Row r is at frame ``first[n] + instant[r] * step[n]`` of its clip n."""

    instant: np.ndarray
    first: np.ndarray
    step: np.ndarray


def clock(rows: pd.DataFrame) -> str:
    """The column that orders the rows in time."""
    return "frame" if "frame" in rows else "time"


def shown(frame: float) -> str:
    """A frame number or time as it would be typed."""
    return np.format_float_positional(frame, precision=6, trim="-") if abs(frame) < 1e20 else str(frame)


def grid(rows: pd.DataFrame, clip: np.ndarray, step: float | None, was_cut: bool) -> Grid:
    """Find each clip's step, unless it is given, and refuse times that are irregular or astray.

    Whole frame numbers have the greatest step that divides their differences. Other times have their
    typical difference, so that rounding and a little jitter do no harm.
    """
    name = clock(rows)
    codes, values = pd.factorize(rows[name].to_numpy(), sort=True)
    entry, distinct = pd.factorize(clip * len(values) + codes, sort=True)
    owner, frames = distinct // len(values), values[distinct % len(values)]
    opens = np.diff(owner, prepend=-1) > 0
    starts = np.flatnonzero(opens)
    gaps = np.where(opens, 0, np.diff(frames, prepend=0))
    elapsed = frames - frames[starts][owner]

    def refuse(bad: np.ndarray, problem: str) -> None:
        if bad.any():
            row = (entry == bad.argmax()).argmax()
            where = f"{name} {shown(frames[bad.argmax()])} of clip {rows['clip'].iloc[row]!r}"
            raise InputError(f"{place(rows, row)}: {where} {problem}")

    astray = (
        "is far from the clip's other frames. Correct it or, if the recording is that long, "
        "cut it into clips with data.window=FRAMES."
    )
    refuse(elapsed > 2.0**62, astray)
    steps = np.full(len(starts), step) if step else _typical(gaps, owner)
    instants = np.round(elapsed / steps[owner])
    if not step:
        uneven = np.abs(elapsed / steps[owner] - instants) > JITTER
        whole = np.logical_and.reduceat(frames % 1 == 0, starts)
        counted = whole & (np.logical_or.reduceat(uneven, starts) | (name == "frame"))
        cure = f"data.step={steps[owner[uneven.argmax()]]:.3g}"
        refuse(uneven & ~counted[owner], f"is out of step with the rest. Correct it, or interpolate: {cure}.")
        steps = np.where(counted, np.gcd.reduceat(gaps.astype(np.int64), starts).clip(1), steps)
        instants = np.round(elapsed / steps[owner])
    seen = np.bincount(owner)[owner]
    leap = (gaps / steps[owner] > np.maximum(1000, 10 * seen)) & (not was_cut)
    early = leap & (np.arange(len(owner)) - starts[owner] < seen / 2)  # the stray lies before the leap
    refuse(np.roll(early, -1) | (leap & ~early), astray)
    refuse(
        instants >= MAX_FRAMES, f"is past the limit of {MAX_FRAMES:,} frames. Cut with data.window=FRAMES."
    )
    return Grid(instants.astype(np.int64)[entry], frames[starts], steps)


def _typical(gaps: np.ndarray, owner: np.ndarray) -> np.ndarray:
    """Each clip's mean step: its lower median gap counts the steps in every gap, and the span is divided."""
    median = pd.Series(np.where(gaps > 0, gaps, np.nan)).groupby(owner).quantile(0.5, interpolation="lower")
    counts = np.bincount(owner, np.round(gaps / median.fillna(1).to_numpy()[owner]))
    return np.where(counts > 0, np.bincount(owner, gaps) / counts.clip(1), 1)


def regular(rows: pd.DataFrame, series: list[str], step: float) -> pd.DataFrame:
    """The ``series`` columns interpolated every ``step`` from each clip's first frame.

    A gap that is longer than both the step and 2.5 times the track's usual interval stays a gap.
    """
    name = clock(rows)
    track = rows.groupby(["clip", "track"], observed=True, sort=False).ngroup().to_numpy()
    order = np.lexsort((rows[name].to_numpy(), track))
    rows, track = rows.iloc[order], track[order]
    first = rows[name].groupby(rows["clip"].array, observed=True).transform("min").to_numpy()
    at = (rows[name].to_numpy() - first) / step
    gap = np.where(np.diff(track, append=-1) == 0, np.diff(at, append=0), np.nan)
    usual = pd.Series(gap).groupby(track).transform("median").to_numpy()
    bridged = gap <= np.maximum(2.5 * usual, 1)
    low = np.ceil(at - 1e-4)
    counts = np.where(bridged, np.ceil(at + gap - 1e-4) - low, low <= at + 1e-4)
    if counts.sum() > 100 * len(rows):
        raise InputError(f"data.step={step} is over 100 times finer than the recording. Give a larger step.")
    source = np.repeat(np.arange(len(rows)), counts.astype(int))
    instant = low[source] + np.arange(len(source)) - source.searchsorted(source)
    share = np.where(bridged[source], (instant - at[source]) / gap[source], 0).clip(0)[:, None]
    values = rows[series].to_numpy(np.float64)
    mixed = values[source] * (1 - share) + values[source + bridged[source]] * share
    return rows.iloc[source].assign(
        **{name: first[source] + instant * step}, **dict(zip(series, mixed.T, strict=True))
    )
