"""Run one plain Python function over many independent jobs, on CPU threads or on a GPU."""

from collections import deque
from collections.abc import Callable
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from gmm_torch.errors import InputError
from gmm_torch.kernels.threads import share

_STEPS_PER_THREAD = 200_000  # less work than this does not repay waking a thread
_GPU_THREADS = 1 << 17
_GPU_BLOCK = 64
_SCRATCH_BYTES = 1 << 29

type Scratch = tuple[tuple[int, ...], torch.dtype]


class Kernel:
    """A function ``body(worker, start, stop, *arguments, *scratch)`` that does jobs ``start`` to ``stop``.

    The body may allocate nothing and call only built-ins and ``math``. Each scratch array has a leading axis
    that the body indexes with ``worker``. Numba is imported at the first call, and caches its code on disk.
    """

    def __init__(self, body: Callable[..., None], **cpu_options: Any) -> None:
        self.body = body
        self.cpu_options = cpu_options

    @cached_property
    def cpu(self) -> Any:
        import numba

        options = {"cache": True, "nogil": True, "error_model": "numpy", "_nrt": False, **self.cpu_options}
        return numba.njit(**options)(self.body)

    @cached_property
    def gpu(self) -> Any:
        try:
            from gmm_torch.kernels.cuda import compile_kernel
        except ImportError as error:
            raise InputError(
                "Assignment and DTW on a GPU need numba-cuda: install the cuda extra, or use device=cpu."
            ) from error
        return compile_kernel(self.body)

    def __call__(self, jobs: int, steps: int, arguments: tuple[Any, ...], scratch: list[Scratch]) -> None:
        """Do ``jobs`` jobs of about ``steps`` inner steps each, on the device of the first argument."""
        if jobs:
            run = self.run_on_gpu if arguments[0].is_cuda else self.run_on_cpu
            run(jobs, steps, arguments, scratch)

    def run_on_cpu(self, jobs: int, steps: int, arguments: tuple[Any, ...], scratch: list[Scratch]) -> None:
        values = [each.numpy() if isinstance(each, Tensor) else each for each in arguments]
        # All of torch's threads or one: OpenMP rebuilds its team whenever the count changes.
        workers = torch.get_num_threads() if jobs > 1 and jobs * steps >= 2 * _STEPS_PER_THREAD else 1
        size = max(
            -(-jobs // (1 if workers == 1 else 16 * workers)), _STEPS_PER_THREAD // (4 * max(steps, 1))
        )
        starts, compiled = iter(range(0, jobs, size)), self.cpu

        def work() -> None:
            # A second, unused row keeps the threads' scratch out of each other's cache lines.
            own = [torch.empty((min(workers, 2), *s), dtype=t, device="cpu").numpy() for s, t in scratch]
            try:
                for start in starts:
                    compiled(0, start, min(start + size, jobs), *values, *own)
            finally:
                deque(starts, 0)  # after an error or Ctrl-C, leave the others nothing to do

        share(work, workers)

    def run_on_gpu(self, jobs: int, steps: int, arguments: tuple[Any, ...], scratch: list[Scratch]) -> None:
        kernel, device = self.gpu, arguments[0].device
        from gmm_torch.kernels.cuda import launch

        each = sum(torch.Size(shape).numel() * dtype.itemsize for shape, dtype in scratch)
        blocks = -(-min(jobs, _GPU_THREADS, max(1, _SCRATCH_BYTES // each)) // _GPU_BLOCK)
        threads = min(_GPU_BLOCK, max(2, _SCRATCH_BYTES // each))
        # The worker axis is last in memory, so that neighbouring threads touch neighbouring words.
        own = [torch.empty((*s, blocks * threads), dtype=t, device=device).movedim(-1, 0) for s, t in scratch]
        launch(kernel, blocks, threads, jobs, (*arguments, *own))


def require(holds: Tensor, message: str) -> None:
    """Raise InputError unless ``holds``. On a GPU this is a device-side assertion, which does not wait."""
    if holds.is_cuda:
        torch._assert_async(holds, message)
    elif not holds:
        raise InputError(message)


def working_copy(values: Tensor) -> Tensor:
    """Contiguous float32 or float64 values outside autograd; other types widen without loss."""
    narrow = values.is_floating_point() and values.dtype != torch.float64
    return values.detach().to(torch.float32 if narrow else torch.float64).contiguous()
