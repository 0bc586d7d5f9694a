"""Recognition by synthesis, and by activity characteristic curves (Li, chapter 6)."""

from gmm_torch.generative.model import Generative
from gmm_torch.generative.nacc import NACC

__all__ = ["NACC", "Generative"]
