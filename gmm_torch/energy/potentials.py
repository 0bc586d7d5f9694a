"""Potential energies. Any function from a :class:`State` to (N, P, T) energies will serve."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor

from gmm_torch.errors import InputError


class State(NamedTuple):
    """(N, P, T, D) positions and velocities, (N, P, T) mass and mask, and the time between instants."""

    positions: Tensor
    velocities: Tensor
    mass: Tensor
    mask: Tensor
    step: float


type Potential = Callable[[State], Tensor]


@dataclass(frozen=True)
class Gravity:
    """U = m g h (equation 7). The height h is minus the last coordinate, as in a picture, unless ``up``."""

    g: float | Tensor = 1.0
    up: bool = False

    def __call__(self, state: State) -> Tensor:
        return state.mass * self.g * state.positions[..., -1] * (1 if self.up else -1)


@dataclass(frozen=True)
class Spring:
    """U = k |x - anchor|^2 / 2. The anchor broadcasts to (N, P, T, D), so it may be a leader's track."""

    stiffness: float | Tensor = 1.0
    anchor: float | Tensor = 0.0

    def __call__(self, state: State) -> Tensor:
        return self.stiffness * (state.positions - self.anchor).square().sum(-1) / 2


@dataclass(frozen=True)
class Damped(Spring):
    """A spring's energy plus the work done against drag so far, the integral of c |v|^2.

    Drag has no potential. Counting its work keeps H constant on the oscillator m x'' + c x' + k x = 0.
    """

    drag: float | Tensor = 0.1

    def __call__(self, state: State) -> Tensor:
        power = self.drag * state.velocities.square().sum(-1) * state.mask
        return super().__call__(state) + running_integral(power, state.mask) * state.step


def running_integral(values: Tensor, mask: Tensor) -> Tensor:
    """The trapezoid rule along the last axis, from 0 to each instant, over the steps seen at both ends."""
    areas = (values + values.roll(1, -1)) / 2 * (mask & mask.roll(1, -1))
    return areas.cumsum(-1) - areas[..., :1]


def named_potential(potential: str | Potential | None) -> Potential | None:
    """The potential of that name with its default constants; a callable is returned as it is."""
    known = {"none": None, "gravity": Gravity(), "spring": Spring(), "damped": Damped()}
    if not isinstance(potential, str):
        return potential
    if potential not in known:
        raise InputError(f"There is no potential {potential!r}. Choose from {', '.join(known)}.")
    return known[potential]
