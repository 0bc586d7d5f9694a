"""Labelled clips on the ground plane, against which a guess is verified by assignment."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from gmm_torch.clips import Clips
from gmm_torch.data.normalise import median_start
from gmm_torch.kernels import assign
from gmm_torch.kernels.matching import track_costs

ALONE = 2.0  # what a participant pays for having no partner, in units of a typical step
_PLACE = 0.35  # the weight of where a track is, beside how it moves
_COSTS_AT_ONCE = 1 << 21


class Comparison(NamedTuple):
    """(N, K) distances to exemplars, and (N, K, Q) the track that each of their tracks took, or -1."""

    distances: Tensor
    matches: Tensor


def about_participants(clips: Clips, shares: Tensor) -> Clips:
    """The clips about the median start of the tracks whose (N, P) chance of taking part is above a half."""
    likely = clips.present & (shares >= shares.where(clips.present, 0).amax(1, keepdim=True).clamp(max=0.5))
    origin = median_start(clips.replace(mask=clips.mask & likely[..., None]))
    return clips.replace(positions=clips.positions - origin[:, None, None])


class Exemplars(nn.Module):
    """E sets of up to Q whole tracks, in units of their spread, and the class scores that they give.

    A class's score is ``sum_e w_ec exp(-d_e / typical) + b_c``. It starts as the log density of a Gaussian
    about the class's mean in the kernel's feature space, and the weights are then trained on the posterior.
    """

    paths: Tensor
    present: Tensor
    targets: Tensor
    step: Tensor
    typical: Tensor
    means: Tensor
    offsets: Tensor

    def __init__(self, count: int, tracks: int, instants: int, classes: int) -> None:
        super().__init__()
        self.register_buffer("paths", torch.zeros(count, tracks, instants, 2))
        self.register_buffer("present", torch.zeros(count, tracks, dtype=torch.bool))
        self.register_buffer("targets", torch.zeros(count, dtype=torch.long))
        self.register_buffer("step", torch.ones(()))
        self.register_buffer("typical", torch.ones(()))
        self.register_buffer("means", torch.zeros(count, classes))
        self.register_buffer("offsets", torch.zeros(classes))
        self.weights = nn.Parameter(torch.zeros(count, classes))

    @torch.no_grad()
    def fill(self, clips: Clips, targets: Tensor) -> Tensor:
        """Keep centred clips of participants alone. Returns the (E, E) distances between them."""
        self.paths.copy_(clips.positions), self.present.copy_(clips.present), self.targets.copy_(targets)
        step = self.paths.diff(dim=2)[self.present].square().mean().sqrt()
        self.step.copy_(step.clamp(min=0.01))
        distances = self.compare(self.clips(), self.present.float()).distances
        self.typical.copy_(distances.quantile(0.75, dim=1).median().clamp(min=1e-3))
        member = nn.functional.one_hot(targets, len(self.offsets)).float()
        self.means.copy_(member / member.sum(0))
        self.offsets.copy_(-(self.means * (self.similarities(distances) @ self.means)).sum(0) / 2)
        return distances

    def clips(self) -> Clips:
        return Clips(self.paths, self.present[..., None].expand(self.paths.shape[:-1]))

    def _describe(self, paths: Tensor) -> Tensor:
        return torch.cat([_PLACE * paths[..., 1:, :], paths.diff(dim=-2) / self.step], -1)

    def compare(self, clips: Clips, shares: Tensor, among: Tensor | slice = slice(None)) -> Comparison:
        """Match centred clips, whose tracks take part with (N, P) chances, to the exemplars ``among`` all.

        The distance is the least total of the partners' root mean square differences, and of a charge for
        every participant on either side that is left alone, divided by the mean count of participants.
        """
        present = self.present[among]
        theirs = self._describe(self.paths[among]).flatten(0, 1)
        size = max(1, _COSTS_AT_ONCE // (len(theirs) * shares.shape[1]))
        ours, seen = self._describe(clips.positions), clips.mask[..., 1:] & clips.mask[..., :-1]
        whole = bool((seen.any(-1) == seen.all(-1)).all())  # then one flag a track serves, which is faster
        found = []
        for values, mask, share in zip(*(each.split(size) for each in (ours, seen, shares)), strict=True):
            cover = mask.to(values).mean(-1)
            costs = track_costs(theirs, values.flatten(0, 1), None, None if whole else mask.flatten(0, 1))
            costs = costs.clamp(1e-6, 1e4).sqrt().view(*present.shape, *share.shape).permute(2, 0, 1, 3)
            gains = ((costs - ALONE * (1 + share[:, None, None])) * cover[:, None, None]).clamp(max=0)
            matches = assign(gains, present, cover[:, None] > 0)
            chosen = gains.gather(-1, matches.clamp(min=0)[..., None])[..., 0] * (matches >= 0)
            count = present.sum(-1) + (share * cover).sum(-1, keepdim=True)
            found.append((2 * ALONE + 2 * chosen.sum(-1) / count, matches.where(chosen < 0, -1)))
        return Comparison(*map(torch.cat, zip(*found, strict=True)))

    def similarities(self, distances: Tensor) -> Tensor:
        return (-distances / self.typical).exp()

    def forward(self, distances: Tensor) -> Tensor:
        """(N, C) scores, before their temperature, from (N, E) distances."""
        return self.similarities(distances) @ (self.means + self.weights / len(self.weights)) + self.offsets
