"""Altered copies of the training clips, measured once and drawn from at every gradient step."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from gmm_torch.clips import Clips
from gmm_torch.data.augment import break_tracks, drop_tracks, jitter
from gmm_torch.driving_force.motion import Motion
from gmm_torch.driving_force.placement import turns

COPIES = 8
MOST_TRACKS = 2**17  # over all the copies that are kept, unless the clips alone have more
CROP = 0.1
FAULTY_STEPS = 0.45
TURNED = 0.2


class Batch(NamedTuple):
    """Motion in the fields' frame, its (N, P) flags, and (N,) which clips were left facing the right way."""

    motion: Motion
    flags: Tensor
    facing: Tensor


def flags_of(clips: Clips) -> Tensor:
    """(N, P) 1 for participants, 0 for the others, and -1 for padding and the unknown."""
    assert clips.participants is not None
    return clips.participants.where(clips.present, -1)


def drawer(
    clips: Clips,
    measure: Callable[[Clips, Tensor], Motion],
    size: int,
    directions: int,
    mirror: bool,
    unit: float,
) -> Callable[[], Batch]:
    """A function that draws a batch. ``measure`` puts a copy of the clips, cut to windows, in the frame."""
    like, tracks = clips.positions, clips.mask.shape[1]
    copies = min(max(MOST_TRACKS // clips.present.numel(), 1), COPIES)

    def stock(alter: Callable[[Clips], Clips]) -> tuple[Motion, Tensor]:
        motions, flags = [], []
        for _ in range(copies):
            altered, cuts = alter(clips), CROP * like.new_empty(len(clips), 2).uniform_() ** 2
            motions.append(measure(altered, torch.stack([cuts[:, 0], 1 - cuts[:, 1]], 1)))
            flags.append(flags_of(altered))
        return Motion(*map(torch.cat, zip(*motions, strict=True))), torch.cat(flags)

    def spoil(clean: Clips) -> Clips:
        noisy = jitter(clean, 0.015 * unit * like.new_empty(len(clean)).uniform_() ** 4)
        return break_tracks(drop_tracks(noisy, tracks // 3), 0.05, pieces=tracks // 16 + 1)

    stocks = stock(lambda clean: clean), stock(spoil)
    turned = math.ceil(TURNED * size) if directions > 1 else 0

    def draw() -> Batch:
        motion, flags = stocks[bool(torch.rand((), device="cpu") < FAULTY_STEPS)]
        rows = torch.randint(len(flags), (size,), device=like.device)
        tilt, zoom, coin = motion.seen.new_empty(3, size).normal_()
        facing = torch.arange(size, device=like.device) >= turned
        wrong = torch.randint(1, max(directions, 2), (size,), device=like.device)
        wrong = wrong.where(torch.rand_like(coin) < 0.6, directions // 2)  # the likeliest mistake
        maps = turns(0.07 * tilt + 2 * math.pi / directions * wrong * ~facing, coin.sign() if mirror else 1)
        maps[:, :2] *= (0.07 * zoom).exp()[:, None, None]
        return Batch(motion.take(rows).placed(maps), flags[rows], facing)

    return draw
