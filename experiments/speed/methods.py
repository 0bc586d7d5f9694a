"""The rows for the inner loops of the methods. Each takes the count of jobs and the device."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

import gmm_torch as gm
from experiments.speed import plain
from experiments.speed.race import OURS, Race, counted, largest_error
from gmm_torch.alignment import Aligner, refilm
from gmm_torch.data.normalise import median_start
from gmm_torch.data.resampling import resample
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
        f"{counted(count, 'velocity reduction')} of {tracks} tracks x {frames:,} frames, with backward",
        {
            OURS: partial(side, partial(reduce, "velocity")),
            "einsum on the 4-D tensor": partial(side, in_full),
        },
        largest_error,
        1e-3,
    )


def particle_filter(count: int, device: str, at_once: int = 1) -> Race:
    """Algorithm 1 as in ``experiment=alignment_sis``. Both sides are random, so errors only resemble."""
    sizes = {"particles": 1000, "iterations": 19, "knots": 20, "instants": 20, "step": 0.5}
    printed = {"robust": False, "start": "first", "rounds": 1, "proposal": "sis", "finish": "none"}
    method = Aligner(correspondence="ids", **printed, **sizes)
    filmed = refilm(gm.simulate(count, offence_only=True), method)
    source, target = (each.to(device) for each in filmed)
    pairs = list(zip(*(each.positions.transpose(1, 2).double().numpy() for each in filmed), strict=True))
    return Race(
        f"{counted(count, 'filter')} of 1,000 particles and 20 generations on 11 tracks",
        {
            OURS: lambda: gm.align(source, target, method).residual,
            _numpy(at_once): lambda: [plain.sis(*pair, at_once, **sizes) for pair in pairs],
        },
        lambda ours, theirs: float(abs(np.log(ours / theirs).mean())),
        0.5,
    )


def posterior(count: int, device: str, at_once: int = 1) -> Race:
    """Equation 6.19 for one filmed play of 22 tracks. Both sides use the samples that the fit drew."""
    model = gm.fit(gm.Generative(inference="monte_carlo", samples=count), gm.simulate(30, views=True))
    clip, drawn = resample(gm.simulate(1, seed=1, filmed=True), model.settings.instants), model.inference
    tracks = clip.positions[0] - median_start(clip)
    given = [each.double().numpy() for each in (tracks, drawn.maps, drawn.patterns, drawn.width)]
    drawn, clip = drawn.to(device), clip.to(device)
    return Race(
        f"Posterior of one play from {count:,} samples",
        {
            OURS: lambda: drawn(clip).scores[0].log_softmax(0),
            _numpy(at_once): lambda: plain.posterior(*given, at_once),
        },
        largest_error,
        1e-3,
    )


def _numpy(at_once: int) -> str:
    return "NumPy and SciPy, " + ("one at a time" if at_once == 1 else f"{at_once:,} at once")
