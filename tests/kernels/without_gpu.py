"""Take the kernels' GPU branches on CPU tensors: ``python without_gpu.py simulate|compile``.

It has a process of its own, since Numba chooses the simulator on import and torch is patched to pretend.
"""

import os
import sys
from unittest.mock import MagicMock, patch

import torch

from gmm_torch.kernels import assign, dtw, launch

SIMULATE = sys.argv[1] == "simulate"
os.environ["NUMBA_ENABLE_CUDASIM"] = str(int(SIMULATE))


def answers():
    torch.manual_seed(0)
    cost = torch.rand(40, 5, 7).masked_fill(torch.rand(40, 5, 7) < 0.2, torch.inf)
    a, b, lengths = torch.randn(3, 6, 2), torch.randn(7, 8, 2), torch.randint(1, 9, (7,))
    return (
        assign(cost),
        assign(cost, torch.rand(40, 5) < 0.8, torch.rand(40, 7) < 0.5),
        dtw(a, b, lengths_b=lengths, band=1),
        dtw(b[..., :1], lengths_a=lengths),
        *dtw(a, b, lengths_b=lengths, path=True),
    )


def simulate():
    from numba import cuda

    expected = answers()
    with (
        patch.object(torch.Tensor, "is_cuda", True),
        patch.multiple(torch.cuda, device=MagicMock(), current_stream=MagicMock()),
        patch.multiple(
            cuda, create=True, as_cuda_array=lambda t, sync: t.numpy(), external_stream=lambda _: 0
        ),
        patch.multiple(launch, _GPU_BLOCK=4, _GPU_THREADS=12),  # so that each thread has several jobs
        patch.object(launch.Kernel, "run_on_cpu", None),
    ):
        torch.testing.assert_close(answers(), expected)
    print("agrees")


def compile_to_ptx():
    from numba import cuda

    compiled = {}

    def instead_of_launch(kernel, blocks, threads, jobs, arguments):
        if kernel not in compiled:
            views = tuple(each.numpy() if torch.is_tensor(each) else each for each in arguments)
            signature = kernel.typeof_pyval(jobs), kernel.typeof_pyval(views)
            compiled[kernel], _ = cuda.compile_ptx(kernel.py_func, signature, device=False, cc=(9, 0))

    with (
        patch.object(torch.Tensor, "is_cuda", True),
        patch("gmm_torch.kernels.cuda.launch", instead_of_launch),
        patch("torch._assert_async"),  # nothing runs, so there are no answers to check
        patch("numba.cuda.dispatcher.get_current_device", lambda: MagicMock(compute_capability=(9, 0))),
    ):
        answers()
    print(sum(".entry" in ptx and "st.global" in ptx for ptx in compiled.values()), "kernels")


simulate() if SIMULATE else compile_to_ptx()
