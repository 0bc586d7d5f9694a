"""Launch a kernel's body on a GPU through numba-cuda, on torch's own memory and stream."""

import inspect
import warnings
from collections.abc import Callable
from typing import Any
from unittest.mock import patch
from zlib import crc32

import numpy as np
import torch
from numba import cuda
from numba.cuda.extending import register_jitable  # type: ignore[attr-defined]
from torch import Tensor

with patch.object(np, "row_stack", np.vstack, create=True):  # NumPy 2.5 drops an alias that this module names
    import numba.cuda.np.arrayobj  # noqa: F401


def compile_kernel(body: Callable[..., None]) -> Any:
    """A CUDA kernel whose threads take the jobs in turn, so that neighbours work on neighbouring data."""
    register_jitable(body)

    def kernel(jobs: int, arguments: tuple[Any, ...]) -> None:
        worker: int = cuda.grid(1)  # type: ignore[call-arg]
        for job in range(worker, jobs, cuda.gridsize(1)):
            body(worker, job, job + 1, *arguments)

    # Numba's cache watches only this file, so the name stands for the body's source.
    kernel.__qualname__ = f"{body.__name__}_{crc32(inspect.getsource(body).encode())}"
    return cuda.jit(kernel, cache=True)


def launch(kernel: Any, blocks: int, threads: int, jobs: int, arguments: tuple[Any, ...]) -> None:
    """Queue the kernel behind torch's work on the first argument's device. Nothing is copied or awaited."""
    with torch.cuda.device(arguments[0].device), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*Grid size")  # small batches are the caller's choice
        stream = cuda.external_stream(torch.cuda.current_stream().cuda_stream)
        views = tuple(cuda.as_cuda_array(a, sync=False) if isinstance(a, Tensor) else a for a in arguments)
        kernel[blocks, threads, stream](jobs, views)
