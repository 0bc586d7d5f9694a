"""Group motion segmentation by spatio-temporal driving forces (Li, chapter 4)."""

from gmm_torch.driving_force.detection import Starts, assign_groups, find_starts
from gmm_torch.driving_force.field import Field, estimate_field
from gmm_torch.driving_force.model import DrivingForce

__all__ = ["DrivingForce", "Field", "Starts", "assign_groups", "estimate_field", "find_starts"]
