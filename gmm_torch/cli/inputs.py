"""The clips that a command's ``data`` settings describe."""

from omegaconf import DictConfig

from gmm_torch import data
from gmm_torch.clips import Clips


def read_clips(cfg: DictConfig) -> Clips:
    """Read ``cfg.tracks`` with its labels and views or, if there is none, simulate plays."""
    if cfg.tracks is None:
        return data.simulate(**cfg.simulate)
    return data.read(cfg.tracks, cfg.labels, cfg.views)
