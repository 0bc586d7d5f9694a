"""What a group is doing, from its discriminative temporal interaction matrices (Li, chapter 3)."""

from gmm_torch.dtim.interactions import INTERACTIONS, reduce
from gmm_torch.dtim.model import DTIM

__all__ = ["DTIM", "INTERACTIONS", "reduce"]
