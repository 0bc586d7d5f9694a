"""``gmm-torch evaluate``: any method's score on labelled clips, to ``metrics.json``."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from omegaconf import DictConfig

from gmm_torch import report
from gmm_torch.cli.inputs import read_clips
from gmm_torch.cli.job import build
from gmm_torch.clips import Clips
from gmm_torch.files import atomic
from gmm_torch.model import Model, Prediction
from gmm_torch.training import validation

type Outcome = tuple[dict[str, Any], report.Section]
# The first of these that a method's metrics hold is its figure in a sweep.
HEADLINES = ("balanced_accuracy", "segmentation", "aligned", "top5")


def run(cfg: DictConfig, out: Path) -> float:
    method, clips = build(cfg.method), read_clips(cfg.data).to(cfg.device)
    score = {"alignment": recover, "energy": _retrieve}.get(method.name, _validate)
    metrics, page = score(method, clips, cfg)
    write_metrics({"method": method.name, **metrics}, out)
    report.write(out / "report.html", page)
    for name, value in metrics.items():
        if isinstance(value, float):
            print(f"{name:32}{value:.3f}")
    return next(metrics[name] for name in HEADLINES if name in metrics)


def write_metrics(metrics: dict[str, Any], out: Path) -> None:
    with atomic(out / "metrics.json") as scratch:
        scratch.write_text(json.dumps(metrics, indent=1, ensure_ascii=False), encoding="utf-8")


def _validate(method: Model, clips: Clips, cfg: DictConfig) -> Outcome:
    folds = validation.held_out(method, clips, cfg.folds, cfg.split_by, cfg.seed)
    metrics = validation.summarise(folds, clips.classes)
    together = Prediction.cat(Clips.cat([fold.source for fold in folds]), folds)
    return metrics, report.predictions(together, metrics, title="Held-out clips")


def recover(method: Any, clips: Clips, cfg: DictConfig) -> Outcome:
    """Align each clip with a second picture of itself."""
    from gmm_torch import alignment

    found, metrics = alignment.recover(clips, method, cfg.seed)
    tables, pictures = found.tables(), Clips.cat([found.source, found.target])
    overlay = method.space != "fundamental"
    page = report.alignments(pictures, tables["alignments"], tables["warps"], found.curve, overlay)
    return metrics, replace(page, metrics=metrics)


def _retrieve(method: Any, clips: Clips, cfg: DictConfig) -> Outcome:
    from gmm_torch.energy import retrieval_metrics

    metrics = retrieval_metrics(clips, method, validation.groups(clips, cfg.split_by))
    return metrics, report.figures([metrics])
