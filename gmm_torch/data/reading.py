"""Tidy tables to clips and back."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from gmm_torch.clips import Clips
from gmm_torch.data.tables import read_table

Source = str | Path | pd.DataFrame


def _load(source: Source) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return source
    path = Path(source)
    return pd.concat([read_table(p) for p in sorted(path.iterdir())]) if path.is_dir() else read_table(path)


def _codes(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    codes, values = pd.factorize(column)
    names = np.array([str(v) for v in values], object)
    keys = [re.sub(r"\d+", lambda m: m[0].zfill(20), n) for n in names]
    order = np.argsort(keys)
    return np.append(np.argsort(order), -1)[codes], names[order]


def read(tracks: Source, labels: Source | None = None, views: Source | None = None) -> Clips:
    """Read a tidy table of tracks, with labels and views if given."""
    rows = _load(tracks)
    clip, names = _codes(rows["clip"])
    track, ids = _codes(rows["track"])
    pair, pairs = pd.factorize(clip * len(ids) + track, sort=True)
    starts = np.searchsorted(pairs // len(ids), np.arange(len(names)))
    slot = pair - starts[clip]
    frame = rows["frame"].astype(float).to_numpy().astype(int)
    first = pd.Series(frame).groupby(clip).min().to_numpy()
    instant = frame - first[clip]
    shape = (len(names), slot.max() + 1, instant.max() + 1)

    def dense(columns: list[str]) -> Any:
        if not columns or columns[0] not in rows:
            return None
        values = np.zeros((*shape, len(columns)), np.float32)
        values[clip, slot, instant] = rows[columns].astype(float).to_numpy()
        return torch.from_numpy(values)

    mask = np.zeros(shape, bool)
    mask[clip, slot, instant] = True
    more: dict[str, Any] = {}
    for column, name in (("participant", "participants"), ("role", "roles")):
        if column in rows:
            codes = np.full(shape[:2], -1)
            values = rows[column]
            codes[clip, slot] = values.isin([True, "True", "1"]) if column != "role" else _codes(values)[0]
            more[name] = torch.from_numpy(codes)
    if labels is not None:
        table = _load(labels).astype(str).set_index("clip").reindex(names)
        records = {c: tuple(None if pd.isna(v) else v for v in table[c]) for c in table}
        more |= {"labels": records.pop("label"), "mirrored": records.pop("mirrored", ())}
        more["attributes"] = records
    if views is not None:
        table = _load(views).astype({"clip": str}).set_index("clip").reindex(names)
        h = table[[f"h{i}{j}" for i in "123" for j in "123"]].astype(float).fillna(0).to_numpy()
        more["views"] = torch.tensor(h, dtype=torch.float32).reshape(-1, 3, 3)
    return Clips(
        dense(["x", "y"]),
        torch.from_numpy(mask),
        sizes=dense(["width", "height"]),
        features=dense([c for c in rows if c.startswith("feature_")]),
        names=tuple(names),
        track_ids=tuple(map(tuple, np.split(ids[pairs % len(ids)], starts[1:]))),
        first_frames=tuple(first.tolist()),
        **more,
    )


def to_table(clips: Clips) -> pd.DataFrame:
    """The tidy table of ``clips``: a row for each sighting, with the user's ids and frame numbers."""
    clips = clips.to("cpu")
    clip, slot, instant = np.nonzero(clips.mask.numpy())
    starts = np.cumsum([0, *map(len, clips.track_ids)])
    frame = np.array(clips.first_frames)[clip] + np.array(clips.frame_steps)[clip] * instant
    xy = clips.positions.detach().numpy()[clip, slot, instant]
    rows = {
        "clip": np.array(clips.names, object)[clip],
        "track": np.array([i for ids in clips.track_ids for i in ids], object)[starts[clip] + slot],
        "frame": frame,
        "x": xy[:, 0],
        "y": xy[:, 1],
    }
    if clips.sizes is not None:
        rows["width"], rows["height"] = clips.sizes.detach().numpy()[clip, slot, instant].T
    if clips.participants is not None:
        rows["participant"] = clips.participants.numpy()[clip, slot] == 1
    return pd.DataFrame(rows)
