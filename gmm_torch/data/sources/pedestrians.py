"""The headerless tables of MOTChallenge and of ETH and UCY."""

from pathlib import Path

import numpy as np
import pandas as pd

from gmm_torch.data import cells
from gmm_torch.data.names import find
from gmm_torch.data.options import Options
from gmm_torch.data.tables import header, is_headerless

_MOT = ["frame", "track", "left", "top", "width", "height", "conf"]
_OBSMAT = {"1": "frame", "2": "track", "3": "x", "5": "y"}  # then z, and three velocities
_SHORT = {"1": "frame", "2": "track", "3": "x", "4": "y"}
_BESIDE_TRACKS = ("det.txt", "groups.txt")


def may_hold_tracks(path: Path, width: int) -> bool:
    """Whether a headerless file in a data set's folder is tracks, not detections, groups or a homography."""
    return width >= 4 and path.name not in _BESIDE_TRACKS


def named(table: pd.DataFrame, options: Options) -> pd.DataFrame:
    """The table with a header, if it has one of these layouts, and without the boxes flagged to ignore."""
    names = header(table)
    if is_headerless(names) and len(names) in (4, *range(6, 11)):
        values = {name: cells.numbers(table, name, options.decimal) for name in names}
        if len(names) == 4 or (len(names) == 8 and not np.nan_to_num([values["4"], values["7"]]).any()):
            layout = _SHORT if len(names) == 4 else _OBSMAT
            options.say(f"ETH/UCY layout: columns {', '.join(layout)} are frame, track, x and y.")
            return table[[*layout, cells.FILE]].rename(columns=layout)
        if not ((values["5"] < 0) | (values["6"] < 0) | (values["2"] % 1 > 0)).any():
            options.say("MOTChallenge layout: frame, track, left, top, width, height. Positions are centres.")
            layout = dict(zip(names, _MOT, strict=False))
            table = table[[*layout, cells.FILE]].rename(columns=layout)
            cure = "so this is a detection without an identity. Run a tracker over the detections first."
            cells.refuse(table, values["2"] == -1, "track", cure)
    names = header(table)
    if (column := find(names, "conf")) and (find(names, "left") or find(names, "bb_left")):
        flag = cells.numbers(table, column, options.decimal)
        if np.array_equal(np.unique(flag), [0, 1]):  # in a tracker's output it is a score, not a flag
            table = options.drop(table, {"that the ground truth flags to ignore": flag == 0})
        table = table.drop(columns=column)
    return table
