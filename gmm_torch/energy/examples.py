"""Simulated scenes: the paper's three cars and box exchange, and vehicles that make known manoeuvres."""

from collections.abc import Sequence
from math import pi

import torch
from torch import Tensor
from torch.nn.functional import pad

from gmm_torch.clips import Clips
from gmm_torch.errors import InputError

# The change of heading, and the swerve out and back, in radians.
MANOEUVRES = {
    "straight": (0, 0),
    "left": (pi / 2, 0),
    "right": (-pi / 2, 0),
    "u_turn": (pi, 0),
    "swerve": (0, 0.9),
}


def _ramp(share: Tensor) -> Tensor:
    """A smooth step from 0 at 0 to 1 at 1."""
    return (1 - (pi * share.clamp(0, 1)).cos()) / 2


def _travel(speeds: Tensor, headings: Tensor) -> Tensor:
    return torch.view_as_real(torch.polar(speeds, headings).cumsum(-1))


def three_cars() -> Clips:
    """Figure 6 of the paper: a car makes a U-turn, the second follows it, and the third speeds off aside."""
    time = torch.arange(120.0) - torch.tensor([0, 8, 16])[:, None]
    turned = _ramp((time - 35) / 40)
    headings = turned * torch.tensor([pi, pi, -0.9])[:, None]
    speeds = 1 - 0.5 * (pi * turned).sin()
    speeds[2] = 1 + 0.6 * turned[2]
    starts = pad(time[:, :1], (0, 1))[:, None]
    return Clips((starts + _travel(speeds, headings))[None], track_ids=(("leader", "follower", "stray"),))


def box_exchange() -> tuple[Clips, Tensor]:
    """Figure 5: two like walkers pass, and one hands the other a box. Also returns (1, 2, T) masses."""
    time = torch.arange(61.0)
    x = torch.stack([time - 30, 30 - time])
    positions = torch.stack([x, torch.tensor([0.5, -0.5])[:, None].expand_as(x)], -1)
    handed = _ramp((time - 27) / 6)
    mass = 1 + 0.3 * torch.stack([1 - handed, handed])
    return Clips(positions[None], track_ids=(("giver", "taker"),)), mass[None]


def drive(plans: Sequence[Sequence[str]], seed: int = 0) -> tuple[Clips, Tensor]:
    """One vehicle a clip, which makes the K ``MANOEUVRES`` of its plan in 45 to 75 frames each.

    Heading, scale, place, the sharpness of turns and the jitter are random. A plan of one manoeuvre gives its
    label to the clip. Returns the clips and the (N, K + 1) frames at which manoeuvres begin and end.
    """
    named = {name for plan in plans for name in plan}
    if not named or len({len(plan) for plan in plans}) > 1 or not named <= MANOEUVRES.keys():
        raise InputError(f"Give plans of one length, made of: {', '.join(MANOEUVRES)}.")
    generator = torch.Generator().manual_seed(seed)

    def uniform(low: float, high: float, *shape: int) -> Tensor:
        return low + (high - low) * torch.rand(len(plans), *shape, generator=generator)

    turn, swerve = torch.tensor([[MANOEUVRES[name] for name in plan] for plan in plans]).float().unbind(-1)
    count = turn.shape[1]
    bounds = pad(uniform(45, 76, count).long().cumsum(1), (1, 0))
    time = torch.arange(int(bounds.max()) + 1).expand(len(plans), -1).contiguous()
    leg = (torch.searchsorted(bounds, time, right=True) - 1).clamp(max=count - 1)
    share = (time - bounds.gather(1, leg)) / bounds.diff().gather(1, leg)
    done = _ramp(
        0.5 + (share - uniform(0.45, 0.55, count).gather(1, leg)) / uniform(0.5, 0.7, count).gather(1, leg)
    )
    turn = turn * uniform(0.92, 1.08, count)
    headings = (turn.cumsum(1) - turn).gather(1, leg) + turn.gather(1, leg) * done
    headings = headings + swerve.gather(1, leg) * (2 * pi * done).sin() + uniform(0, 2 * pi, 1)
    speeds = 1 - turn.abs().gather(1, leg) / 8 * (pi * done).sin()
    points = _travel(speeds, headings) + 0.05 * torch.randn(*time.shape, 2, generator=generator)
    positions = points * uniform(0.5, 2, 1, 1) + uniform(-100, 100, 1, 2)
    labels = tuple(plan[0] if count == 1 else None for plan in plans)
    return Clips(positions[:, None], (time <= bounds[:, -1:])[:, None], labels=labels), bounds
