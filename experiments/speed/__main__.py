"""Time gmm_torch beside its peers, check that the answers agree, and print a Markdown table.

    python -m experiments.speed [ROW ...]

Each side runs in a fresh process with the same threads. The first call includes the libraries and compiled
code that it loads; the steady time is the best of the later calls. It needs Linux and the speed extra, and
fails if answers differ or, at the usual size on a CPU, if a ratio is below its least.
"""

import argparse
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import torch

from experiments.speed.race import OURS, Lap
from experiments.speed.rows import ROWS, run_side

HEADINGS = [
    *("Row", "Work", "Faster peer", "Ours", "Peer", "Ratio", "Least / aim"),
    *("First call, ours / peer", "Peak MB, ours / peer", "Difference"),
]


def afresh(name: str, side: str, device: str, options: argparse.Namespace) -> Lap:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(run_side, name, side, options.scale, device, options.cpu_time).result()


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1e3 * seconds:.3g} ms"


def run_row(name: str, options: argparse.Namespace) -> tuple[list[str], bool]:
    """The row's cells, and whether it passed."""
    row = ROWS[name]
    race = row.race(options.scale, "cpu")
    peers = {side: afresh(name, side, options.device, options) for side in race.sides}
    ours = peers.pop(OURS)
    best = min(peers, key=lambda side: peers[side].steady)
    peer, least = peers[best], row.least if options.device == "cpu" and options.scale == 1 else 0
    ratio, target = peer.steady / race.share / ours.steady, f"{least} / {row.aim}" if least else ""
    if options.device != "cpu":
        target = f"{afresh(name, OURS, 'cpu', options).steady / ours.steady:.3g} x our CPU path"
    differences = [race.difference(ours.answer, lap.answer) for lap in peers.values()]
    agrees = all(each <= race.tolerance for each in differences)
    cells = [
        *(name, race.work, best + (f", timed on {race.share:.1%}" if race.share < 1 else "")),
        *(duration(ours.steady), duration(peer.steady / race.share)),
        (f"{ratio:,.0f} x" if ratio >= 10 else f"{ratio:.2g} x") + " TOO SLOW" * (ratio < least),
        target,
        f"{duration(ours.first)} / {duration(peer.first + peer.steady * (1 / race.share - 1))}",
        f"{ours.megabytes:.0f} / {peer.megabytes:.0f}",
        f"{max(differences):.1g}" + " DISAGREES" * (not agrees),
    ]
    return cells, agrees and ratio >= least


def main() -> int:
    parser = argparse.ArgumentParser("python -m experiments.speed", description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", default=["targets"], help=f"targets, all, {', '.join(ROWS)}")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--scale", type=float, default=1, help="multiplies the count of jobs")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine, with --threads 1")
    options = parser.parse_args()
    groups = {"all": list(ROWS), "targets": [name for name in ROWS if ROWS[name].least]}
    names = [name for wanted in options.rows for name in groups.get(wanted, [wanted])]
    if unknown := [name for name in names if name not in ROWS]:
        parser.error(f"there is no row {unknown[0]!r}; --help lists them")
    os.environ.update({f"{each}_NUM_THREADS": str(options.threads) for each in ("OMP", "MKL", "OPENBLAS")})

    models = (line for line in Path("/proc/cpuinfo").read_text().splitlines() if "model name" in line)
    hardware = [next(models, ": CPU").partition(": ")[2], f"{options.threads} threads"]
    hardware += [torch.cuda.get_device_name()] if options.device == "cuda" else []
    print(f"{', '.join(hardware)}, torch {torch.__version__}, {'CPU' if options.cpu_time else 'wall'} time\n")
    print("|", " | ".join(HEADINGS), "|\n" + "|---" * len(HEADINGS) + "|")
    failures = 0
    for name in names:
        cells, passed = run_row(name, options)
        print("|", " | ".join(cells), "|", flush=True)
        failures += not passed
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
