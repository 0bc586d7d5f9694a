"""Energy signatures and action of tracks (Sethi et al., section 3.1). All is batched and differentiable."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from gmm_torch.clips import Clips
from gmm_torch.data.resampling import interpolate
from gmm_torch.energy.potentials import Potential, State, named_potential, running_integral
from gmm_torch.errors import InputError
from gmm_torch.kernels import dtw


def velocities(positions: Tensor, mask: Tensor, window: int = 7) -> Tensor:
    """(..., T, D) slopes, a step, of parabolas fitted to the seen positions among ``window`` instants.

    This is the Savitzky-Golay derivative, extended to gaps and ends. It is exact under constant
    acceleration. With two sightings it is their difference, and with one it is zero.
    """
    if not isinstance(window, int) or window < 3 or window % 2 == 0:
        raise InputError(f"The smoothing window must be odd and at least 3, not {window}.")
    half, length = window // 2, mask.shape[-1]
    if mask.all():  # then all tracks share their weights
        mask = mask.new_ones(length)
    seen = (pad(mask, (half, half)).unfold(-1, window, 1) & mask[..., None]).double()
    powers = torch.arange(-half, half + 1, dtype=seen.dtype, device=seen.device).unsqueeze(1)
    powers = powers ** torch.arange(5, device=seen.device)
    s0, s1, s2, s3, s4 = (seen @ powers).unbind(-1)
    # The slope's row of the inverse of the normal equations, as cofactors.
    parabola = torch.stack([s2 * s3 - s1 * s4, s0 * s4 - s2 * s2, s1 * s2 - s0 * s3], -1)
    row = parabola.where(s0[..., None] > 2, torch.stack([-s1, s0, torch.zeros_like(s0)], -1))
    row = row / (row * torch.stack([s1, s2, s3], -1)).sum(-1, keepdim=True).clamp(min=1)
    weights = (row @ powers[:, :3].T * seen).to(positions.dtype)
    # With time last the products vectorise; differences keep far-off origins from costing precision.
    series = positions.mT.contiguous()
    padded, weights = pad(series, (half, half)), weights.movedim(-1, 0).contiguous()
    slopes = torch.zeros_like(series)
    for k in (*range(half), *range(half + 1, window)):
        slopes = slopes.addcmul_(weights[k].unsqueeze(-2), padded[..., k : k + length] - series)
    return slopes.mT


@dataclass(frozen=True)
class Energies:
    """(N, P, T) kinetic and potential energy of each track, zero where ``mask`` is false."""

    kinetic: Tensor
    potential: Tensor
    mask: Tensor
    step: float = 1.0

    @property
    def hamiltonian(self) -> Tensor:
        """(N, P, T) H = T + U (equation 4): the signature of each track, or of each point of a contour."""
        return self.kinetic + self.potential

    @property
    def lagrangian(self) -> Tensor:
        """(N, P, T) L = T - U (equation 2)."""
        return self.kinetic - self.potential

    @property
    def signature(self) -> Tensor:
        """(N, T) the energy of each whole system: the sum of H over its seen tracks."""
        return self.hamiltonian.sum(1)

    def action(self, pieces: int | None = None) -> Tensor:
        """(N, P) S, the integral of L over time (equation 1); or (N, P, pieces) over equal parts."""
        parts = integrate(self.lagrangian, self.mask, pieces or 1) * self.step
        return parts if pieces else parts[..., 0]


def integrate(values: Tensor, mask: Tensor, pieces: int) -> Tensor:
    """(N, P, pieces) integrals of (N, P, T) values over equal parts of each clip; gaps are bridged."""
    instants = torch.arange(mask.shape[-1], dtype=values.dtype, device=values.device)
    last = (mask.any(1) * instants).amax(-1, keepdim=True)
    if not mask.all():
        filled, mask = interpolate(values[..., None], mask, instants.expand(len(mask), -1), bridge=True)
        values = filled[..., 0]
    ends = last * torch.linspace(0, 1, pieces + 1, dtype=values.dtype, device=values.device)
    return interpolate(running_integral(values, mask)[..., None], torch.ones_like(mask), ends)[0][
        ..., 0
    ].diff()


def energies(
    tracks: Clips | Tensor,
    potential: str | Potential | None = None,
    mass: str | float | Tensor = "one",
    window: int = 7,
    step: float = 1.0,
) -> Energies:
    """The kinetic energy m |v|^2 / 2 and the potential energy of every track at every instant.

    Args:
        tracks: clips, or (N, P, T, D) positions in any dimension, all of them seen.
        potential: "none", "gravity", "spring", "damped", or a function of a :class:`State`.
        mass: "one", "size" for the area of each track's box, or what broadcasts to (N, P, T).
        window: instants over which velocities are smoothed.
        step: the time from one instant to the next.
    """
    if isinstance(tracks, Clips):
        positions, mask, sizes = tracks.positions, tracks.mask, tracks.sizes
    elif tracks.ndim == 4:
        positions, mask, sizes = tracks, torch.ones_like(tracks[..., 0], dtype=torch.bool), None
    else:
        raise InputError(f"tracks must have shape (clip, track, time, dimension), not {tuple(tracks.shape)}.")
    if isinstance(mass, str):
        if mass != "one" and (mass != "size" or sizes is None):
            raise InputError(f"mass={mass!r} cannot be used: give 'one', or 'size' with width and height.")
        mass = sizes.prod(-1) if mass == "size" and sizes is not None else 1.0
    velocity = velocities(positions, mask, window) / step
    state = State(positions, velocity, mask.to(positions.dtype) * mass, mask, step)
    kinetic = state.mass * velocity.square().sum(-1) / 2
    function = named_potential(potential)
    stored = torch.zeros_like(kinetic) if function is None else function(state).where(mask, 0)
    return Energies(kinetic, stored, mask, step)


def s_distances(a: Tensor, b: Tensor) -> Tensor:
    """(N, M) differences |S_a - S_b| of (N,) and (M,) actions: the paper's S-metric, a pseudometric."""
    return (a[:, None] - b).abs()


def signature_distances(
    a: Tensor, b: Tensor, lengths_a: Tensor | None = None, lengths_b: Tensor | None = None
) -> Tensor:
    """(N, M) DTW distances between (N, T) and (M, U) signatures or piecewise actions.

    Signatures of contours, (N, P, T) and (M, P, U), are warped as one P-dimensional series.
    """
    a, b = (each[..., None] if each.ndim == 2 else each.mT for each in (a, b))
    return dtw(a, b, lengths_a, lengths_b)
