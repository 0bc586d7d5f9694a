"""The sequential kernels, each written once and compiled for CPU threads and for CUDA."""

from gmm_torch.kernels.assignment import assign
from gmm_torch.kernels.warping import dtw, warping_path

__all__ = ["assign", "dtw", "warping_path"]
