"""Where the particles start when nobody says which track is which.

Each clip is first put in a view that its own tracks define. Two such views differ by little more than a turn
and a shift, so one pair of matching tracks is enough to seed a particle.
"""

import math

import torch
from torch import Tensor

from gmm_torch.alignment.clocks import read_clock, sample_frames
from gmm_torch.alignment.scenes import Scene, local_lines
from gmm_torch.clips import Clips

_DIRECTIONS, _STRENGTHS = 24, 9  # of the horizons that are tried
_INSTANTS = 12
_STILL = 0.02  # squared radii: motion below this says nothing of which tracks match


def canonical_view(clips: Clips, tilt: bool, motion: float) -> Tensor:
    """(N, 3, 3) homographies that make normalised clips as near to round Gaussian clouds as they can be.

    Args:
        tilt: also undo perspective, by the horizon under which positions and velocities are likeliest as
            Gaussians. The likelihood counts the map's Jacobian, which is ``depth^-3`` for each.
        motion: from 0 to 1, how far the velocities are made round in place of the positions. They depend
            less on which part of the scene a camera sees.
    """
    frames, real = sample_frames(clips.lengths, _INSTANTS)
    rows = torch.arange(len(clips), device=clips.device)[:, None]
    points = clips.positions[rows, :, frames].flatten(1, 2).mT
    moves = local_lines(clips)[1][rows, :, frames + 1].flatten(1, 2).mT
    weights = (clips.mask[rows, :, frames] & real[..., None]).flatten(1).to(points)
    weights = (weights / weights.sum(1, keepdim=True).clamp(min=1))[:, None, None]

    tilts = _horizons(clips) if tilt else points.new_zeros(len(clips), 1, 2)
    depth = (1 + tilts @ points)[:, :, None]
    flat = points[:, None] / depth
    mean = (flat * weights).sum(-1, keepdim=True)
    spread = _moments(flat - mean, weights)
    speed = _moments((moves[:, None] - flat * (tilts @ moves)[:, :, None]) / depth, weights)
    surprise = (spread.logdet() + speed.logdet()) / 2 + 6 * (depth.log() * weights).sum((-2, -1))

    pick = rows[:, 0], surprise.argmin(1)
    spread, speed = spread[pick], speed[pick]
    shape = spread.lerp(speed * ((spread.logdet() - speed.logdet()) / 2).exp()[:, None, None], motion)
    values, vectors = torch.linalg.eigh(2 * shape)
    last = torch.nn.functional.pad(tilts[pick], (0, 1), value=1)[:, None]
    centred = torch.eye(2, 3, dtype=last.dtype, device=last.device) - mean[pick] * last
    return torch.cat([vectors * values.rsqrt()[:, None] @ vectors.mT @ centred, last], 1)


def _horizons(clips: Clips) -> Tensor:
    """(N, H, 2) vectors t for which every point has a positive depth ``1 + t . p``."""
    like = {"dtype": clips.dtype, "device": clips.device}
    angles = torch.arange(_DIRECTIONS, **like) * math.tau / _DIRECTIONS  # type: ignore[call-overload]
    strengths = 1 - 0.7 ** torch.arange(_STRENGTHS, **like)  # type: ignore[call-overload]
    directions = torch.stack([angles.cos(), angles.sin()], -1)
    reach = (clips.positions.flatten(1, 2) @ directions.T).amax(1).clamp(min=0.1)
    return -((directions / reach[..., None])[:, :, None] * strengths[:, None]).flatten(1, 2)


def _moments(values: Tensor, weights: Tensor) -> Tensor:
    """(..., 2, 2) second moments of (..., 2, M) values, widened so that those of a line can be inverted."""
    moments = (values * weights) @ values.mT
    floor = 1e-3 * moments.diagonal(0, -2, -1).sum(-1, keepdim=True) + 1e-9
    return moments + floor.expand(*floor.shape[:-1], 2).diag_embed()


def paired_seeds(scene: Scene, clock: Tensor, flips: Tensor, each: int) -> tuple[Tensor, Tensor]:
    """For each of (N, K, 1 + B) clocks, the rigid motions that lay ``each`` likely pairs of tracks together.

    A pair is likely if the paths are long and alike in shape, and about as far from their clips' centres.
    ``flips`` is (K,): -1 to mirror the source first, otherwise 1.
    """
    x, y, seen = scene.source(read_clock(clock, scene.times))
    p, q = torch.complex(x, y * flips[:, None, None]), torch.complex(*scene.target[:2])
    wanted = scene.target[2]

    def sums(source: Tensor, target: Tensor) -> Tensor:
        """(N, K, Q, P) over the instants."""
        kind = torch.promote_types(source.dtype, target.dtype)
        return target.mT.to(kind) @ source.to(kind)

    def square(z: Tensor) -> Tensor:
        return z.real.square() + z.imag.square()

    common = sums(seen, wanted) + 1e-6
    here, there = sums(p * seen, wanted) * common.reciprocal(), sums(seen, q) * common.reciprocal()
    cross = sums(p.conj() * seen, q) - common * here.conj() * there
    travel = sums(square(p) * seen, wanted) + sums(seen, square(q)) - common * (square(here) + square(there))
    travel = travel.clamp(min=0)
    misfit = (travel - 2 * square(cross).sqrt()).clamp(min=0) + travel / 10
    merit = common.sqrt() * ((travel + _STILL) / (misfit + _STILL)).log()
    merit = merit - (square(here).sqrt() - square(there).sqrt()).square() / 2 - 1e3 * (common < 0.5)
    order = merit.flatten(2).topk(min(each, merit[0, 0].numel())).indices
    cross, here, there = (values.flatten(2).gather(2, order) for values in (cross, here, there))

    # Tracks that hardly move are turned so that the clips' centres lie the same way from them.
    turn = (cross + _STILL * here.conj() * there + 1e-9).sgn()
    shift, flip, zero = there - turn * here, flips[:, None], torch.zeros_like(turn.real)
    entries = [turn.real, -turn.imag * flip, shift.real, turn.imag, turn.real * flip, shift.imag, zero, zero]
    matrix = torch.stack([*entries, zero + 1], -1).unflatten(-1, (3, 3))
    return matrix.flatten(1, 2), clock.repeat_interleave(order.shape[-1], 1)
