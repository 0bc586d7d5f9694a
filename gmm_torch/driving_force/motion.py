"""Tracks as the position and velocity pairs that a field explains (Li, equation 4.5)."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from gmm_torch.clips import Clips
from gmm_torch.data.normalise import masked_mean
from gmm_torch.data.resampling import interpolate
from gmm_torch.geometry.mixture import fit_mixtures

RIDGE = 0.05**2  # the least variance of a Gaussian, as a share of the squared unit or the squared speed
FARTHEST = 1e4  # units from the origin; beyond, squares could overflow


class Motion(NamedTuple):
    """N clips, each cut into T equal intervals. Time runs from 0 to 1 over a clip.

    Attributes:
        positions: (N, P, T, 2) where each track is halfway through each interval.
        velocities: (N, P, T, 2) its mean velocity there; zero outside its life.
        seen: (N, P, T) the share of each interval that lies within the track's life.
        present: (N, P) true for tracks, false for padding.
        background: (N, P) mean log density of each track under one Gaussian fitted to its whole clip.
    """

    positions: Tensor
    velocities: Tensor
    seen: Tensor
    present: Tensor
    background: Tensor

    @property
    def states(self) -> Tensor:
        """(N, P, T, 4) position and velocity."""
        return torch.cat([self.positions, self.velocities], -1)

    @property
    def coverage(self) -> Tensor:
        """(N, P) the share of the clip that each track lives through."""
        return self.seen.mean(-1)

    def take(self, rows: Tensor | slice) -> Motion:
        return Motion(*(each[rows] for each in self))

    def rolled(self, by: int) -> Motion:
        """The motion with its intervals shifted cyclically."""
        positions, velocities, seen = (each.roll(by, 2) for each in self[:3])
        return self._replace(positions=positions, velocities=velocities, seen=seen)

    def placed(self, placements: Tensor) -> Motion:
        """The motion after (N, 3, 3) affine maps."""
        linear = placements[:, :2, :2].mT
        positions = torch.baddbmm(placements[:, None, :2, 2], self.positions.flatten(1, 2), linear)
        velocities = self.velocities.flatten(1, 2) @ linear
        area = (linear[:, 0, 0] * linear[:, 1, 1] - linear[:, 0, 1] * linear[:, 1, 0]).abs()
        return self._replace(
            positions=positions.view_as(self.positions),
            velocities=velocities.view_as(self.velocities),
            background=self.background - 2 * area.log()[:, None] * (self.coverage > 0),
        )


def midpoints(instants: int, like: Tensor) -> Tensor:
    """(T,) the time halfway through each interval."""
    return (torch.arange(instants, dtype=like.dtype, device=like.device) + 0.5) / instants


def ridge(speed: float, like: Tensor) -> Tensor:
    """(4,) the least variance of position and velocity."""
    return RIDGE * like.new_tensor([1, 1, speed**2, speed**2])


def observe(
    clips: Clips, instants: int, unit: float, speed: float = 1, window: Tensor | None = None
) -> tuple[Motion, Tensor]:
    """The clips' motion in units of ``unit``, and the (N, 2) origins that it is measured from.

    The origin is the densest part of the group at the start, which a few far tracks do not move. ``window``
    holds the (N, 2) shares of each clip at which to begin and end. Gaps within a track are bridged.
    """
    like, present = clips.positions, clips.present
    shares = torch.linspace(0, 1, instants + 1, dtype=like.dtype, device=like.device)
    if window is not None:
        shares = torch.lerp(window[:, :1], window[:, 1:], shares)
    at = (clips.lengths[:, None] - 1).clamp(min=0) * shares
    knots, _ = interpolate(like, clips.mask, at, bridge=True)
    origin = densest(knots[:, :, 0], present, unit)
    knots = ((knots - origin[:, None, None]) / unit).clamp(-FARTHEST, FARTHEST) * present[..., None, None]

    first = clips.mask.byte().argmax(-1, keepdim=True)
    last = clips.mask.shape[-1] - 1 - clips.mask.flip(-1).byte().argmax(-1, keepdim=True)
    lived = at[:, None].maximum(first).minimum(last).diff(dim=-1) * present[..., None]
    seen = lived / at.diff(dim=-1).clamp(min=1e-6)[:, None]
    seen = seen * (seen > 0.01)  # a sliver of an interval gives a velocity made of rounding
    velocities = knots.diff(dim=2) * (instants / seen.clamp(min=0.01) * (seen > 0))[..., None]
    positions = (knots[:, :, 1:] + knots[:, :, :-1]) / 2

    states = torch.cat([positions, velocities], -1).flatten(1, 2)
    whole = fit_mixtures(states, 1, seen.flatten(1), iterations=1, ridge=ridge(speed, like))
    background = masked_mean(whole.log_prob(states).view_as(seen)[..., None], seen, 2)[..., 0]
    return Motion(positions, velocities, seen, present, background), origin


def densest(points: Tensor, present: Tensor, unit: float) -> Tensor:
    """(N, 2) centre of (N, P, 2) points under a Cauchy loss, which far points barely move."""
    centre = masked_mean(points, present, 1)
    for _ in range(4):
        offsets = points - centre[:, None]
        weights = present / ((offsets / unit).square().sum(-1) + 0.15)
        centre = centre + masked_mean(offsets, weights / weights.amax(1, keepdim=True).clamp(min=1e-30), 1)
    return centre


def typical_speed(motion: Motion) -> float:
    """The root mean square speed of all tracks, or one if nothing moves."""
    return math.sqrt(masked_mean(motion.velocities.square(), motion.seen, (0, 1, 2)).sum()) or 1.0
