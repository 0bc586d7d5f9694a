"""Activity characteristic curves, and distances to them (Li, equations 6.23 to 6.32 and section 6.5.2)."""

from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from gmm_torch.generative.vocabulary import dominant_sets
from gmm_torch.geometry import spherical

MOST_COMPARED = 1000  # functions that each one's density, or clips that the formations, are judged from
FORMATION_REACH = 0.2


def characteristic_curve(sequences: Tensor, time_bandwidth: float, space_bandwidth: float) -> Tensor:
    """(T, D) the weighted Karcher mean of (n, T, D) sequences at each instant (6.29 to 6.32).

    A function's weight is a Gaussian kernel on its instant, with a bandwidth in instants. A spatial bandwidth
    above zero, in radians, multiplies it by the density of functions around it, which favours the mode.
    """
    from gmm_torch.geometry import Sphere, karcher_mean

    if not time_bandwidth and not space_bandwidth:
        return karcher_mean(Sphere(), sequences.transpose(0, 1).contiguous(), tolerance=1e-4)
    functions, instants = sequences.flatten(0, 1), torch.arange(sequences.shape[1]).to(sequences)
    lags = (instants[:, None] - instants.repeat(len(sequences))) / max(time_bandwidth, 1e-3)
    weights = (-lags.square() / 2).exp()
    if space_bandwidth:
        some = torch.randperm(len(functions), device=functions.device)[:MOST_COMPARED]
        near = (-(_angles(functions[some] @ functions.T) / space_bandwidth).square() / 2).clamp(min=-30).exp()
        weights = weights * (weights[:, some] @ near + 1e-12)
    return karcher_mean(Sphere(), functions, weights, tolerance=1e-4)


def find_formations(sequences: Tensor, most: int) -> Tensor:
    """(n,) at most ``most`` dominant sets of (n, T, D) sequences."""
    flat = sequences.flatten(1)
    if most == 1:
        return torch.zeros_like(flat[:, 0], dtype=torch.long)
    some = flat[:: -(-len(flat) // MOST_COMPARED)]
    sets = dominant_sets(torch.cdist(some, some), FORMATION_REACH, most=most)
    return (flat @ normalize(one_hot(sets).T.to(flat) @ some).T).argmax(1).unique(return_inverse=True)[1]


class Curves(NamedTuple):
    """K curves, and the ways in which clips of one class stray from theirs.

    Attributes:
        points: (K, T, D) the curves.
        classes: (K,) the class of each.
        habits: (R, T, D) orthogonal directions of that straying. Each has the squared length by which a step
            along it is forgiven: s / (s + shrinkage), for its share s of the variance.
    """

    points: Tensor
    classes: Tensor
    habits: Tensor

    @classmethod
    def fit(
        cls,
        sequences: Tensor,
        targets: Tensor,
        formations: int,
        bandwidths: tuple[float, float],
        rank: int,
        shrinkage: float,
    ) -> Self:
        """Learn a curve for each formation of each class from (N, T, D) sequences of (N,) classes."""
        points, classes, strays = [], [], []
        for target in targets.unique():
            own = sequences[targets == target]
            sets = find_formations(own, formations)
            for members in (own[sets == k] for k in sets.unique()):
                points.append(characteristic_curve(members, *bandwidths))
                classes.append(target)
                strays.append(spherical.logmap(points[-1], members).flatten(1) * len(own) ** -0.25)
        flat = torch.cat(strays)
        habits = flat[:0]
        if rank:
            _, sizes, directions = torch.svd_lowrank(flat, min(rank, *flat.shape))
            shares = sizes.square() / flat.square().sum().clamp(min=1e-6)
            habits = (directions * (shares / (shares + shrinkage)).sqrt()).T.contiguous()
        return cls(torch.stack(points), torch.stack(classes), habits.unflatten(1, sequences.shape[1:]))

    def distances(self, sequences: Tensor, classes: int) -> Tensor:
        """(N, C) from (N, T, D) sequences to the nearest curve of each class; infinite if it has none.

        Without habits this is the printed sum of angles. With them it is the squared length of the
        logarithms along the curve, under the shrunken covariance of the straying.
        """
        cosines = torch.einsum("ntd,ktd->nkt", sequences, self.points)
        angles = _angles(cosines)
        found = angles.sum(-1)
        if len(self.habits):
            stretch = angles / angles.sin()  # logmap(c, f) = stretch (f - cosine c)
            ours, theirs = (
                torch.einsum("ntd,rtd->ntr", each, self.habits) for each in (sequences, self.points)
            )
            along = stretch @ ours - torch.einsum("nkt,ktr->nkr", stretch * cosines, theirs)
            found = angles.square().sum(-1) - along.square().sum(-1)
        nearest = found.new_full((len(found), classes), torch.inf)
        return nearest.scatter_reduce(1, self.classes.expand_as(found), found, "amin")


def _angles(cosines: Tensor) -> Tensor:
    return cosines.clamp(-1, 1 - 8 * torch.finfo(cosines.dtype).eps).acos()
