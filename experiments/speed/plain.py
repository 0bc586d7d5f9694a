"""The thesis's two sampling algorithms in plain NumPy and SciPy, as peers to time against.

``at_once`` is how many particles or samples share each NumPy call: 1 is the loop as the thesis states it.
"""

import numpy as np
from scipy.linalg import expm
from scipy.optimize import linear_sum_assignment
from scipy.special import log_softmax, logsumexp, softmax


def _project(h: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(K, 3, 3) matrices on (K, M, 2) or (M, 2) points."""
    moved = points @ h[:, :, :2].mT + h[:, None, :, 2]
    return moved[..., :2] / np.maximum(moved[..., 2:], 1e-3)


def _homography(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    lifted = np.column_stack([source, np.ones(len(source))])
    across = np.hstack([lifted, 0 * lifted, -target[:, :1] * lifted])
    along = np.hstack([0 * lifted, lifted, -target[:, 1:] * lifted])
    h = np.linalg.svd(np.vstack([across, along]))[2][-1].reshape(3, 3)
    return h / h[2, 2]


def _retimed(tracks: np.ndarray, clock: np.ndarray, psi: np.ndarray, times: np.ndarray) -> np.ndarray:
    """(K, U P, 2) the (T, P, 2) tracks at U times of the target, by K warps (eq. 5.16)."""
    elapsed = np.clip(np.append(times, 0.5)[:, None] * psi.shape[1] - np.arange(psi.shape[1]), 0, 1)
    shares = psi**2 @ elapsed.T
    when = clock[:, :1] + np.exp(clock[:, 1:]) * (shares[:, :-1] - shares[:, -1:])
    at = np.clip(when, 0, 1) * (len(tracks) - 1)
    low = np.minimum(at.astype(int), len(tracks) - 2)
    share = (at - low)[..., None, None]
    return ((1 - share) * tracks[low] + share * tracks[low + 1]).reshape(len(psi), -1, 2)


def _resample(costs: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Systematic resampling, with weights sharpened until a tenth of the particles are in effect."""
    sharpness, count = 0.0, len(costs) - 1
    for halving in range(10):
        weights = softmax(-np.exp(sharpness) * costs)
        sharpness += (20 if (weights**2).sum() < 10 / count else -20) / 2**halving
    return np.searchsorted(weights.cumsum(), (np.arange(count) + random.random()) / count).clip(max=count)


def sis(
    source: np.ndarray,
    target: np.ndarray,
    at_once: int,
    particles: int,
    iterations: int,
    knots: int,
    instants: int,
    step: float,
) -> float:
    """Algorithm 1 on (T, P, 2) tracks with known ids. Returns the mean error left, in the target's units."""
    random = np.random.default_rng(0)
    source, target = source - source.mean((0, 1)), target - target.mean((0, 1))
    radii = [np.sqrt((each**2).sum(-1).mean()) for each in (source, target)]
    source, target = source / radii[0], target / radii[1]
    frames = (2 * np.arange(instants) + 1) * len(target) // (2 * instants)
    times, wanted = frames / (len(target) - 1), target[frames].reshape(-1, 2)

    def advance(h: np.ndarray, clock: np.ndarray, psi: np.ndarray, spread: float) -> tuple[np.ndarray, ...]:
        u, shift, v = (spread * random.standard_normal(each.shape) for each in (h, clock, psi))
        h = h @ expm(u - np.trace(u, axis1=1, axis2=2)[:, None, None] * np.eye(3) / 3)
        v -= psi * (psi * v).sum(1, keepdims=True)
        angle = np.linalg.norm(v, axis=1, keepdims=True)
        clock, psi = clock + shift, psi * np.cos(angle) + v * np.sin(angle) / angle
        points = _retimed(source, clock, psi, times)
        squares = (_project(h, points) - wanted) ** 2 + (_project(np.linalg.inv(h), wanted) - points) ** 2
        return h, clock, psi, np.sqrt(squares.sum(-1) / 2).mean(-1)

    first = _homography(source[0], target[0]), np.array([0.5, 0]), np.full(knots, knots**-0.5)
    cloud = [np.repeat(each[None], particles, 0) for each in first]
    best = [*(each[None] for each in first), np.array([1e9])]
    for generation in range(iterations + 1):
        spread = step / max(generation, 1) / np.sqrt(9 + knots)
        parts = [
            advance(*(each[start : start + at_once] for each in cloud), spread)
            for start in range(0, particles, at_once)
        ]
        pool = [np.concatenate(each) for each in zip(best, *parts, strict=True)]
        chosen = _resample(pool[3], random) if generation else np.arange(1, particles + 1)
        best, cloud = [each[[pool[3].argmin()]] for each in pool], [each[chosen] for each in pool[:3]]
    moved = _project(best[0], _retimed(source, best[1], best[2], np.linspace(0, 1, len(target))))
    return float(radii[1] * np.linalg.norm(moved[0] - target.reshape(-1, 2), axis=1).mean())


def posterior(
    tracks: np.ndarray, maps: np.ndarray, patterns: np.ndarray, width: float, at_once: int
) -> np.ndarray:
    """Class log-probabilities (eq. 6.19) of (P, T, 2) tracks by S views and (S, C, Q, T, 2) patterns."""
    totals = []
    for start in range(0, len(maps), at_once):
        h, some = maps[start : start + at_once], patterns[start : start + at_once]
        moved = tracks.reshape(-1, 2) @ h[:, :, :2].mT + h[:, None, :, 2]
        ground = (moved[..., :2] / moved[..., 2:]).reshape(len(h), 1, len(tracks), -1)
        some = some.reshape(*some.shape[:3], -1)
        costs = (some**2).sum(-1)[..., None] + (ground**2).sum(-1)[..., None, :] - 2 * some @ ground.mT
        totals += [cost[linear_sum_assignment(cost)].sum() for cost in costs.reshape(-1, *costs.shape[2:])]
    return log_softmax(logsumexp(-np.reshape(totals, patterns.shape[:2]) / (2 * width**2), 0))
