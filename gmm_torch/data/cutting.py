"""Long recordings cut into clips, by a window or by a table of starts and ends."""

import numpy as np
import pandas as pd

from gmm_torch.data import cells, records
from gmm_torch.data.names import usual
from gmm_torch.data.options import Options, Table
from gmm_torch.data.tables import header, load
from gmm_torch.data.timing import clock, shown
from gmm_torch.errors import InputError


def by_window(rows: pd.DataFrame, window: float, options: Options) -> pd.DataFrame:
    """Consecutive windows from each recording's first frame, named RECORDING@FRAME. The last may be short."""
    frames = rows[clock(rows)]
    first = frames.groupby(rows["clip"].array, observed=True).transform("min").to_numpy()
    codes, starts = pd.factorize(first + window * np.floor((frames.to_numpy() - first) / window + 1e-6))
    opening = cells.categories(codes, [shown(start) for start in starts])
    options.say(f"Recordings are cut into windows of {shown(window)}.")
    return rows.assign(recording=rows["clip"], clip=cells.join([pd.Categorical(rows["clip"]), opening], "@"))


def by_table(rows: pd.DataFrame, source: Table, options: Options) -> pd.DataFrame:
    """A clip for each row of a table with ``start`` and ``end``, both included. Stretches may overlap.

    ``start_time`` and ``end_time`` refer to the time column. ``recording`` says which recording to cut,
    ``clip`` names the result, and further columns, a label among them, become the clip's.
    """
    cuts = load(source)
    names = header(cuts)
    timed = usual(names, "start") is None
    limits = [usual(names, f"{name}_time" if timed else name) or "" for name in ("start", "end")]
    if not all(limits) or cuts.empty or (timed and "time" not in rows):
        raise InputError(
            f"{cuts[cells.FILE].cat.categories[0]} needs rows with start and end, or with start_time and "
            f"end_time if the tracks have a time column. Its header has: {', '.join(names)}."
        )
    starts, ends = (cells.times(cuts, name, options.decimal) for name in limits)
    cells.refuse(cuts, np.isnan(starts), limits[0], "but each cut needs a start. Fill the cell.")
    cells.refuse(cuts, ~(starts <= ends), limits[1], "which does not follow the start. Correct the row.")
    recording, recordings = pd.factorize(rows["clip"])
    if column := usual(names, "recording"):
        wanted = records.match(cuts, column, list(recordings))
    elif len(recordings) == 1:
        wanted = np.zeros(len(cuts), int)
    else:
        raise InputError(
            f"The tracks hold {len(recordings)} recordings, such as {recordings[0]!r}. "
            "Say which to cut in a column of data.cuts named recording (or period)."
        )
    instants = rows["time" if timed else clock(rows)].to_numpy()
    order = np.lexsort((instants, recording))
    ordered = (recording + 1j * instants)[order]  # complex numbers sort by their real part first
    low, high = (ordered.searchsorted(wanted + 1j * each) for each in (starts - 1e-6, ends + 1e-6))
    options.count("Left out, cuts in which nothing was tracked", (low == high).sum())
    taken = np.concatenate([order[a:b] for a, b in zip(low, high, strict=True)])
    options.count("Left out, rows outside every cut", (np.bincount(taken, minlength=len(rows)) == 0).sum())
    facts = records.further(cuts, (*limits, column))
    facts["recording"] = cells.categories(wanted, list(recordings))
    opening = cells.categories(np.arange(len(cuts)), [shown(start) for start in starts])
    facts.setdefault("clip", cells.join([facts["recording"], opening], "@"))
    unnamed = facts["clip"].isna() | facts["clip"].duplicated()
    cells.refuse(
        cuts.assign(clip=facts["clip"]), unnamed, "clip", "but each cut needs a clip name of its own."
    )
    cut = np.repeat(np.arange(len(cuts)), high - low)
    return rows.iloc[taken].assign(**{name: values[cut] for name, values in facts.items()})
