"""Reading, repairing, augmenting and simulating clips."""

from gmm_torch.data.packing import to_table
from gmm_torch.data.reading import read
from gmm_torch.data.simulator import simulate

__all__ = ["read", "simulate", "to_table"]
