"""The stages that tracks and pixels share: the filter on the alignment manifold, and the DTW baseline."""

import torch
from torch import Tensor

from gmm_torch.alignment.clocks import with_knots
from gmm_torch.alignment.manifold import AlignmentManifold
from gmm_torch.alignment.newton import Cost, SeparableCost, chunk_size, gauss_newton, in_chunks, move, score
from gmm_torch.alignment.particles import particle_filter
from gmm_torch.alignment.settings import Aligner
from gmm_torch.geometry.fitting import shorten, solve_damped

SEARCH_KNOTS = 4


def filter_particles(
    cost: Cost, matrix: Tensor, clock: Tensor, settings: Aligner, seed: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Run the filter from (N, K) candidates; return the best, with K = 1, and the convergence curves.

    If there are fewer candidates than particles, the rest are drawn around them.
    """
    polished = settings.finish == "newton"
    clock = clock if polished else with_knots(clock, settings.rates)
    manifold = AlignmentManifold(cost.space, clock.shape[-1] - 1)
    places = torch.arange(settings.particles, device=clock.device)
    points = manifold.join(matrix, clock)[:, places % clock.shape[1]]
    noise = points.new_empty(points.shape[1:]).normal_(
        generator=torch.Generator(points.device).manual_seed(seed + 1)
    )
    noise = noise * (places >= clock.shape[1])[:, None] * settings.step / points.shape[-1] ** 0.5
    search = particle_filter(
        lambda points: score(cost, *manifold.split(points)),
        manifold,
        manifold.expmap(points, manifold.proju(points, noise.expand_as(points))),
        proposal=settings.proposal,
        iterations=settings.iterations,
        step=settings.step,
        improve=(lambda points: manifold.join(*gauss_newton(cost, *manifold.split(points))))
        if polished
        else None,
        chunk=8 * chunk_size(points, cost.size),
        seed=seed,
    )
    return *manifold.split(search.point[:, None]), search.curve


def alternate(cost: SeparableCost, matrix: Tensor, lengths: Tensor, turns: int = 12) -> tuple[Tensor, Tensor]:
    """The thesis's baseline: dynamic time warping and a spatial fit in turn, from one matrix a pair.

    The cost must compare every frame of the target. ``lengths`` is (N, 2). Returns the
    matrices and (N, 1, U) times of the source.
    """
    from gmm_torch.kernels import warping_path  # Numba is slow to import

    spans = (lengths[:, :1] - 1).clamp(min=1).to(matrix)
    frames = torch.arange(int(lengths[:, 0].max()), device=matrix.device) / spans
    every = frames[..., None].expand(-1, -1, cost.times.shape[1])
    for _ in range(turns):
        table = in_chunks(cost.by_time, cost.size, matrix.expand(-1, every.shape[1], 3, 3), every)
        source, target = warping_path(table.where(table.isfinite(), 1e9), *lengths.T).unbind(-1)
        totals = matrix.new_zeros(len(matrix), every.shape[2] + 1)
        totals = totals.scatter_reduce(1, target + 1, source / spans, "mean", include_self=False)
        when = totals[:, None, 1:]
        for _ in range(2):
            gram = cost.linearise(matrix, when).double().sum(2)
            step = shorten(solve_damped(gram[..., :-2, :-2], gram[..., :-2, -1], 10.0))
            matrix = move(cost.space, matrix, step.to(matrix))
    return matrix, when
