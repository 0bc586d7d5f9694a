"""``gmm-torch track``: the corner tracks of a video."""

from inspect import signature
from pathlib import Path

from omegaconf import DictConfig

from gmm_torch.data.tables import write_table
from gmm_torch.errors import InputError
from gmm_torch.video import corner_table


def run(cfg: DictConfig, out: Path) -> None:
    if cfg.video is None:
        raise InputError("Name a video file or a folder of images, as video=FILE.")
    known = list(signature(corner_table).parameters)[1:]
    if unknown := sorted(set(cfg.tracker) - set(known)):
        raise InputError(f"The tracker has no setting {unknown[0]!r}. It has: {', '.join(known)}.")
    table = corner_table(str(cfg.video), **cfg.tracker)
    write_table(table, out / "tracks.csv")
    print(f"Followed {table.track.nunique()} corners over {table.frame.nunique()} frames.")
