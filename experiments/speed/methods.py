"""The rows for the inner loops of the methods. Each takes the count of jobs and the device."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from experiments.speed.race import OURS, Race, largest_error
from gmm_torch.dtim import reduce


def reduction(count: int, device: str, tracks: int = 22, frames: int = 50) -> Race:
    """Equation 3.1 on velocities, with the gradients of the positions and of the kernel."""
    positions = torch.randn(count, tracks, frames, 2).cumsum(2).to(device).requires_grad_()
    kernel = torch.randn(1, tracks, tracks).to(device).requires_grad_()
    direction = torch.randn(count, 1, frames, frames).to(device)

    def in_full(positions: Tensor, kernel: Tensor) -> Tensor:
        (velocities,) = torch.gradient(positions, dim=2)
        interactions = torch.einsum("npsd,nqtd->nstpq", velocities, velocities)
        return torch.einsum("nstpq,jpq->njst", interactions, kernel)

    def side(function: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
        matrices = function(positions, kernel)
        gradients = torch.autograd.grad(matrices, (positions, kernel), direction)
        return torch.cat([each.flatten() for each in (matrices, *gradients)])

    return Race(
        f"{count:,} velocity reductions of {tracks} tracks x {frames:,} frames, with backward",
        {
            OURS: partial(side, partial(reduce, "velocity")),
            "einsum on the 4-D tensor": partial(side, in_full),
        },
        largest_error,
        1e-4,
    )
