"""The pathways' distances, fused and measured against what is usual in the collection being searched."""

import torch
from torch import Tensor

from gmm_torch.energy import tukey
from gmm_torch.energy.pathways import Pathway

type Descriptors = dict[str, Tensor]

_SAMPLE = 48
_STRETCHES = 5
_AT_ONCE = 4096


def take(descriptors: Descriptors, rows: Tensor | slice) -> Descriptors:
    return {name: each[rows] for name, each in descriptors.items()}


class Ruler:
    """Distances between descriptors, scaled by an even sample of the collection."""

    def __init__(
        self, pathways: dict[str, Pathway], collection: Descriptors, fusion: str, weight: float
    ) -> None:
        self.pathways, self.fusion, self.weight = pathways, fusion, weight
        # The sample is spread over the order of a statistic of the content, so names and order do not matter.
        key = torch.cat(
            [
                part.diff(dim=2).square().sum((1, 2, 3))
                for part in next(iter(collection.values())).detach().split(_AT_ONCE)
            ]
        )
        size = min(_SAMPLE, len(key))
        middles = (2 * torch.arange(size, device=key.device) + 1) * len(key) // (2 * size)
        self.sample = take(collection, key.argsort(stable=True)[middles])
        among = self.parts(self.sample, self.sample)
        self.usual = {name: each.mean().where(each.mean() > 0, 1) for name, each in among.items()}
        self.variance = self.fuse(among).mean() / 2

    def parts(self, a: Descriptors, b: Descriptors) -> dict[str, Tensor]:
        """Each pathway's (N, M) squared distances."""
        return {
            name: torch.cat([way.distances(a[name], part) for part in b[name].split(_AT_ONCE)], 1)
            for name, way in self.pathways.items()
        }

    def fuse(self, parts: dict[str, Tensor]) -> Tensor:
        """One squared distance from the pathways'.

        With the similarity s = 1 / (1 + d^2 / usual d^2), the printed product s_form s_motion is returned
        as 1 / product - 1. Otherwise motion biases form, and the result is
        d_form^2 + (weight d_form^2 + resolution)(1 - s_motion).
        """
        if self.fusion == "product":
            return torch.stack([1 + each / self.usual[name] for name, each in parts.items()]).prod(0) - 1
        if len(parts) == 1:
            return next(iter(parts.values()))
        unlike = parts["motion"] / (parts["motion"] + self.usual["motion"])
        resolution = getattr(self.pathways["form"], "resolution", 0)
        return parts["form"] + (self.weight * parts["form"] + resolution) * unlike

    def __call__(self, a: Descriptors, b: Descriptors) -> Tensor:
        return self.fuse(self.parts(a, b))

    def oddness(self, to_sample: Tensor) -> Tensor:
        """(N,) squared distances from the collection's centre, from those to the sample."""
        floor = 0.1 * self.variance + torch.finfo(to_sample.dtype).tiny
        return (to_sample.mean(1) - self.variance).maximum(floor)

    def limits(self, queries: Descriptors, count: int, significance: float) -> dict[str, Tensor]:
        """(Q,) Tukey thresholds on each pathway's squared distance, and on the fused one as "both"."""
        blocks = min(_STRETCHES, *(each.shape[2] for each in queries.values()))

        def stretch(descriptors: Descriptors, k: int) -> Descriptors:
            return {name: each.tensor_split(blocks, 2)[k] for name, each in descriptors.items()}

        found = [self.parts(queries, self.sample)]
        found += [self.parts(stretch(queries, k), stretch(self.sample, k)) for k in range(blocks)]
        stacked = {name: torch.stack([each[name] for each in found], -1) for name in self.pathways}
        stacked["both"] = self.fuse(stacked)
        return {
            name: tukey.threshold(d[..., 0], d[..., 1:], count, significance) for name, d in stacked.items()
        }
