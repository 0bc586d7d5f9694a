"""Time warps (eq. 5.16) from the target's time u to the source's, both scaled so that a clip spans [0, 1].

A *clock* is (..., 1 + B): the source's time at u = 1/2, then the logarithm of the rate at B evenly spaced
knots. The rate is linear between the knots, so the warp is smooth and increasing. B = 1 is affine time.
"""

import torch
from torch import Tensor


def knot_widths(knots: int, like: Tensor) -> Tensor:
    """(B,) the share of the target's time that each knot governs."""
    return spline(like.new_ones(1), knots)[0] - spline(like.new_zeros(1), knots)[0]


def spline(u: Tensor, knots: int) -> Tensor:
    """(..., B) the integral from 1/2 to ``u`` of each knot's hat function."""
    if knots == 1:
        return u[..., None] - 0.5
    places = torch.arange(knots, dtype=u.dtype, device=u.device)

    def integral(at: Tensor) -> Tensor:
        offset = (at[..., None] * (knots - 1) - places).clamp(-1, 1)
        return offset * (1 - offset.abs() / 2) / (knots - 1)

    return integral(u) - integral(u.new_full((), 0.5))


def read_clock(clock: Tensor, u: Tensor) -> Tensor:
    """(N, K, U) the source's time by (N, K, 1 + B) clocks at (N, U) times of the target."""
    return clock[..., :1] + clock[..., 1:].exp() @ spline(u, clock.shape[-1] - 1).mT


def clock_slopes(clock: Tensor, u: Tensor) -> Tensor:
    """(N, K, U, 1 + B) the derivative of :func:`read_clock` with respect to the clock."""
    rates = clock[..., None, 1:].exp() * spline(u, clock.shape[-1] - 1)[:, None]
    return torch.nn.functional.pad(rates, (1, 0), value=1)


def with_knots(clock: Tensor, knots: int) -> Tensor:
    """Nearly the same warps, with another count of knots."""
    rates = torch.nn.functional.interpolate(clock[..., 1:], knots, mode="linear", align_corners=True)
    return torch.cat([clock[..., :1], rates], -1)


def roughness(knots: int, like: Tensor) -> Tensor:
    """(1 + B, 1 + B) the prior precision of a clock, from the slope and curvature of its log rate."""
    eye = torch.eye(knots + 1, dtype=like.dtype, device=like.device)[1:]
    slope, curvature = eye.diff(dim=0), eye.diff(n=min(2, knots), dim=0)
    return slope.T @ slope * (knots - 1) / 4 + curvature.T @ curvature * (knots - 1) ** 3 / 25


def random_clocks(draws: Tensor, lengths: Tensor, knots: int) -> Tensor:
    """(N, K, 1 + B) plausible clocks from (K, 4) uniform draws and (N,) ratios of target to source length.

    Half assume that the clips last about equally long, and half that their frame rates are about equal. The
    shorter clip may lie anywhere in the longer one, or stick out by two fifths of its length.
    """
    place, stretch, bend, same_rate = (2 * draws - 1).unbind(-1)
    rate = (same_rate > 0) * lengths.log()[:, None] + 0.6 * stretch.clamp(-0.999, 0.999).erfinv()
    span = rate.exp()
    middle = 0.5 + place * ((1 - span).abs() / 2 + 0.4 * span.clamp(max=1) * place.square())
    ramp = torch.linspace(-1, 1, knots, dtype=draws.dtype, device=draws.device) * (knots > 1)
    return torch.cat([middle[..., None], rate[..., None] + 0.5 * bend[:, None] * ramp], -1)


def sample_frames(lengths: Tensor, most: int | Tensor) -> tuple[Tensor, Tensor]:
    """(N, U) all the frames of each clip, or ``most`` evenly spread ones, and which are not padding."""
    counts = lengths.clamp(max=most)[:, None]
    index = torch.arange(int(counts.max()), device=lengths.device)
    frames = (2 * index + 1) * lengths[:, None] // (2 * counts)
    return frames.minimum(lengths[:, None] - 1), index < counts


def warp_of(clock: Tensor, lengths: Tensor, frames: int) -> Tensor:
    """(N, frames) the source's instant for each frame of the target, from (N, 1 + B) clocks.

    ``lengths`` is (N, 2): of the source and of the target.
    """
    spans = (lengths - 1).to(clock)
    u = torch.arange(frames, device=clock.device) / spans[:, 1:].clamp(min=1)
    return read_clock(clock[:, None], u.clamp(max=1))[:, 0] * spans[:, :1]
