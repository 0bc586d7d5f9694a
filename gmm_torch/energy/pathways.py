"""What a pathway is; the motion pathway; and appearance as a form pathway."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import torch
from torch import Tensor

from gmm_torch.clips import Clips
from gmm_torch.data.normalise import centre, masked_mean, radius
from gmm_torch.data.resampling import interpolate
from gmm_torch.energy.mechanics import energies, integrate
from gmm_torch.energy.potentials import Potential
from gmm_torch.errors import InputError
from gmm_torch.kernels import dtw


@runtime_checkable
class Pathway(Protocol):
    """One way of comparing clips. Tukey's test also compares stretches of the descriptors' time axis."""

    def describe(self, clips: Clips) -> Tensor:
        """(N, P, K, D) descriptors with K instants. P may be 1; rows of zeros pad it."""

    def distances(self, a: Tensor, b: Tensor) -> Tensor:
        """(N, M) squared distances, as a mean over the instants given."""


def compress(vectors: Tensor, power: float) -> Tensor:
    """(..., D) vectors with their lengths raised to ``power``, so that no one large value decides a match."""
    squares = vectors.square().sum(-1, keepdim=True)
    return vectors * squares.where(squares > 0, 1) ** ((power - 1) / 2)


def evenly(clips: Clips, count: int) -> Tensor:
    """(N, count) instants from each clip's first to its last."""
    shares = torch.linspace(0, 1, count, dtype=clips.dtype, device=clips.device)
    return (clips.lengths[:, None] - 1).clamp(min=0) * shares


@dataclass(frozen=True)
class Motion:
    """The mean energy of a clip's tracks in 15 equal parts of its time, as a signed root (a speed).

    ``measure`` is "signature" for DTW on H, "pieces" for DTW on the piecewise action, or "action" for the
    S-distance. Potentials see positions about the clip's centre. Unless ``size`` matters, positions are in
    units of the clip's radius and the curve is put on a logarithmic scale, which compares ratios of pace.
    """

    measure: str = "signature"
    potential: str | Potential = "none"
    mass: str = "one"
    window: int = 7
    size: bool = True

    def describe(self, clips: Clips) -> Tensor:
        positions = clips.positions - centre(clips)[:, None, None]
        if not self.size:
            positions = positions / radius(clips)[:, None, None, None]
        found = energies(clips.replace(positions=positions), self.potential, self.mass, self.window)
        each = found.hamiltonian if self.measure == "signature" else found.lagrangian
        curve = integrate(masked_mean(each[..., None], clips.mask, 1).mT, clips.mask.any(1, True), 15)
        if self.measure == "action":
            return curve[..., None]
        if self.measure == "signature":
            curve = curve * 15 / (clips.lengths[:, None, None] - 1).clamp(min=1)
        speeds = compress(curve[..., None], 0.5)
        if self.size:
            return speeds
        level = speeds.abs().mean(2, keepdim=True)
        level = level.where(level > 0, 1)
        return (1.5 * speeds / level).asinh() + level.log()

    def distances(self, a: Tensor, b: Tensor) -> Tensor:
        if self.measure == "action":
            return (a.mean((1, 2)) - b.mean((1, 2)).T).square()
        return dtw(a[:, 0], b[:, 0]).square() / a.shape[2]


@dataclass(frozen=True)
class Appearance:
    """Short snippets of ``Clips.features``, averaged over tracks, each matched to its nearest in the other.

    A snippet is the signed root of the features (Hellinger's map, for histograms) at three instants ``lag``
    apart. Snippets are matched in any order, so a repeated action may start at any phase.
    """

    lag: int = 3

    def describe(self, clips: Clips) -> Tensor:
        if clips.features is None:
            raise InputError("form='appearance' needs features in both queries and clips; give their video.")
        pooled = masked_mean(clips.features, clips.mask, 1)[:, None]
        span = (clips.lengths[:, None] - 1).to(clips.dtype)
        lag = (span / 2).clamp(max=self.lag)
        first = (span - 2 * lag) * torch.linspace(0, 1, 25, dtype=clips.dtype, device=clips.device)
        parts = [interpolate(pooled, clips.mask.any(1, True), first + k * lag)[0] for k in range(3)]
        return compress(torch.cat(parts, -1)[..., None], 0.5)[..., 0]

    def distances(self, a: Tensor, b: Tensor) -> Tensor:
        if a.shape[-1] != b.shape[-1]:
            raise InputError("The queries and the clips have different features. Describe them alike.")
        rows = []
        for part in a.split(max(1, 4096 // len(b))):
            squares = torch.cdist(part.flatten(0, 2), b.flatten(0, 2)).square()
            squares = squares.view(len(part), a.shape[2], len(b), b.shape[2])
            rows.append((squares.amin(3).mean(1) + squares.amin(1).mean(2)) / 2)
        return torch.cat(rows)
