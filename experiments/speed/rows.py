"""The table's rows. Those with targets come first; the others are single calls and unusual shapes."""

import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch

from experiments.speed import kernels, methods
from experiments.speed.race import Lap, Race, measure


class Row(NamedTuple):
    """A race, its usual count of jobs, and the least ratio and the aim on a CPU."""

    make: Callable[[int, str], Race]
    count: int
    least: float = 0
    aim: float = 0

    def race(self, scale: float, device: str) -> Race:
        torch.manual_seed(0)
        return self.make(max(1, round(scale * self.count)), device)


ROWS = {
    "assign": Row(kernels.assignment, 50_000, 5, 10),
    "assign-plays": Row(partial(kernels.assignment, plays=True), 50_000, 5, 10),
    "dtw": Row(kernels.warping, 1000, 30, 80),
    "expm": Row(kernels.exponential, 100_000, 5, 10),
    "expm-backward": Row(partial(kernels.exponential, backward=True), 100_000, 5, 10),
    "logm": Row(kernels.logarithm, 100_000, 300, 1000),
    "karcher": Row(kernels.means, 1000, 20, 100),
    "mixtures": Row(kernels.mixtures, 5000, 30, 100),
    "reduction": Row(methods.reduction, 32, 10, 50),
    "filter": Row(methods.particle_filter, 4, 10, 30),
    "posterior": Row(methods.posterior, 50_000, 10, 30),
    "posterior-vectorised": Row(partial(methods.posterior, at_once=250), 50_000),
    "filter-vectorised": Row(partial(methods.particle_filter, at_once=250), 4),
    "assign-one": Row(kernels.assignment, 1),
    "assign-2": Row(partial(kernels.assignment, shape=(2, 2)), 50_000),
    "assign-200": Row(partial(kernels.assignment, shape=(200, 200)), 100),
    "dtw-one": Row(kernels.warping, 2),
    "dtw-2000": Row(partial(kernels.warping, length=2000), 16),
    "expm-one": Row(kernels.exponential, 1),
    "logm-one": Row(kernels.logarithm, 1),
    "karcher-one": Row(kernels.means, 1),
    "mixtures-one": Row(kernels.mixtures, 1),
    "reduction-2": Row(partial(methods.reduction, tracks=2, frames=2000), 1),
    "reduction-200": Row(partial(methods.reduction, tracks=200), 1),
}


def run_side(name: str, side: str, scale: float, device: str, cpu_time: bool) -> Lap:
    clock = time.process_time if cpu_time else time.perf_counter
    return measure(ROWS[name].race(scale, device).sides[side], device, clock)
