"""Run a function on several threads at once."""

import ctypes
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import torch

# After each operation torch's OpenMP threads spin for milliseconds, so new threads would compete with them
# for the cores. They are borrowed instead, where torch's build shows them (not on Windows).
_PARALLEL = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
_CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


def share(work: Callable[[], None], threads: int) -> None:
    """Call ``work`` on up to that many threads, wait for them all, and raise the first error."""
    errors: list[BaseException] = []

    def guarded(_: object) -> None:
        try:
            work()
        except BaseException as error:  # none may cross the C library
            errors.append(error)

    if threads == 1:
        work()
    elif _PARALLEL is not None:
        _PARALLEL(_CALLBACK(guarded), None, threads, 0)
    else:
        with ThreadPoolExecutor(threads) as pool:
            pool.map(guarded, range(threads))
    if errors:
        raise errors[0]
