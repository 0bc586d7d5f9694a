import pytest
import torch

import gmm_torch as gm


@pytest.fixture(scope="session")
def fitted():
    return gm.fit(gm.DrivingForce(steps=100, width=32, instants=6), gm.simulate(40), progress=False)


@pytest.fixture(scope="session")
def plays():
    return gm.simulate(10, seed=1)


@pytest.fixture
def flow():
    """Clips of points that start around a centre and follow X' = f X exactly, all flagged as taking part."""

    def make(force, centre=(0, 0), count=1, tracks=40, frames=21, spread=1.0):
        starts = torch.tensor(centre) + spread * torch.randn(count, tracks, 2)
        algebra = torch.tensor([*force, [0.0, 0, 0]])
        maps = torch.linalg.matrix_exp(torch.arange(frames)[:, None, None] * algebra)
        positions = torch.einsum("tij,npj->npti", maps[:, :2, :2], starts) + maps[:, :2, 2]
        return gm.Clips(positions, participants=torch.ones(count, tracks, dtype=torch.long))

    return make
