"""``gmm-torch track``: the corner tracks of a video."""

from pathlib import Path

from omegaconf import DictConfig

from gmm_torch.data.tables import write_table
from gmm_torch.video import corner_table


def run(cfg: DictConfig, out: Path) -> None:
    table = corner_table(str(cfg.video), **cfg.tracker)
    write_table(table, out / "tracks.csv")
    print(f"Followed {table.track.nunique()} corners over {table.frame.nunique()} frames.")
