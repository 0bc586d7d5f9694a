"""Time every method on one clip, on many, and on unusual shapes, through Python and the command line.

    python experiments/command_speed.py [--many 10000] [--device cpu] [METHOD ...]

Plays are simulated. Models are fitted briefly on 200 of them, since answers cost the same after any count of
steps. A command's time includes its imports, reading, and writing its tables and report.
"""

import argparse
import logging
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
import torch

import gmm_torch as gm
from gmm_torch.alignment import Aligner, refilm
from gmm_torch.data.resampling import resample

MODELS = {
    "dtim": partial(gm.DTIM, steps=5),
    "driving_force": partial(gm.DrivingForce, steps=5),
    "generative": partial(gm.Generative, steps=300),
    "nacc": gm.NACC,
}
ODD = 20  # clips of each unusual shape

type Job = tuple[Callable[[], object], dict[str, gm.Clips | pd.DataFrame], list[str]]
"""A call, and the files and words of the command that does the same."""


def batches(many: int) -> dict[str, gm.Clips]:
    plays = gm.simulate(max(many, 10 * ODD), seed=1)
    crowds = plays.positions[: 10 * ODD].reshape(ODD, 220, -1, 2)[:, :200]
    return {
        "1 clip": plays[:1],
        f"{many:,} clips": plays[:many],
        "2 tracks": gm.Clips(plays.positions[:ODD, :2]),
        "200 tracks": gm.Clips(crowds),
        "2,000 frames": gm.Clips(resample(plays[:ODD], 2000).positions),
    }


def predicting(path: Path, clips: gm.Clips) -> Job:
    model = gm.load(path, clips.positions.device)
    return partial(model.predict, clips), {"data.tracks": clips}, ["predict", f"model={path}"]


def aligning(clips: gm.Clips) -> Job:
    source, target = refilm(clips, Aligner())
    target = target.replace(names=tuple(f"{name} again" for name in source.names))
    pairs = pd.DataFrame({"source": source.names, "target": target.names})
    files = {"data.tracks": gm.Clips.cat([source, target]), "pairs": pairs}
    return partial(gm.align, source, target), files, ["align"]


def searching(clips: gm.Clips) -> Job:
    query = clips[:1].replace(names=("query",))
    return partial(gm.search, query, clips), {"data.tracks": clips, "query": query}, ["search"]


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def command_seconds(job: Job, folder: Path, device: str) -> float:
    _, files, words = job
    for key, data in files.items():
        (gm.data.to_table(data) if isinstance(data, gm.Clips) else data).to_parquet(folder / f"{key}.parquet")
    command = ["gmm-torch", *words, *(f"{key}={key}.parquet" for key in files), f"device={device}"]
    return seconds(partial(subprocess.run, command, cwd=folder, check=True, capture_output=True))


def main(methods: list[str], many: int, device: str, folder: Path) -> None:
    shapes = {name: clips.to(device) for name, clips in batches(many).items()}
    print("| Method |", " | ".join(shapes), "|\n" + "|---" * (1 + len(shapes)) + "|")
    for method in methods:
        if method in MODELS:
            gm.save(gm.fit(MODELS[method](), gm.simulate().to(device), progress=False), folder / "model.ckpt")
        prepare = {"align": aligning, "search": searching}.get(
            method, partial(predicting, folder / "model.ckpt")
        )
        for name in ("1 clip", "2 tracks"):  # loads libraries and compiled code
            prepare(shapes[name])[0]()
        jobs = [prepare(clips) for clips in shapes.values()]
        cells = [f"{seconds(job[0]):.3g}" for job in jobs]
        cells[:2] = (f"{cells[n]} / {command_seconds(jobs[n], folder, device):.3g}" for n in (0, 1))
        print(f"| `{method}` |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=[*MODELS, "align", "search"])
    parser.add_argument("--many", type=int, default=10_000)
    parser.add_argument("--device", default="cpu")
    logging.disable(logging.WARNING)  # the unusual shapes draw cautions
    with tempfile.TemporaryDirectory() as scratch:
        main(**vars(parser.parse_args()), folder=Path(scratch))
