"""Planted pairs, made with NumPy from curves that can be read at any time."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

import gmm_torch as gm

MATRICES = {
    "rigid": [[np.cos(2.5), -np.sin(2.5), 300], [np.sin(2.5), np.cos(2.5), -80], [0, 0, 1]],
    "similarity": [[0.3, 1.4, 50], [-1.4, 0.3, 700], [0, 0, 1]],
    "affine": [[-1.2, 0.4, 900], [0.2, 0.6, 30], [0, 0, 1]],
    "homography": [[-0.9, 0.3, 800], [-0.1, -0.6, 500], [4e-4, -7e-4, 1]],
    "fundamental": [[0.9, 0.3, 100], [-0.1, 0.8, 50], [2e-4, -3e-4, 1]],
}


def _plant(space="homography", time="warp", noise=0.0, tracks=12, frames=(40, 33), seed=0):
    random = np.random.default_rng(seed)
    homes, sizes, phases, speeds = random.normal(size=(4, tracks, 1, 2))
    parallax = random.uniform(-1, 1, (tracks, 1, 1)) * [40, 20, 0.01] * (space == "fundamental")

    def scene(t):
        t = t[:, None] / frames[0]
        return 100 * homes + 60 * sizes * np.sin(2 * speeds * t + 3 * phases) + 40 * t * speeds[..., ::-1]

    u = np.linspace(0, 1, frames[1])
    warp = frames[0] * (0.08 + 0.8 * u + 0.07 * np.sin(np.pi * u) * (time == "warp"))
    matrix = np.array(MATRICES[space], float)
    seen = scene(warp) @ matrix[:, :2].T + matrix[:, 2] + parallax
    exact = scene(np.arange(frames[0])), seen[..., :2] / seen[..., 2:]
    source, target = (
        gm.Clips(torch.tensor(each + random.normal(0, noise, each.shape))[None]) for each in exact
    )
    return SimpleNamespace(
        source=source,
        target=target,
        matrix=torch.tensor(matrix),
        warp=torch.tensor(warp),
        before=torch.tensor(scene(warp)),
        after=torch.tensor(exact[1]),
    )


@pytest.fixture(scope="session")
def plant():
    """Makes a source and a target, their true matrix and warp, and the exact points before and after it."""
    return _plant
