"""One run of a verb: its folder, device and seed, and its errors in plain words."""

import logging
import sys
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest.mock import patch

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from gmm_torch.errors import InputError
from gmm_torch.files import atomic

# What each verb writes, besides its settings and report.html.
RESULTS = {
    "demo": ("metrics.json",),
    "inspect": ("tidy.parquet",),
    "fit": ("model.ckpt",),
    "predict": ("clips.csv", "tracks.csv"),
    "evaluate": ("metrics.json",),
    "align": ("alignments.csv", "warps.csv", "aligned.*", "matches.csv", "overlay.*"),
    "search": ("matches.csv",),
    "track": ("tracks.csv",),
}


def launch(verb: str, conf: Path, overrides: list[str]) -> None:
    """Have Hydra compose the verb's configuration and run or sweep it."""
    with patch.object(sys, "argv", ["gmm-torch", *overrides]):
        hydra.main(str(conf), verb, version_base="1.3")(run)()


def build(method: DictConfig) -> Any:
    """The object that a ``method`` group names, with its settings."""
    settings: Any = OmegaConf.to_container(method, resolve=True)
    return hydra.utils.get_object(settings.pop("_target_"))(**settings)


def _device(name: str) -> str:
    import torch

    if name == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    try:
        torch.empty(0, device=name)
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"device={name} cannot be used here. Leave it out, or give device=cpu.") from error
    return name


def _folder(cfg: DictConfig, verb: str) -> Path:
    runtime = HydraConfig.get()
    out = Path(cfg.out).expanduser() / (str(runtime.job.num) if runtime.mode == RunMode.MULTIRUN else "")
    if out.is_file():
        raise InputError(f"out={out} is a file. Name a folder.")
    reports = () if verb in ("inspect", "fit", "track") else ("report.html",)
    earlier = [path for name in (*RESULTS[verb], *reports, f"{verb}.yaml") for path in out.glob(name)]
    if earlier and not cfg.overwrite:
        raise InputError(f"{earlier[0]} exists already. Choose another out=, or add overwrite=true.")
    out.mkdir(parents=True, exist_ok=True)
    return out


def run(cfg: DictConfig) -> float | None:
    """Run the verb, record its settings beside its results, and return its figure for a sweep."""
    import torch

    verb = str(HydraConfig.get().job.config_name)
    try:
        out, cfg.device = _folder(cfg, verb), _device(cfg.device)
        torch.manual_seed(cfg.seed)
        figure: float | None = import_module(f"gmm_torch.cli.{verb}").run(cfg, out)
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
    with atomic(out / f"{verb}.yaml") as scratch:
        OmegaConf.save(cfg, scratch)
    logging.getLogger(__name__).info("Results are in %s", out)
    return figure
