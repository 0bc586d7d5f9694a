"""What a cost offers, and Gauss-Newton steps on transform and warp together for any such cost."""

from collections.abc import Callable
from typing import Protocol

import torch
from torch import Tensor

from gmm_torch.alignment.clocks import clock_slopes, read_clock, roughness
from gmm_torch.alignment.epipolar import move_fundamental
from gmm_torch.geometry import MatrixGroup, expm
from gmm_torch.geometry.fitting import shorten, solve_damped

_CPU_CHUNK, _GPU_CHUNK = 1 << 16, 1 << 23  # numbers in each intermediate result
_LENIENCE = 0.3  # the cost also rises when steps rightly move frames out of the overlap


class Cost(Protocol):
    """The misalignment of N pairs under K candidates each.

    A candidate is a matrix, (N, K, 3, 3), and ``when``, (N, K, U): the source's time at each of ``times``.

    Attributes:
        space: the name of the spatial model.
        times: (N, U) the target's times at which the clips are compared. Every clip spans [0, 1].
        size: about how many points one candidate of one pair compares, by which memory is bounded.
    """

    space: str
    times: Tensor
    size: int

    def __call__(self, matrix: Tensor, when: Tensor) -> Tensor:
        """(N, K) the cost."""

    def linearise(self, matrix: Tensor, when: Tensor) -> Tensor:
        """(N, K, U, D + 2, D + 2) for each time, the sum of ``r r' / variance`` over the errors.

        ``r`` lists an error's derivatives along the D generators and the source's time, then minus the error.
        """


class SeparableCost(Cost, Protocol):
    """A cost that is a sum over the target's times, as dynamic time warping needs."""

    def by_time(self, matrix: Tensor, when: Tensor) -> Tensor:
        """(N, K, U) each time's part of the cost."""


def chunk_size(like: Tensor, size: int) -> int:
    """For how many candidates of (N, ...) pairs, of ``size`` points each, the work stays in a cache."""
    return max(1, (_GPU_CHUNK if like.is_cuda else _CPU_CHUNK) // (len(like) * size))


def in_chunks(function: Callable[..., Tensor], size: int, *candidates: Tensor) -> Tensor:
    """Apply a function to (N, K, ...) tensors, to a few of the K at a time."""
    count = chunk_size(candidates[0], size)
    chunks = zip(*(each.split(count, 1) for each in candidates), strict=True)
    return torch.cat([function(*chunk) for chunk in chunks], 1)


def score(cost: Cost, matrix: Tensor, clock: Tensor) -> Tensor:
    """(N, K) the cost of any number of candidates, and infinity where it is not a number."""
    values = in_chunks(cost, cost.size, matrix, read_clock(clock, cost.times))
    return values.where(values.isfinite(), torch.inf)


def keep_best(cost: Cost, matrix: Tensor, clock: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The ``count`` candidates of lowest cost for each pair, best first."""
    order = score(cost, matrix, clock).argsort(dim=1, stable=True)[:, :count]
    rows = torch.arange(len(order), device=order.device)[:, None]
    return matrix[rows, order], clock[rows, order]


def gauss_newton(
    cost: Cost, matrix: Tensor, clock: Tensor, steps: int = 1, damping: float = 10.0
) -> tuple[Tensor, Tensor]:
    """Take damped steps ``matrix <- expm(u) matrix`` and ``clock <- clock + v`` under the warp's prior.

    The damping is the precision of a prior on each step, so it counts for less as the errors fall.
    """
    prior, timing = roughness(clock.shape[-1] - 1, clock), slice(-clock.shape[-1], None)

    def solve(matrix: Tensor, clock: Tensor) -> Tensor:
        gram = cost.linearise(matrix, read_clock(clock, cost.times)).double()
        slopes = clock_slopes(clock, cost.times).double()
        space, cross = gram.sum(2)[..., :-2, :], slopes.mT @ gram[..., -2, :]
        time = (slopes * gram[..., -2, -2, None]).mT @ slopes + prior
        blocks = [[space[..., :-2], cross[..., :-2].mT], [cross[..., :-2], time]]
        normal = torch.cat([torch.cat(row, -1) for row in blocks], -2)
        gradient = torch.cat([space[..., -1], cross[..., -1] - clock @ prior], -1)
        return shorten(solve_damped(normal, gradient, damping)).to(clock)

    for _ in range(steps):
        step = in_chunks(solve, cost.size, matrix, clock)
        matrix, clock = move(cost.space, matrix, step[..., : timing.start]), clock + step[..., timing]
    return matrix, clock


def finish(cost: Cost, matrix: Tensor, clock: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    """Gauss-Newton steps, undone where they diverge, as they can far from any fit."""
    moved, shifted = gauss_newton(cost, matrix, clock, steps)
    before = score(cost, matrix, clock)
    kept = (score(cost, moved, shifted) <= before + _LENIENCE)[..., None]
    return moved.where(kept[..., None], matrix), shifted.where(kept, clock)


def move(space: str, matrix: Tensor, step: Tensor) -> Tensor:
    """The matrices after (..., D) steps along the generators of their space."""
    if space == "fundamental":
        return move_fundamental(matrix, step)
    return expm(MatrixGroup(space).hat(step)) @ matrix


def gram_of(rows: Tensor) -> Tensor:
    """(R, C, N, K, U, P) -> (N, K, U, R, R): the products of the rows, summed over components and points."""
    rows = rows.movedim((0, 1), (-3, -2)).flatten(-2)
    return rows @ rows.mT
