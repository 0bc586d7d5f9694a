"""The rows for kernels and geometry. Each takes the count of jobs and the device."""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

import gmm_torch as gm
from experiments.speed.race import OURS, Race, counted, largest_error
from gmm_torch.geometry.mixture import Mixture, fit_mixtures
from gmm_torch.kernels.matching import track_costs


def _play_costs(count: int) -> Tensor:
    """Costs as the methods meet them: the offence of one simulated play against all players of another."""
    plays = gm.simulate(int(count**0.5) + 1)
    paths = plays.positions[:, :, ::4] - plays.positions[:, :, :1].mean(1, keepdim=True)
    offence = paths[plays.participants == 1].unflatten(0, (-1, 11))
    return track_costs(offence[:, None], paths.flip(0)).flatten(0, 1)[:count].contiguous()


def assignment(count: int, device: str, shape: tuple[int, int] = (11, 22), plays: bool = False) -> Race:
    host = _play_costs(count) if plays else torch.rand(count, *shape)
    cost, tables = host.to(device), host.numpy()

    def scipy_loop() -> list[np.ndarray]:
        from scipy.optimize import linear_sum_assignment

        return [linear_sum_assignment(table)[1] for table in tables]

    def library() -> Tensor:
        from torch_linear_assignment import batch_linear_assignment

        return batch_linear_assignment(cost)

    def totals(match: np.ndarray) -> np.ndarray:
        return np.take_along_axis(tables, match[..., None], 2).sum((1, 2), dtype=float)

    return Race(
        f"{counted(count, 'assignment')} of {shape[0]} x {shape[1]}, {'plays' if plays else 'random'}",
        {OURS: lambda: gm.kernels.assign(cost), "SciPy loop": scipy_loop, "torch-linear-assignment": library},
        lambda ours, theirs: largest_error(totals(ours), totals(theirs)),
        1e-6,
    )


def warping(count: int, device: str, length: int = 100) -> Race:
    count = max(count, 2)
    host, some = torch.randn(count, length, 1).cumsum(1), min(count, 300)
    series, doubles = host.to(device), host[:some, :, 0].double().numpy()

    def peer() -> np.ndarray:
        from dtaidistance import dtw

        return dtw.distance_matrix_fast(doubles, parallel=True)

    return Race(
        f"DTW of all pairs of {count:,} series of length {length:,}",
        {OURS: lambda: gm.kernels.dtw(series), "dtaidistance (C, float64)": peer},
        lambda ours, theirs: largest_error(ours[:, :some], theirs),
        1e-5,
        some * (some - 1) / (count * (count - 1)),
    )


def exponential(count: int, device: str, backward: bool = False) -> Race:
    x, direction = 0.5 * torch.randn(2, count, 3, 3).to(device)
    x.requires_grad_(backward)

    def side(function: Callable[[Tensor], Tensor]) -> Tensor:
        return torch.autograd.grad(function(x), x, direction)[0] if backward else function(x)

    return Race(
        f"{counted(count, '3 x 3 exponential')}" + ", with backward" * backward,
        {OURS: partial(side, gm.geometry.expm), "torch matrix_exp": partial(side, torch.linalg.matrix_exp)},
        largest_error,
        1e-5,
    )


def logarithm(count: int, device: str) -> Race:
    host, some = torch.linalg.matrix_exp(0.4 * torch.randn(count, 3, 3).double()), min(count, 500)
    matrices = host.to(device)

    def peer() -> list[np.ndarray]:
        from scipy.linalg import logm

        return [logm(each).real for each in host[:some].numpy()]

    sides = {OURS: lambda: gm.geometry.logm(matrices), "SciPy loop": peer}
    return Race(f"{counted(count, '3 x 3 logarithm')}, float64", sides, largest_error, 1e-10, some / count)


def means(count: int, device: str, points: int = 50, size: int = 55) -> Race:
    sphere, some = gm.geometry.Sphere(), min(count, 300)
    host = sphere.projx(torch.randn(count, 1, size) + 0.5 * torch.randn(count, points, size))
    clouds, doubles = host.to(device), sphere.projx(host[:some].double())  # geoopt's maps need float64

    def one_mean(manifold: gm.geometry.Sphere, cloud: Tensor) -> Tensor:
        mean = manifold.projx(cloud.mean(0))
        for _ in range(50):
            step = manifold.logmap(mean, cloud).mean(0)
            mean = manifold.expmap(mean, step)
            if step.abs().max() <= 1e-5:
                break
        return mean

    def peer() -> Tensor:
        manifold = gm.geometry.geoopt.Sphere()
        return torch.stack([one_mean(manifold, cloud) for cloud in doubles])

    return Race(
        f"{counted(count, 'Karcher mean')} of {points} points in {size} dimensions",
        {OURS: lambda: gm.geometry.karcher_mean(sphere, clouds, tolerance=1e-5), "loop on geoopt": peer},
        largest_error,
        1e-4,
        some / count,
    )


def mixtures(count: int, device: str, points: int = 66, size: int = 4, parts: int = 3) -> Race:
    """Twenty steps of EM from one start. The points are as many as 11 tracks give in 6 frames."""
    centres, some = 2 * torch.randn(count, parts, size), min(count, 100)
    host = centres[:, torch.arange(points) % parts] + torch.randn(count, points, size)
    start = Mixture(torch.full((parts,), 1 / parts), centres, torch.eye(size).repeat(parts, 1, 1))
    sets, moved = host.to(device), Mixture(*(each.to(device) for each in start))

    def peer() -> list[np.ndarray]:
        from sklearn.mixture import GaussianMixture

        given = {"weights_init": np.full(parts, 1 / parts), "precisions_init": start.covariances.numpy()}
        mixture = partial(GaussianMixture, parts, tol=0, max_iter=20, reg_covar=0.01, **given)
        pairs = zip(centres[:some].double().numpy(), host[:some].double().numpy(), strict=True)
        with warnings.catch_warnings(action="ignore"):  # that twenty steps ended before convergence
            return [mixture(means_init=first).fit(each).means_ for first, each in pairs]

    return Race(
        f"{counted(count, 'mixture')} of {parts} Gaussians on {points} points in {size} dimensions",
        {OURS: lambda: fit_mixtures(sets, moved, ridge=0.01).means, "scikit-learn loop": peer},
        largest_error,
        5e-3,
        some / count,
    )
