"""Any table of tracks, mapped onto the columns that the rest of the reader knows."""

import re
from typing import Any

import numpy as np
import pandas as pd

from gmm_torch.data import cells
from gmm_torch.data.cells import FILE
from gmm_torch.data.names import find, key, usual
from gmm_torch.data.options import Options
from gmm_torch.data.tables import header, is_headerless
from gmm_torch.errors import InputError

_IDS = ("clip", "track")
_NUMBERS = ("frame", "time", "x", "y", "left", "top", "width", "height")
OURS = (*_IDS, *_NUMBERS, "participant", "role", "label", "mirrored")
FEATURE = re.compile(r"feature(\d+)")


def given(options: Options) -> dict[str, list[str]]:
    """The user's mapping, with a list of the file's columns for each of ours."""
    if unknown := [name for name in options.columns if name not in OURS]:
        raise InputError(f"data.columns has no {unknown[0]!r}. It maps {', '.join(OURS)} to your columns.")
    return {
        ours: [str(theirs)] if isinstance(theirs, str | int) else list(map(str, theirs))
        for ours, theirs in options.columns.items()
    }


def choose(names: list[str], options: Options) -> dict[str, list[str]]:
    """For each of our columns, those of the file: by the user's mapping, or else by their usual names."""
    chosen = {ours: [find(names, n) or n for n in theirs] for ours, theirs in given(options).items()}
    free = [name for name in names if not any(name in theirs for theirs in chosen.values())]
    found = {ours: [name] for ours in OURS if ours not in chosen and (name := usual(free, ours))}
    if "clip" in found and key(found["clip"][0]).startswith("play") and (game := usual(free, "game")):
        found["clip"].insert(0, game)  # plays are numbered within games
    chosen |= found
    if "x" in chosen or not {"left", "top", "width", "height"} <= set(chosen):
        chosen = {ours: theirs for ours, theirs in chosen.items() if ours not in ("left", "top")}
    if not {"width", "height"} <= set(chosen):  # one without the other is something else, a stature perhaps
        chosen = {ours: theirs for ours, theirs in chosen.items() if ours not in ("width", "height")}
    if "frame" in chosen and options.cuts is None:
        chosen.pop("time", None)
    return chosen


def plan(names: list[str], options: Options) -> dict[str, type]:
    """Which columns of a text file are text and which are numbers."""
    if is_headerless(names):
        return dict.fromkeys(names, float)
    kinds: dict[str, type] = {name: float if FEATURE.fullmatch(key(name)) else str for name in names}
    for ours, theirs in choose(names, options).items():
        kinds |= {name: float if ours in _NUMBERS else str for name in theirs if name in names}
    return kinds


def tidy(table: pd.DataFrame, chosen: dict[str, list[str]], clip: str, options: Options) -> pd.DataFrame:
    """The rows that have a position, under our column names and typed. Further columns are left as they are.

    ``clip`` names the one clip of a table that has no clip column.
    """
    _require(table, chosen)
    if renamed := [
        f"{ours} is {' with '.join(theirs)}" for ours, theirs in chosen.items() if theirs != [ours]
    ]:
        options.say(f"Columns: {', '.join(renamed)}.")
    features = {name: f"feature_{int(m[1])}" for name in header(table) if (m := FEATURE.fullmatch(key(name)))}
    used = {theirs[-1] for theirs in chosen.values()} | set(features)
    rows: dict[str, Any] = {name: table[name] for name in table if name not in used and name not in OURS}
    for ours, theirs in chosen.items():
        if ours in _NUMBERS:
            parse = cells.times if ours in ("frame", "time") else cells.numbers
            rows[ours] = parse(table, theirs[0], options.decimal)
        elif ours == "participant":
            rows[ours] = cells.flags(table, theirs[0])
        else:
            missing = cells.MISSING if ours == "role" else ("",)
            rows[ours] = cells.join([cells.text(table, name, missing) for name in theirs])
    rows |= {ours: cells.numbers(table, theirs, options.decimal) for theirs, ours in features.items()}
    for ours in ("width", "height") if "width" in rows else ():
        cells.refuse(
            table, rows[ours] < 0, chosen[ours][0], "but a size cannot be negative. Correct the cell."
        )
    if "left" in rows:
        rows["x"], rows["y"] = rows.pop("left") + rows["width"] / 2, rows.pop("top") + rows["height"] / 2
    if "clip" not in rows:
        rows["clip"] = cells.categories(np.zeros(len(table), np.int8), [clip])
    for ours in _IDS:
        if ours in chosen and len(table) and key(rows[ours][-1]) in ("total", "totals", "sum"):
            is_total = rows[ours] == rows[ours][-1]
            cure = "so this is a row of totals and no sighting. Delete it."
            cells.refuse(table, is_total & (is_total.sum() == 1), chosen[ours][-1], cure)
    unseen = np.isnan(rows["x"]) | np.isnan(rows["y"])
    clock = "frame" if "frame" in rows else "time"
    needed = {ours: chosen[ours] for ours in (*_IDS, clock, "width", "height") if ours in chosen}
    for ours, theirs in (needed | {ours: [theirs] for theirs, ours in features.items()}).items():
        cure = "but the row has a position. Fill the cell or delete the row."
        cells.refuse(table, pd.isna(rows[ours]) & ~unseen, theirs[-1], cure)
    return options.drop(pd.DataFrame(rows, index=table.index, copy=False), {"without a position": unseen})


def _require(table: pd.DataFrame, chosen: dict[str, list[str]]) -> None:
    names, file = header(table), table[FILE].cat.categories[0]
    has = f"Its header has: {', '.join(names)[:300]}."
    if is_headerless(names):
        has = f"It has no header, so its columns are called 1 to {len(names)}."
    for ours, theirs in chosen.items():
        if absent := [name for name in theirs if name not in names]:
            raise InputError(f"{file} has no column {absent[0]!r}, which data.columns.{ours} names. {has}")
    stand_ins = {"track": "track", "frame": "time", "x": "left", "y": "top"}
    if absent := [ours for ours, other in stand_ins.items() if ours not in chosen and other not in chosen]:
        cure = " ".join(f"data.columns.{ours}=NAME" for ours in absent)
        soccer = " For a soccer provider's own files, give data.provider." if len(absent) > 2 else ""
        raise InputError(f"{file} has no column for {', '.join(absent)}. {has} Name yours: {cure}.{soccer}")
