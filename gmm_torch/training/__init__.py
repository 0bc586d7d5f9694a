"""Fitting under Lightning, and cross-validation."""

from gmm_torch.training.fitting import fit
from gmm_torch.training.validation import evaluate

__all__ = ["evaluate", "fit"]
