"""What is known of each clip as a whole: its label, its camera and any further columns."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
import torch

from gmm_torch.clips import Clips
from gmm_torch.data import cells
from gmm_torch.data.columns import FEATURE, OURS, choose
from gmm_torch.data.names import VIEW, find, key, usual
from gmm_torch.data.options import Options, Table
from gmm_torch.data.tables import header, load
from gmm_torch.errors import InputError

type Record = tuple[str | None, ...]


def _spelling(name: str) -> str:
    """ "Game" and "GAME" become "game"; "gameId" stays."""
    return name.lower() if name.isupper() or name.istitle() or key(name) in OURS else name


def further(table: pd.DataFrame, besides: Collection[str | None] = ()) -> dict[str, pd.Categorical]:
    """The other columns of a table with a row a clip, as text."""
    return {_spelling(name): cells.text(table, name) for name in header(table) if name not in besides}


def match(table: pd.DataFrame, column: str, names: Sequence[str]) -> np.ndarray:
    """For each row, the position in ``names`` of the clip that it names, with or without leading zeros."""
    index = {name: n for n, name in enumerate(names)}
    bare = pd.Series(range(len(names)), [name.lstrip("0") for name in names])
    loose = bare[~bare.index.duplicated(keep=False)].to_dict()
    found = cells.convert(
        cells.text(table, column), lambda name: index.get(name, loose.get(name.lstrip("0"), -1)), -1
    )
    cure = (
        f"which is no clip of the tracks. Their names begin {list(names[:3])}. Correct it or delete the row."
    )
    cells.refuse(table, found < 0, column, cure)
    return found


def from_tracks(rows: pd.DataFrame, clip: np.ndarray, count: int, options: Options) -> dict[str, Record]:
    """The further columns of the tracks that have one value in each of the ``count`` clips."""
    records, unused, clip = {}, [], clip.astype(np.min_scalar_type(count))
    for name in header(rows):
        if (name in OURS and name not in ("label", "mirrored")) or FEATURE.fullmatch(key(name)):
            continue
        is_label, column = key(name) == key(options.label or ""), rows[name].array
        # Lists and measurements are told apart from facts about clips before any cell is cleaned.
        is_text = isinstance(column, pd.Categorical) and len(column.categories) <= 3 * count
        if not (
            is_text or is_label or (pd.api.types.is_scalar(column[0]) and rows[name].nunique() <= 3 * count)
        ):
            unused.append(name)
            continue
        column = cells.text(rows, name)
        changes, _ = cells.runs(clip, column.codes)
        record, clash = _record(column[changes], clip[changes], count)
        if not clash.any():
            records[_spelling(name)] = record
        elif is_label:
            cells.refuse(
                rows.iloc[changes], clash, name, "unlike another row of its clip. A clip has one label."
            )
        else:
            unused.append(name)
    if unused:
        options.say(f"Columns that vary within a clip and are not used: {', '.join(unused)}.")
    return records


def _record(column: pd.Categorical, clip: np.ndarray, count: int) -> tuple[Record, np.ndarray]:
    """Each clip's value, and the rows that give their clip another."""
    codes = np.full(count, -1, column.codes.dtype)
    np.maximum.at(codes, clip, column.codes)
    clash = (column.codes >= 0) & (column.codes != codes[clip])
    return tuple(np.array([*column.categories, None], object)[codes]), clash


def _keyed(source: Table, clips: Clips, options: Options) -> tuple[pd.DataFrame, np.ndarray]:
    """A table that has a row a clip, and the clip of each row. A recording's row serves all its cuts."""
    table = load(source, known=[options.label or ""])
    names = header(table)
    mapped = choose(names, options).get("clip", [])
    columns = [name] if (name := find(names, "clip")) else mapped
    if not columns or not set(columns) <= set(names):
        file = table[cells.FILE].cat.categories[0]
        raise InputError(f"{file} needs a column named clip. Its header has: {', '.join(names)}.")
    named = cells.join([cells.text(table, name) for name in columns])
    table = table.drop(columns=columns[-1]).assign(clip=named)
    if "recording" not in clips.attributes or named.isin(clips.names).any():
        return table, match(table, "clip", clips.names)
    owner, recordings = pd.factorize(np.array(clips.attributes["recording"], str))
    listed = pd.DataFrame({"owner": match(table, "clip", recordings.tolist()), "row": range(len(table))})
    pairs = listed.merge(pd.DataFrame({"owner": owner, "clip": range(len(clips))}))
    return table.iloc[pairs["row"]], pairs["clip"].to_numpy()


def labelled(clips: Clips, source: Table | None, options: Options) -> Clips:
    """The clips with labels and further attributes, from the table ``source`` or their own attributes."""
    where, records = "The tracks have", dict(clips.attributes)
    if source is not None:
        table, clip = _keyed(source, clips, options)
        where = f"{table[cells.FILE].cat.categories[0]} has"
        records = {name: values for name, values in records.items() if name not in ("label", "mirrored")}
        for name, column in further(table, ["clip"]).items():
            record, clash = _record(column, clip, len(clips))
            if name in ("label", "mirrored") or key(name) == key(options.label or ""):
                cure = "unlike another row for the same clip. Delete one of them."
                cells.refuse(table.assign(**{name: column}), clash, name, cure)
            if not clash.any():
                records[name] = record
    wanted = find(records, str(options.label or "label"))
    if wanted is None and (source is not None or options.label):
        raise InputError(
            f"{where} no column {options.label or 'label'!r} with one value a clip. "
            f"Choose one with data.label=NAME from: {', '.join(records) or 'none'}."
        )
    labels, mirrored = records.get(wanted or "", ()), records.pop("mirrored", ())
    if records.pop("label", labels) is not labels:
        mirrored = ()  # it tells the mirror image of other labels than these
    # In R's files NA stands for "no mirror image", unless it is a class.
    mirrored = tuple(None if name in cells.MISSING and name not in labels else name for name in mirrored)
    classes = set(labels) - {None}
    if unlabelled := labels.count(None):
        options.say(f"Clips without a label: {unlabelled:,} of {len(labels):,}.")
    alike = len(classes) - len({key(name) for name in classes})
    options.count("Labels that differ from another only in case or punctuation, and are kept apart", alike)
    return clips.replace(labels=labels, mirrored=mirrored if labels else (), attributes=records)


def filmed(clips: Clips, source: Table, options: Options) -> Clips:
    """The clips with the homographies in the table ``source``; zero for the clips that it omits."""
    table, clip = _keyed(source, clips, options)
    entries = []
    for name in VIEW:
        if (column := usual(header(table), name)) is None:
            raise InputError(
                f"{table[cells.FILE].cat.categories[0]} has no column {name}. It needs h11 to h33."
            )
        entries.append(cells.numbers(table, column, options.decimal))
        cells.refuse(table, np.isnan(entries[-1]), column, "but a view needs all nine numbers.")
    given = np.stack(entries, -1).reshape(-1, 3, 3)
    views = np.zeros((len(clips), 3, 3))
    views[clip] = given
    cells.refuse(
        table, (views[clip] != given).any((1, 2)), "clip", "which has two views. Delete one of them."
    )
    cells.refuse(
        table, np.linalg.det(given) == 0, "clip", "whose view is singular. Correct it or delete the row."
    )
    return clips.replace(views=torch.from_numpy(views).to(clips.dtype))
