"""Reading, repairing, augmenting and simulating clips."""

from gmm_torch.data.reading import read, to_table

__all__ = ["read", "to_table"]
