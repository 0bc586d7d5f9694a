"""One job done by gmm_torch and by its peers, and how each side is measured."""

import ctypes
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

OURS = "gmm_torch"
_PATIENCE = 1.5  # seconds spent on repeats, of which there are at least three


@dataclass(frozen=True)
class Race:
    """The sides of one row, on inputs that they share.

    Attributes:
        work: what is done, in words.
        sides: by name, ours first. Each returns its answer.
        difference: between our answer and a peer's, both as arrays. It must not exceed ``tolerance``.
        share: the part of the work that a peer does, where it loops over equal jobs. Its time is scaled up.
    """

    work: str
    sides: dict[str, Callable[[], Any]]
    difference: Callable[[np.ndarray, np.ndarray], float]
    tolerance: float
    share: float = 1


class Lap(NamedTuple):
    """Seconds of the first call and of the quickest later one, peak megabytes of a later one, its answer."""

    first: float
    steady: float
    megabytes: float
    answer: np.ndarray


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)


def largest_error(ours: np.ndarray, theirs: np.ndarray) -> float:
    """The largest difference over the jobs that the peer did, relative to the largest value."""
    return float(np.abs(ours[: len(theirs)] - theirs).max() / np.abs(theirs).max())


def as_array(answer: Any) -> np.ndarray:
    return answer.detach().cpu().numpy() if isinstance(answer, torch.Tensor) else np.asarray(answer)


def measure(side: Callable[[], Any], device: str, clock: Callable[[], float] = time.perf_counter) -> Lap:
    def timed() -> tuple[float, Any]:
        start, answer = clock(), side()
        if device != "cpu":
            torch.cuda.synchronize()
        return clock() - start, answer

    first, answer = timed()
    peak = _watch_host() if device == "cpu" else _watch_device()
    times = [timed()[0]]
    megabytes = peak()
    while len(times) < 3 or (sum(times) < _PATIENCE and len(times) < 1000):
        times.append(timed()[0])
    return Lap(first, min(times), megabytes, as_array(answer))


def _watch_host() -> Callable[[], float]:
    """Give free memory back to Linux and restart this process's high-water mark."""

    def highest() -> float:
        return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1e3

    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = highest()
    return lambda: max(0, highest() - before)


def _watch_device() -> Callable[[], float]:
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    return lambda: (torch.cuda.max_memory_allocated() - before) / 1e6
