"""``gmm-torch``: every method on simulated plays, with short fits, ending in one report."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
from omegaconf import DictConfig

from gmm_torch import energy, report
from gmm_torch.alignment import Aligner
from gmm_torch.cli.evaluate import Outcome, recover, write_metrics
from gmm_torch.clips import Clips
from gmm_torch.data import simulate
from gmm_torch.driving_force import DrivingForce
from gmm_torch.dtim import DTIM
from gmm_torch.errors import InputError
from gmm_torch.generative import NACC, Generative
from gmm_torch.model import Model
from gmm_torch.training import fit, validation

_MEANINGS = {
    "balanced_accuracy": "names the play",
    "segmentation": "finds the offence",
    "aligned": "lines two cameras up",
    "top5": "first five hits alike",
}


def run(cfg: DictConfig, out: Path) -> None:
    if cfg.data.tracks is not None:
        raise InputError("The demo simulates its plays. For your own, begin with `gmm-torch inspect`.")
    metrics, sections, rows = {}, [], []
    jobs = _jobs(cfg)
    for number, (name, job) in enumerate(jobs.items(), 1):
        print(f"[{number}/{len(jobs)}] {name}", flush=True)
        start = time.perf_counter()
        metrics[name], section = job()
        sections.append(section)
        seconds = round(time.perf_counter() - start, 1)
        rows += [
            {"method": name, "task": task, "score": round(metrics[name][key], 2), "seconds": seconds}
            for key, task in _MEANINGS.items()
            if key in metrics[name]
        ]
    write_metrics(metrics, out)
    note = "Scores on simulated plays that no method was fitted on; 1 is perfect. Each tab shows the plays."
    page = report.write(
        out / "report.html", report.figures(rows, note=note), *sections, title="gmm-torch demo"
    )
    print(f"\n{pd.DataFrame(rows).to_string(index=False)}\n\nOpen {page.resolve()}")


def _jobs(cfg: DictConfig) -> dict[str, Callable[[], Outcome]]:
    def plays(**options: bool) -> list[Clips]:
        count = cfg.data.simulate.count
        return [
            simulate(n, cfg.seed + k, **options).to(cfg.device) for k, n in enumerate((count, count // 2))
        ]

    def steps(usual: int) -> int:
        return max(1, round(cfg.effort * usual))

    offence, everyone = plays(offence_only=True), plays()
    learn = partial(_learn, seed=cfg.seed)
    return {
        "dtim": partial(learn, DTIM(steps=steps(120), members=3), *offence),
        "driving_force": partial(learn, DrivingForce(steps=steps(100), width=32, instants=6), *everyone),
        "generative": partial(learn, Generative(steps=steps(200)), *everyone),
        "nacc": partial(learn, NACC(), *offence),
        "alignment": partial(recover, Aligner(), everyone[1][:10], cfg),
        "energy": partial(_search, *offence),
    }


def _learn(model: Model, train: Clips, test: Clips, seed: int) -> Outcome:
    prediction = fit(model, train, seed).predict(test)
    metrics = validation.summarise([prediction], test.classes)
    metrics = {name: value for name, value in metrics.items() if name != "folds" and "spread" not in name}
    return metrics, report.predictions(prediction, metrics, title=model.name)


def _search(clips: Clips, queries: Clips) -> Outcome:
    table = energy.search(queries[:5], clips, top=10).table()
    return energy.retrieval_metrics(clips), report.matches(queries, clips, table)
