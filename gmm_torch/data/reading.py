"""From files, folders and DataFrames to :class:`Clips`."""

import re
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import pandas as pd

from gmm_torch.clips import Clips
from gmm_torch.data import cells, columns, cutting, packing, records, tables, timing
from gmm_torch.data.options import Options, Table
from gmm_torch.data.sources import nfl, pedestrians, soccer
from gmm_torch.errors import InputError

_ARCHIVE = re.compile(r"\.(zip|tar|tgz|tar\.(gz|bz2|xz))$", re.IGNORECASE)


def read(tracks: Any, labels: Table | None = None, views: Table | None = None, **options: Any) -> Clips:
    """Read tracks, with their labels and views if given. Whatever is left out is counted in the log.

    Clips, and the tracks in each, are in the order of their ids, which are text. The result is float32,
    unless that would lose precision.

    Args:
        tracks: a CSV, TSV or Parquet file, a folder or archive of them, a DataFrame, a list of those, or a
            kloppy dataset. NFL, MOTChallenge and ETH/UCY files are known by their columns.
        labels: a table of ``clip, label`` and optionally ``mirrored``. Further columns become attributes.
        views: a table of ``clip, h11 ... h33``.
        options: see :class:`gmm_torch.data.options.Options`.
    """
    known = [each.name for each in fields(Options)]
    if unknown := sorted(set(options) - set(known)):
        raise InputError(f"Reading has no setting {unknown[0]!r}. It has: {', '.join(known)}.")
    settings = Options(**options)
    plays = labels if labels is not None and nfl.lists_plays(labels) else None
    rows = _rows(tracks, plays, settings)
    clip, names = packing.ranked(rows["clip"])
    clips = packing.pack(rows, clip, names, settings)
    clips = clips.replace(attributes=records.from_tracks(rows, clip, len(names), settings))
    is_joined = plays is not None and nfl.SNAPPED in rows
    clips = records.labelled(clips, None if is_joined else labels, settings)
    if views is not None:
        clips = records.filmed(clips, views, settings)
    settings.report()
    return clips


def _rows(tracks: Any, plays: Table | None, options: Options) -> pd.DataFrame:
    """The sightings of all the files, cut into clips."""
    name = str(tracks) if isinstance(tracks, str | Path) else "The input"
    if options.provider or soccer.is_dataset(tracks):
        parts = [soccer.rows(tracks, options)]
    else:
        sources = tracks if isinstance(tracks, list | tuple) else [tracks]
        parts = [part for source in sources for part in _parts(source, plays, options)]
    rows = packing.without_repeats(_joined(parts, name, options), options)
    if options.cuts is not None:
        rows = cutting.by_table(rows, options.cuts, options)
    elif options.window is not None and nfl.SNAPPED not in rows:
        rows = cutting.by_window(rows, options.window, options)
    if options.participants_only:
        if "participant" not in rows:
            raise InputError("data.participants_only needs tracks with a participant column.")
        member = rows.groupby(["clip", "track"], observed=True).ngroup().to_numpy()
        flags = packing.per_track(
            rows["participant"].fillna(-1).to_numpy(int), member, "participant", options
        )
        rows = options.drop(
            rows.assign(participant=1), {"of tracks that do not take part": flags[member] != 1}
        )
    if options.step is not None and len(rows):
        before = len(rows)
        rows = timing.regular(rows, [c for each in packing.series(rows).values() for c in each], options.step)
        options.say(f"{before:,} rows are interpolated to {len(rows):,}, every {options.step}.")
    return _joined([rows], name, options)


def _joined(parts: list[pd.DataFrame], name: str, options: Options) -> pd.DataFrame:
    parts = [part for part in parts if len(part)]
    if not parts:
        raise InputError(". ".join([f"{name} has no rows of tracks to read", *options.account()]) + ".")
    if len(parts) == 1:
        return parts[0]
    clips = pd.Series([clip for part in parts for clip in part["clip"].unique()])
    options.count("Clips that are joined from several files", clips[clips.duplicated()].nunique())
    rows = pd.concat(parts)
    clock = timing.clock(rows)
    cure = "unlike in other files. Give every file the same columns."
    cells.refuse(rows, rows[clock].isna().to_numpy(), clock, cure)
    return rows


def _parts(source: Table, plays: Table | None, options: Options) -> Iterator[pd.DataFrame]:
    """The tidy rows of each file of ``source``. A table without a clip column is named after its file."""
    if isinstance(source, pd.DataFrame):
        yield _tidy(tables.load(source), "clip", None, plays, options)
        return
    known = [name for names in columns.given(options).values() for name in names]

    def plan(names: list[str]) -> dict[str, type]:
        kinds = (nfl.plan if nfl.recognises(names, options) else columns.plan)(names, options)
        return dict.fromkeys(kinds, str) if options.decimal == "," else kinds  # or 1.234 would be parsed

    with _unpacked(tables.located(source)) as root:
        if not root.is_dir():
            table = tables.load(source, plan, known)
            yield _tidy(table, _clip_name(Path(root.name)), root.parent, plays, options)
            return
        found = sorted(path.relative_to(root) for path in root.rglob("*") if path.is_file())
        visible = [path for path in found if not any(part.startswith(".") for part in path.parts)]
        paths = [path for path in visible if tables.ENDING.search(path.name)]
        if not paths:
            raise InputError(f"{source} holds no CSV, TSV, TXT or Parquet file.")
        options.count("Left out, files that are not tables", len(visible) - len(paths))
        for path in paths:
            name = str(Path(source) / path)
            if len(paths) > 1 and not _has_tracks(root / path, name, known, options):
                options.count(f"Left out, files named {path.name} that hold no tracks")
                continue
            table = tables.load(root / path, plan, known, name)
            yield _tidy(table, _clip_name(path), (root / path).parent, plays, options)


def _has_tracks(path: Path, name: str, known: list[str], options: Options) -> bool:
    """Whether a file in a folder is meant as tracks, unlike its labels, a calibration or a read-me."""
    names = tables.peek(path, known, name)
    if tables.is_headerless(names):
        return pedestrians.may_hold_tracks(path, len(names))
    chosen = columns.choose(names, options)
    return any(set(chosen.get(ours, [""])) <= set(names) for ours in ("x", "y", "left", "frame"))


def _clip_name(path: Path) -> str:
    return tables.ENDING.sub("", path.as_posix()).removesuffix("/gt/gt")


@contextmanager
def _unpacked(path: Path) -> Iterator[Path]:
    """A scratch folder with the contents of an archive; any other path as it is."""
    if not (path.is_file() and _ARCHIVE.search(path.name)) or tables.ENDING.search(path.name):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        try:
            if path.suffix.lower() == ".zip":
                with zipfile.ZipFile(path) as zipped:
                    zipped.extractall(folder)
            else:
                with tarfile.open(path) as tarred:
                    tarred.extractall(folder, filter="data")
        except (tarfile.TarError, *tables.DAMAGE) as error:
            raise InputError(f"{path} cannot be unpacked: {error}. Download it again.") from error
        yield Path(folder)


def _tidy(
    table: pd.DataFrame, clip: str, folder: Path | None, plays: Table | None, options: Options
) -> pd.DataFrame:
    names = tables.header(table)
    if nfl.recognises(names, options):
        return nfl.rows(table, folder, plays, options)
    if options.event or options.offset:
        raise InputError("data.event and data.offset are for NFL plays. Cut other tracks with data.cuts.")
    if not options.columns:
        table = soccer.last_row(pedestrians.named(table, options), options)
    return columns.tidy(table, columns.choose(tables.header(table), options), clip, options)
