"""Find every clip like this one: energy signatures fused with form (Sethi, Roy-Chowdhury and Ali)."""

from gmm_torch.energy import examples
from gmm_torch.energy.evaluation import class_distances, retrieval_metrics
from gmm_torch.energy.index import Index
from gmm_torch.energy.matches import Matches
from gmm_torch.energy.mechanics import Energies, energies, s_distances, signature_distances, velocities
from gmm_torch.energy.method import Search
from gmm_torch.energy.potentials import Damped, Gravity, Spring, State
from gmm_torch.energy.searching import search

__all__ = [
    "Damped",
    "Energies",
    "Gravity",
    "Index",
    "Matches",
    "Search",
    "Spring",
    "State",
    "class_distances",
    "energies",
    "examples",
    "retrieval_metrics",
    "s_distances",
    "search",
    "signature_distances",
    "velocities",
]
