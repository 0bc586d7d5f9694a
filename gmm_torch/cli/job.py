"""One run of a verb: its folder, device and seed, and its errors in plain words."""

import logging.config
import math
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest.mock import patch

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from gmm_torch.cli import sweep
from gmm_torch.errors import InputError
from gmm_torch.files import atomic

log = logging.getLogger(__name__)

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
    with (
        patch.object(sys, "argv", ["gmm-torch", *overrides]),
        patch("argparse.ArgumentParser._check_help", create=True),  # it refuses Hydra 1.3's lazy help text
    ):
        hydra.main(str(conf), verb, version_base="1.3")(run)()


def build(method: DictConfig) -> Any:
    """The object that a ``method`` group names, with its settings."""
    settings: Any = OmegaConf.to_container(method, resolve=True)
    return hydra.utils.get_object(settings.pop("_target_"))(**settings)


def _device(name: str) -> str:
    import torch

    if name == "auto":
        return "cuda" if torch.cuda.is_available() and find_spec("numba_cuda") else "cpu"
    try:
        torch.empty(0, device=name)
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"device={name} cannot be used here. Leave it out, or give device=cpu.") from error
    return name


def _claim(out: Path, cfg: DictConfig, verb: str) -> dict[Path, int]:
    """Make the folder ready. Returns the earlier results that may be replaced, with their times."""
    if out.is_file():
        raise InputError(f"out={out} is a file. Name a folder.")
    reports = () if verb in ("inspect", "fit", "track") else ("report.html",)
    names = (*RESULTS[verb], *reports, f"{verb}.yaml")
    earlier = [path for name in names for path in out.glob(name)]
    if tracks := [path for path in earlier if path.resolve() == Path(str(cfg.data.tracks)).resolve()]:
        raise InputError(f"{tracks[0]} is the input, and a result has that name. Choose another out=.")
    if earlier and not cfg.overwrite:
        raise InputError(f"{earlier[0]} exists already. Choose another out=, or add overwrite=true.")
    out.mkdir(parents=True, exist_ok=True)
    for name in (*names, "unfinished.ckpt"):
        for scratch in out.glob(f".partial-*-{name}"):  # of a run that was killed as it wrote
            scratch.unlink()
    return {path: path.stat().st_mtime_ns for path in earlier}


def _work(verb: str, cfg: DictConfig, out: Path, device: str) -> float | None:
    import torch

    cfg.device = device
    torch.manual_seed(cfg.seed)
    return import_module(f"gmm_torch.cli.{verb}").run(cfg, out)


def _share(work: Callable[[str], float | None], logs: Any, device: str) -> float | Exception | None:
    """``work`` in one of several processes, of which the first speaks for all."""
    from gmm_torch.training.parallel import leads

    if leads():
        logging.config.dictConfig(logs)
    else:
        logging.disable()
    try:
        return work(device)
    except (InputError, OSError) as error:
        return error


def _complete(verb: str, cfg: DictConfig, out: Path) -> float | None:
    """Run the verb, and record its settings beside its results."""
    devices = cfg.get("devices", 1)
    for name, value, least in (("seed", cfg.seed, 0), ("devices", devices, 1)):
        if not isinstance(value, int) or not least <= value < 2**32:
            raise InputError(f"{name}={value}: give a whole number of at least {least}.")
    if {"devices", "strategy", "num_nodes"} & set(cfg.get("trainer", ())):
        raise InputError("For several processes give devices=N, not trainer.devices or trainer.strategy.")
    earlier, work, device = _claim(out, cfg, verb), partial(_work, verb, cfg, out), _device(cfg.device)
    if devices == 1:
        figure = work(device)
    else:
        from gmm_torch.training import parallel

        logs = OmegaConf.to_container(HydraConfig.get().job_logging, resolve=True)
        figure = parallel.launch(partial(_share, work, logs), devices, device.partition(":")[0])
        if isinstance(figure, Exception):
            raise figure
    with atomic(out / f"{verb}.yaml") as scratch:
        OmegaConf.save(cfg, scratch)
    for path in (path for path, written in earlier.items() if path.stat().st_mtime_ns == written):
        log.warning("%s is left from an earlier run.", path)
    log.info("Results are in %s", out)
    return figure


def run(cfg: DictConfig) -> float | None:
    """Hydra's task. Returns the figure for a sweep, which goes on when one of its jobs fails."""
    runtime = HydraConfig.get()
    verb = str(runtime.job.config_name)
    if runtime.mode != RunMode.MULTIRUN:
        try:
            return _complete(verb, cfg, Path(cfg.out).expanduser())
        except (InputError, OSError) as error:
            sys.exit(f"error: {error}")
    out, start = Path(runtime.runtime.output_dir), time.perf_counter()
    outcome: dict[str, Any]
    try:
        outcome = {"figure": _complete(verb, cfg, out), "seconds": round(time.perf_counter() - start, 2)}
    except Exception as error:
        log.error("error: %s", error, exc_info=not isinstance(error, InputError | OSError))
        outcome = {"error": str(error) or repr(error)}
    sweep.record(out, list(runtime.overrides.task), outcome)
    return outcome.get("figure", math.nan)
