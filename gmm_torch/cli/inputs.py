"""The clips that a command's ``data`` settings describe."""

from typing import Any

from omegaconf import DictConfig, OmegaConf

from gmm_torch import data
from gmm_torch.cli.footage import with_appearance
from gmm_torch.clips import Clips
from gmm_torch.errors import InputError


def read_clips(cfg: DictConfig, tracks: str | None = None) -> Clips:
    """Read ``cfg.tracks`` with its labels and views or, if there is none, simulate plays.

    Other ``tracks``, such as a query, are read in the same way, but are not labelled or cut by a table.
    """
    settings: Any = OmegaConf.to_container(cfg, resolve=True)
    simulation = settings.pop("simulate")
    footage = [settings.pop(name) for name in ("video", "descriptor", "first_frame", "repair_boxes")]
    if tracks is not None:
        settings |= {"tracks": tracks, "labels": None, "label": None, "views": None, "cuts": None}
    if settings["tracks"] is None:
        columns = settings.pop("columns")
        if given := [name for name, value in (settings | columns | {"video": cfg.video}).items() if value]:
            raise InputError(f"The setting {given[0]} is for reading files. Give data.tracks=FILE too.")
        return data.simulate(**simulation)
    for name in ("tracks", "labels", "views", "cuts", "label", "event"):
        if isinstance(settings[name], int | float):  # Hydra reads a name such as 2024 as a number
            settings[name] = str(settings[name])
    clips = data.read(**settings)
    return clips if cfg.video is None else with_appearance(clips, *footage)
