"""Tidy rows packed into :class:`Clips`, and unpacked again."""

import re
import zlib
from typing import Any

import numpy as np
import pandas as pd
import torch

from gmm_torch.clips import Clips
from gmm_torch.data import cells, timing
from gmm_torch.data.options import Options
from gmm_torch.errors import InputError

MAX_TRACKS = 20_000  # in one clip
MAX_VALUES = 1_000_000_000  # in the padded batch: 4 GB as float32
# A batch of over LARGE cells may be at most PADDING times the size of the rows that it holds.
LARGE, PADDING = 20_000_000, 20
MAX_COORDINATE = 1e15


def series(rows: pd.DataFrame) -> dict[str, list[str]]:
    """For each tensor with a value at every sighting, its columns."""
    features = sorted((name for name in rows if re.fullmatch(r"feature_\d+", name)), key=_natural)
    found = {"positions": ["x", "y"], "sizes": ["width", "height"] * ("width" in rows), "features": features}
    return {name: columns for name, columns in found.items() if columns}


def _natural(name: str) -> tuple[str, str]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(24), name), name


def ranked(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Each row's rank among the distinct names, and those names, with 2 before 10."""
    text = column.astype("category").array
    starts, lengths = cells.runs(text.codes)
    codes, distinct = pd.factorize(text[starts])
    names = np.asarray(distinct, object)
    order = sorted(range(len(names)), key=list(map(_natural, names)).__getitem__)
    return np.argsort(order)[codes].repeat(lengths), names[order]


def without_repeats(rows: pd.DataFrame, options: Options) -> pd.DataFrame:
    """Drop rows that repeat a sighting, and refuse a track that is in two places at once."""
    name = timing.clock(rows)
    ids, frames = (
        [rows[each].astype("category").array.codes for each in ("clip", "track")],
        rows[name].to_numpy(),
    )
    starts, _ = cells.runs(*ids)
    advances = np.append(True, frames[1:] > frames[:-1])
    advances[starts] = True
    if advances.all() and pd.MultiIndex.from_arrays([each[starts] for each in ids]).is_unique:
        return rows
    sighting = rows.groupby(["clip", "track", name], observed=True, sort=False).ngroup().to_numpy()
    if sighting.max() + 1 == len(rows):
        return rows
    repeats = pd.Series(sighting).duplicated().to_numpy()
    later = np.flatnonzero(repeats)
    earlier = np.flatnonzero(~repeats)[sighting[later]]
    columns = [column for each in series(rows).values() for column in each]
    differs = (rows.iloc[later][columns].to_numpy() != rows.iloc[earlier][columns].to_numpy()).any(1)
    if differs.any():
        row = rows.iloc[later[differs.argmax()]]
        raise InputError(
            f"{cells.place(rows, later[differs.argmax()])}: track {row['track']!r} of clip {row['clip']!r} "
            f"is in two places at {name} {timing.shown(row[name])}; the other is in "
            f"{cells.place(rows, earlier[differs.argmax()])}. Delete one row or, if other columns tell them "
            "apart, name those too, as in data.columns.track=[team,number] or data.columns.clip=[game,play]."
        )
    return options.drop(rows, {"that repeat another": repeats})


def pack(rows: pd.DataFrame, clip: np.ndarray, names: np.ndarray, options: Options) -> Clips:
    """The batch of ``rows``, of which row r belongs to the clip ``names[clip[r]]``."""
    track, ids = ranked(rows["track"])
    opening, lengths = cells.runs(clip, track)
    member, members = pd.factorize(clip[opening] * len(ids) + track[opening], sort=True)
    owner = members // len(ids)
    starts = owner.searchsorted(np.arange(len(names)))
    slots = np.arange(len(members)) - starts[owner]
    grid = timing.grid(rows, clip, options.step, was_cut=options.window is not None)
    shape = (len(names), int(slots.max()) + 1, int(grid.instant.max()) + 1)
    _check_size(rows, shape, widest=names[owner[slots.argmax()]], longest=names[clip[grid.instant.argmax()]])
    cell = ((owner * shape[1] + slots) * shape[2])[member].repeat(lengths) + grid.instant
    mask = np.zeros(shape, bool)
    mask.reshape(-1)[cell] = True
    if mask.sum() < len(rows):
        cure = "nearly the time of another row of its track. Delete one, or interpolate with data.step."
        cells.refuse(rows, pd.Series(cell).duplicated().to_numpy(), timing.clock(rows), cure)
    tensors, dtype = {"mask": mask}, _dtype(rows, clip)
    for name, columns in series(rows).items():
        tensors[name] = np.zeros((*shape, len(columns)), dtype)
        for axis, column in enumerate(columns):
            values = rows[column].to_numpy()
            cure = "but other rows have a value there, and none so large. Give every file the same columns."
            cells.refuse(rows, ~(np.abs(values) < MAX_COORDINATE), column, cure)
            tensors[name].reshape(-1, len(columns))[cell, axis] = values
    for column in ("participant", "role"):
        if column in rows:
            codes = _role_codes(rows) if column == "role" else rows[column].fillna(-1).to_numpy(np.int64)
            tensors[f"{column}s"] = np.full(shape[:2], -1)
            tensors[f"{column}s"][owner, slots] = per_track(codes, member.repeat(lengths), column, options)
    content: dict[str, Any] = {name: torch.from_numpy(array) for name, array in tensors.items()}
    return Clips(
        names=tuple(names),
        track_ids=tuple(map(tuple, np.split(ids[members % len(ids)], starts[1:]))),
        first_frames=_plain(grid.first),
        frame_steps=_plain(grid.step),
        **content,
    )


def _plain(values: np.ndarray) -> tuple[float, ...]:
    return tuple(int(value) if value % 1 == 0 else value for value in values.tolist())


def _check_size(rows: pd.DataFrame, shape: tuple[int, int, int], widest: str, longest: str) -> None:
    count, tracks, instants = shape
    size = count * tracks * instants
    cure = "Cut long recordings with data.window=FRAMES"
    if tracks > MAX_TRACKS:
        raise InputError(
            f"Clip {widest!r} has {tracks:,} tracks, and the limit is {MAX_TRACKS:,}. "
            f"{cure}, or check that data.columns.track and data.columns.clip name the right columns."
        )
    if size > max(LARGE, PADDING * len(rows)) or size * sum(map(len, series(rows).values())) > MAX_VALUES:
        raise InputError(
            f"{len(rows):,} rows would take {size:,} cells, as each of {count:,} clips is padded to the "
            f"{instants:,} frames of {longest!r} and the {tracks:,} tracks of {widest!r}. "
            f"{cure}, or read fewer clips at a time."
        )


def _dtype(rows: pd.DataFrame, clip: np.ndarray) -> type:
    """float32, unless its rounding would exceed 1/50,000 of some clip's extent, as with map coordinates."""
    if all(-10_000 <= rows[axis].to_numpy().min() <= rows[axis].to_numpy().max() <= 10_000 for axis in "xy"):
        return np.float32
    groups = rows[["x", "y"]].groupby(clip)
    low, high = groups.min().to_numpy(), groups.max().to_numpy()
    extent, size = (high - low).max(1), np.maximum(-low, high).max(1)
    coarse = (size * 2.0**-24 > extent / 50_000) & (size > 10_000)
    return np.float64 if coarse.any() else np.float32


def _role_codes(rows: pd.DataFrame) -> np.ndarray:
    """Numbers are their own codes. A name's code follows from the name alone, so that files agree."""

    def code(name: str) -> int:
        return int(name) if re.fullmatch(r"-1|\d{1,9}", name) else zlib.crc32(name.casefold().encode())

    return cells.convert(pd.Categorical(rows["role"]), code, -1)


def per_track(codes: np.ndarray, member: np.ndarray, column: str, options: Options) -> np.ndarray:
    """Each track's commonest known code, or -1."""
    starts, lengths = cells.runs(member, codes)
    runs = pd.DataFrame({"member": member[starts], "code": codes[starts], "rows": lengths})
    runs = runs[runs["code"] >= 0]
    result = np.full(member.max() + 1, -1)
    result[runs["member"]] = runs["code"]
    if (result[runs["member"]] != runs["code"]).any():
        votes = runs.groupby(["member", "code"])["rows"].sum()
        ranking = votes.sort_values(ascending=False, kind="stable").index.to_frame(index=False)
        winners = ranking.drop_duplicates("member")
        result[winners["member"]] = winners["code"]
        changed = ranking["member"][ranking.duplicated("member")].nunique()
        options.count(f"Tracks whose {column} changes, and which got the commonest", changed)
    return result


def to_table(clips: Clips) -> pd.DataFrame:
    """The tidy table of ``clips``: a row for each sighting, with the user's ids and frame numbers.

    Labels and attributes are columns too, so that reading the table gives the clips back, but for views.
    """
    clips = clips.to("cpu")
    clip, slot, instant = np.nonzero(clips.mask.numpy())
    starts = np.cumsum([0, *map(len, clips.track_ids)])
    frame = np.round(np.array(clips.first_frames)[clip] + np.array(clips.frame_steps)[clip] * instant, 6)
    rows: dict[str, Any] = {
        "clip": pd.Index(clips.names).take(clip),
        "track": pd.Index([name for ids in clips.track_ids for name in ids]).take(starts[clip] + slot),
        "frame": frame.astype(np.int64) if (frame % 1 == 0).all() else frame,
    }
    features = [] if clips.features is None else [f"feature_{n}" for n in range(clips.features.shape[-1])]
    for tensor, columns in (
        (clips.positions, "xy"),
        (clips.sizes, ("width", "height")),
        (clips.features, features),
    ):
        if tensor is not None:
            rows |= dict(zip(columns, tensor.detach().numpy()[clip, slot, instant].T, strict=True))
    for name, tensor, dtype in (
        ("participant", clips.participants, "boolean"),
        ("role", clips.roles, "Int64"),
    ):
        if tensor is not None:
            codes = pd.Series(tensor.numpy()[clip, slot])
            rows[name] = codes.clip(0).astype(dtype).mask(codes < 0).array
    for name, values in ({"label": clips.labels, "mirrored": clips.mirrored} | clips.attributes).items():
        if name not in rows and any(value is not None for value in values):
            rows[name] = pd.Index(values).take(clip)
    return pd.DataFrame(rows)
