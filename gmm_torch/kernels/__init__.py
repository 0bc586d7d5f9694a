"""The sequential kernels, each written once and compiled for CPU threads and for CUDA."""

from gmm_torch.kernels.assignment import assign

__all__ = ["assign"]
