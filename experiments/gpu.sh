#!/usr/bin/env bash
# The CUDA tests, then the benchmark on the GPU. From a checkout with the cuda, speed and test extras.
set -u
cd "$(dirname "$0")/.."
python -c "import sys, torch; sys.exit(0 if torch.cuda.is_available() else 'torch finds no GPU.')" || exit
python -m pytest -m gpu tests/test_gpu.py
tested=$?
python -m experiments.speed --device cuda "$@" && exit "$tested"
