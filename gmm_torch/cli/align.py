"""``gmm-torch align``: pairs of clips, or two videos, to ``alignments.csv`` and ``warps.csv``."""

import logging
from pathlib import Path

import pandas as pd
from omegaconf import DictConfig

from gmm_torch import report
from gmm_torch.alignment import Aligner, Alignment, align, align_videos
from gmm_torch.cli.inputs import read_clips
from gmm_torch.cli.job import build
from gmm_torch.clips import Clips
from gmm_torch.data import names, records, tables, to_table
from gmm_torch.errors import InputError
from gmm_torch.video import read_frames, write_video

log = logging.getLogger(__name__)


def run(cfg: DictConfig, out: Path) -> float:
    method = build(cfg.method)
    if not isinstance(method, Aligner):
        raise InputError(f"align takes method=alignment, not {method.name}.")
    if cfg.correspondence is not None:
        method = method.amended(correspondence=cfg.correspondence)
    of_videos = cfg.source is not None or cfg.target is not None
    results = (_align_videos if of_videos else _align_tracks)(cfg, method, out)
    for name, table in results.items():
        tables.write_table(table, out / f"{name}.csv")
    answers = results["alignments"]
    log.info("%d of %d alignments are reliable.", (answers.verdict == "reliable").sum(), len(answers))
    return float(answers.residual.median())


def _align_tracks(cfg: DictConfig, method: Aligner, out: Path) -> dict[str, pd.DataFrame]:
    clips = read_clips(cfg.data)
    source, target = (clips[rows].trim().to(cfg.device) for rows in _pairs(cfg.pairs, clips))
    found = align(source, target, method, seed=cfg.seed)
    results = found.tables()
    tables.write_table(_aligned_table(found), out / "aligned.parquet")
    overlay = method.space != "fundamental"
    page = report.alignments(clips, results["alignments"], results["warps"], found.curve, overlay)
    report.write(out / "report.html", page)
    return results


def _pairs(path: str | None, clips: Clips) -> list[list[int]]:
    """The places in ``clips`` of the sources and of the targets, each pair once."""
    if path is None:
        if len(clips) != 2:
            raise InputError(f"There are {len(clips)} clips. Give pairs=FILE, a table of source and target.")
        return [[0], [1]]
    table = tables.load(str(path), known=("source", "target"))
    columns = [names.find(tables.header(table), name) for name in ("source", "target")]
    if None in columns or table.empty:
        raise InputError(f"{path} must have the columns source and target, and a row for each pair of clips.")
    places = pd.DataFrame({column: records.match(table, str(column), clips.names) for column in columns})
    return places.drop_duplicates().to_numpy().T.tolist()


def _aligned_table(found: Alignment) -> pd.DataFrame:
    """The moved sources as tidy tracks, in clips that are named after their pairs."""
    sides = {"source": found.source.names, "target": found.target.names}
    joined = tuple(f"{source} on {target}" for source, target in zip(*sides.values(), strict=True))
    return to_table(found.aligned().replace(names=joined, attributes=sides))


def _align_videos(cfg: DictConfig, method: Aligner, out: Path) -> dict[str, pd.DataFrame]:
    if cfg.source is None or cfg.target is None or cfg.data.tracks is not None:
        raise InputError(
            "Give two videos as source=FILE target=FILE, or tracks as data.tracks=FILE pairs=FILE."
        )
    if cfg.overlay not in ("mp4", "gif", "avi", "mkv"):
        raise InputError(f"overlay cannot be {cfg.overlay!r}. Choose from: mp4, gif, avi, mkv.")
    paths, spans = (str(cfg.source), str(cfg.target)), [_span(cfg, side) for side in ("source", "target")]
    source, target = (
        read_frames(path, *span).to(cfg.device) for path, span in zip(paths, spans, strict=True)
    )
    found = align_videos(source, target, method, seed=cfg.seed)
    write_video(found.overlay(), out / f"overlay.{cfg.overlay}")
    return found.tables(paths, (spans[0][0], spans[1][0]))


def _span(cfg: DictConfig, side: str) -> tuple[int, int | None]:
    match cfg[f"{side}_frames"]:
        case None:
            return 0, None
        case [int(start), int(stop)] if 0 <= start < stop:
            return start, stop
    raise InputError(f"Give {side}_frames as [START,STOP], such as [0,100].")
