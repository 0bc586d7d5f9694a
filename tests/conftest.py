import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=20, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def shared():
    """The folder of real data that may not be redistributed."""
    if "GMM_TORCH_SHARED" not in os.environ:
        pytest.skip("GMM_TORCH_SHARED does not name the folder of real data")
    return Path(os.environ["GMM_TORCH_SHARED"])
