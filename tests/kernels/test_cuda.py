"""What can be shown of the CUDA kernels without a GPU."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest


@pytest.mark.skipif(not find_spec("numba_cuda"), reason="the cuda extra is not installed")
@pytest.mark.parametrize(("mode", "outcome"), [("simulate", "agrees"), ("compile", "3 kernels")])
def test_kernels_agree_with_the_cpu_in_the_simulator_and_compile_to_ptx(mode, outcome):
    script = Path(__file__).with_name("without_gpu.py")
    done = subprocess.run([sys.executable, script, mode], capture_output=True, text=True)
    assert done.stdout.strip() == outcome, done.stderr
