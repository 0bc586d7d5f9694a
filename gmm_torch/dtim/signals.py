"""What the interactions are computed from: each track's place, motion and surroundings, in common units."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from gmm_torch.clips import Clips
from gmm_torch.data.normalise import masked_mean, median_start
from gmm_torch.dtim.votes import MANNERS, manners

APPEARANCE = 12  # principal components of the features that count among a track's traits
_FEATURES = 24  # leading directions of the features that their interactions are computed in


class Signals(NamedTuple):
    """Whole tracks at T instants.

    Attributes:
        positions: (N, P, T, 2) about the group's start, in units of a typical training clip's spread.
        channels: (N, P, T, C) standardised position, velocity and, for boxes, size.
        traits: (N, P, S) standardised numbers that sum a track up, such as its speed and elbow room.
        weights: (N, P) share of the clip in which each track was seen.
        features: (N, P, T, F) along their leading directions, or as given for chi-square, which needs bins.
        manners: (N, P, M) for boxes, what each track votes from, standardised.
    """

    positions: Tensor
    channels: Tensor
    traits: Tensor
    weights: Tensor
    features: Tensor | None
    manners: Tensor | None

    def take(self, rows: Tensor) -> Signals:
        return Signals(*(None if each is None else each[rows] for each in self))  # type: ignore[arg-type]


def centred(clips: Clips) -> Tensor:
    """(N, P, T, 2) positions about the median of the tracks' starts."""
    return (clips.positions - median_start(clips)[:, None, None]).where(clips.present[..., None, None], 0)


class Sensor(nn.Module):
    """From resampled clips to :class:`Signals`, with scales that :meth:`fit` takes from training clips."""

    units: Tensor
    appearance: Tensor
    channel_scale: Tensor
    trait_scale: Tensor
    manner_scale: Tensor
    basis: Tensor

    def __init__(self, boxes: bool, features: int, bins: bool) -> None:
        super().__init__()
        self.boxes = boxes
        self.channel_count = 6 if boxes else 4
        self.trait_count = (13 if boxes else 11) + min(features, APPEARANCE)
        self.register_buffer("units", torch.ones(2))
        self.register_buffer("appearance", torch.zeros(features, min(features, APPEARANCE)))
        self.register_buffer("basis", torch.zeros(features, 0 if bins else min(features, _FEATURES)))
        for name, count in (
            ("channel", self.channel_count),
            ("trait", self.trait_count),
            ("manner", MANNERS),
        ):
            self.register_buffer(f"{name}_scale", torch.tensor([[0.0], [1.0]]).repeat(1, count))

    @torch.no_grad()
    def fit(self, clips: Clips) -> None:
        positions = self._places(clips)
        spreads = [
            values[clips.present].square().mean().sqrt() for values in (positions, positions.diff(dim=2))
        ]
        self.units.copy_(torch.stack([spread.where(spread > 0, 1) for spread in spreads]))
        if clips.features is not None and len(self.appearance):
            rows = masked_mean(clips.features, clips.mask, 2)[clips.present][:20_000]
            for kept, values in ((self.appearance, rows - rows.mean(0)), (self.basis, rows)):
                axes = torch.linalg.svd(values, full_matrices=False).Vh[: kept.shape[1]]
                kept[:, : len(axes)] = axes.T
        signals = self(clips)
        scaled = [(self.channel_scale, signals.channels), (self.trait_scale, signals.traits)]
        if signals.manners is not None:
            scaled.append((self.manner_scale, signals.manners))
        for scale, values in scaled:
            deviation, mean = torch.std_mean(values[clips.present].flatten(0, -2), 0, correction=0)
            scale.copy_(torch.stack([mean, deviation.clamp(min=0.05)]))
        if count := self.appearance.shape[1]:  # one scale for all, so that weak components stay weak
            self.trait_scale[1, -count:] = self.trait_scale[1, -count:].square().mean().sqrt() / 2

    def _heights(self, clips: Clips) -> Tensor:
        assert clips.sizes is not None
        return clips.sizes[..., 1:].abs().clamp(min=1e-6).where(clips.present[..., None, None], 1)

    def _places(self, clips: Clips) -> Tensor:
        """Boxes are measured in their own mean height, so that a camera's zoom does not matter."""
        if not self.boxes:
            return centred(clips)
        return (
            centred(clips)
            / masked_mean(self._heights(clips), clips.mask, (1, 2)).clamp(min=1e-6)[:, None, None]
        )

    def forward(self, clips: Clips) -> Signals:
        places, seen, present = self._places(clips).to(self.units), clips.mask, clips.present
        positions, velocities = places / self.units[0], torch.gradient(places, dim=2)[0] / self.units[1]
        channels, traits, features, conduct = [positions], [], None, None
        if self.boxes:
            size = self._heights(clips).log().to(places)
            nearness = size - masked_mean(size, seen, (1, 2))[:, None, None]
            approach = 30 * torch.gradient(size, dim=2)[0]
            velocities = velocities / nearness.exp()
            channels += [2 * nearness, approach]
            traits = [4 * nearness.abs(), approach.abs()]
            conduct = manners(centred(clips), self._heights(clips), clips).to(places)
        channels.insert(1, velocities)
        relative = velocities - masked_mean(velocities, seen, 1)[:, None]
        unrest = torch.gradient(relative, dim=2)[0]
        speeds = [3 * each.norm(dim=-1, keepdim=True) for each in (velocities, relative, unrest)]
        over_time = torch.cat([*speeds, 3 * velocities.abs(), positions.abs(), *traits], -1)
        summary = [masked_mean(over_time, seen, 2).asinh(), _surroundings(positions, velocities, clips)]
        if len(self.appearance):
            assert clips.features is not None
            features = clips.features.to(places)
            summary.append(masked_mean(features, seen, 2) @ self.appearance * len(self.appearance) ** 0.5)
            features = features @ self.basis if self.basis.shape[1] else features
        return Signals(
            positions,
            _standardise(torch.cat(channels, -1).asinh(), self.channel_scale),
            _standardise(torch.cat(summary, -1), self.trait_scale),
            seen.to(places).mean(-1) + 1e-3 * present,
            features,
            None if conduct is None else _standardise(conduct, self.manner_scale),
        )


def _standardise(values: Tensor, scale: Tensor) -> Tensor:
    return (values - scale[0]) / scale[1]


def _surroundings(positions: Tensor, velocities: Tensor, clips: Clips) -> Tensor:
    """(N, P, 4) distance to the nearest track, density around, mean count in view, and distance covered."""
    middle, present = masked_mean(positions, clips.mask, 2), clips.present
    others = present[:, None] & ~torch.eye(present.shape[1], dtype=torch.bool, device=present.device)
    distances = (middle[:, :, None] - middle[:, None]).norm(dim=-1).masked_fill(~others, 20)
    count = clips.mask.to(middle).sum(1, keepdim=True).mean(-1).clamp(min=1).expand_as(present)
    covered = masked_mean(velocities, clips.mask, 2).norm(dim=-1)
    density = (-4 * distances.square()).exp().sum(-1)
    return torch.stack(
        [(3 * distances.amin(-1)).asinh(), density.log1p(), count.log(), (5 * covered).asinh()], -1
    )
