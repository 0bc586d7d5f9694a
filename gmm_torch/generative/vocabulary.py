"""Dominant-set clustering, and the vocabulary of trajectories that it finds (Li, equations 6.8 to 6.14)."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from gmm_torch.errors import InputError

REPLICATIONS = 100
KINSHIP = 0.5  # the share of a set's own cohesion that a point needs to belong to it
CHUNK = 2**20


@torch.no_grad()
def dominant_sets(distances: Tensor, reach: float = 0.5, least: int = 2, most: int | None = None) -> Tensor:
    """(n,) clusters of n things with (n, n) distances, numbered from 0 as they are found.

    Replicator dynamics (6.14) find the most cohesive set under the similarity ``exp(-distance / gamma)``. It
    is removed, with every point at least half as similar to it as its own members are, and the rest is
    searched again. Points that are left over join the set that they are most similar to.

    Args:
        distances: may be infinite between things that cannot be compared.
        reach: gamma as a share of the mean finite distance, so units do not matter. Less gives more sets.
        least: smaller sets are left over.
        most: stop after so many sets.
    """
    if distances.ndim != 2 or len(distances) != distances.shape[1] or not len(distances):
        raise InputError(f"distances must have shape (n, n) with n > 0, not {tuple(distances.shape)}.")
    if not reach > 0:
        raise InputError(f"reach must be above 0, not {reach}.")
    finite = distances.isfinite()
    gamma = reach * distances[finite].mean().clamp(min=torch.finfo(distances.dtype).tiny)
    similarity = (-distances / gamma).where(finite, -30).clamp(min=-30).exp().fill_diagonal_(0)
    left = torch.arange(len(distances), device=distances.device)
    clusters = torch.full_like(left, -1)
    cores: list[Tensor] = []
    while len(left) >= max(least, 2) and len(cores) != most:
        among = similarity[left][:, left]
        shares = 1 + 1e-3 * left.to(among).sin()  # from an even start, two equal sets would tie for ever
        for _ in range(REPLICATIONS):
            shares = shares * (among @ shares)
            shares = shares / shares.sum() + 1e-12  # smaller shares would be subnormal, which is slow
        payoffs = among @ shares
        members = payoffs >= KINSHIP * (shares @ payoffs)
        if members.sum() >= least:
            clusters[left[members]] = len(cores)
            cores.append(similarity[:, left] @ shares)
        left = left[~members]
    return clusters.where(clusters >= 0, torch.stack(cores).argmax(0) if cores else 0)


def shapes_of(paths: Tensor) -> Tensor:
    """(..., T, 2) paths, each moved to start at the origin (6.8)."""
    return paths - paths[..., :1, :]


def dissimilarity(first: Tensor, second: Tensor) -> Tensor:
    """(n, m) summed distances between (n, T, 2) and (m, T, 2) shapes at equal instants (6.10)."""
    x, y = second.permute(2, 1, 0).contiguous()
    return torch.cat(
        [
            ((some[..., :1] - x).square() + (some[..., 1:] - y).square()).sqrt().sum(1)
            for some in first.split(max(1, CHUNK // x.numel()))
        ]
    )


class Vocabulary(NamedTuple):
    """(E, T, 2) exemplar shapes, which start at the origin, and the (E,) word of each, numbered from 0."""

    shapes: Tensor
    words: Tensor

    @classmethod
    def learn(cls, paths: Tensor, reach: float = 0.5, exemplars: int = 600, most: int | None = None) -> Self:
        """Cluster a random ``exemplars`` of the (n, T, 2) paths; see :func:`dominant_sets` for the rest."""
        shapes = shapes_of(paths[torch.randperm(len(paths), device=paths.device)[:exemplars]]).detach()
        return cls(shapes, dominant_sets(dissimilarity(shapes, shapes), reach, most=most))

    @property
    def size(self) -> int:
        """The number of words."""
        return int(self.words.max()) + 1

    @torch.no_grad()
    def nearest(self, paths: Tensor) -> Tensor:
        """(...) the word of the exemplar nearest to each of (..., T, 2) paths (6.33)."""
        parts = shapes_of(paths).reshape(-1, *paths.shape[-2:]).split(max(1, CHUNK // len(self.shapes)))
        found = torch.cat([dissimilarity(some, self.shapes).argmin(1) for some in parts])
        return self.words[found].view(paths.shape[:-2])

    def draw(self, words: Tensor) -> Tensor:
        """(..., T, 2) a random exemplar of each of the (...) words (section 6.2.2)."""
        ranked, order = self.words.sort()
        first, end = (torch.searchsorted(ranked, words.contiguous(), right=side) for side in (False, True))
        return self.shapes[order[first + torch.randint_like(words, 2**30) % (end - first)]]
