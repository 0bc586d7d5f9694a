"""``gmm-torch search``: queries and a collection, or its index, to ``matches.csv``."""

import os
from pathlib import Path
from typing import cast

import torch
from omegaconf import DictConfig, OmegaConf
from torch import Tensor

from gmm_torch import report
from gmm_torch.cli.inputs import read_clips
from gmm_torch.cli.job import build
from gmm_torch.clips import Clips
from gmm_torch.data.tables import write_table
from gmm_torch.energy import Index, Search, search
from gmm_torch.errors import InputError


def run(cfg: DictConfig, out: Path) -> None:
    if cfg.query is None and not cfg.save_index:
        raise InputError("Give query=FILE or query=CLIP_NAME, or save_index=true to make an index.")
    if cfg.save_index and (out / "index.pt").exists() and not cfg.overwrite:
        raise InputError(f"{out / 'index.pt'} exists already. Choose another out=, or add overwrite=true.")
    index = _index(cfg)
    if cfg.save_index:
        index.save(out / "index.pt")
    if cfg.query is None:
        return
    queries, exclude = _queries(cfg, index.clips)
    table = search(queries, index, cfg.top, exclude).table()
    write_table(table, out / "matches.csv")
    report.write(out / "report.html", report.matches(queries, index.clips, table))
    print(f"Queries: {len(queries)}. Matches listed: {len(table)}. Accepted: {table.accepted.sum()}.")


def _index(cfg: DictConfig) -> Index:
    method = build(cfg.method)
    if not isinstance(method, Search):
        raise InputError("search takes only method=energy.")
    if cfg.index is None:
        return Index(read_clips(cfg.data).to(cfg.device), method)
    if cfg.data.tracks is not None:
        raise InputError("Give index= or data.tracks=, not both.")
    given = {name: value for name, value in vars(method.settings).items() if name in cfg.method}
    return Index.load(str(cfg.index), cfg.device, **given)


def _queries(cfg: DictConfig, clips: Clips) -> tuple[Clips, Tensor | None]:
    """The queries, and for a clip of the collection the mask that keeps it from finding itself."""
    query = str(cfg.query)
    if os.path.exists(query):  # noqa: PTH110 (Path raises on long values)
        return read_clips(
            cast(DictConfig, OmegaConf.merge(cfg.data, {"video": cfg.query_video})), query
        ), None
    if query not in clips.names:
        raise InputError(f"query={query} is neither a file nor a clip. Clips begin {list(clips.names[:3])}.")
    return clips[query], torch.tensor([[name == query for name in clips.names]])
