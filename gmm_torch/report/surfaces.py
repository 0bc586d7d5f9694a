"""The markings of playing surfaces, in the coordinates that the readers give."""

from typing import TYPE_CHECKING

import numpy as np

from gmm_torch.data.sources.nfl import FIELD
from gmm_torch.data.sources.soccer import PITCH

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GRASS, _END_ZONE, _CHALK = "#e6f0e2", "#d3e3ce", "white"
_HASH_MARKS = (23.58, 29.75)  # yards from a sideline


def football(ax: Axes) -> None:
    """An American football field in yards, from the back of one end zone."""
    length, width = FIELD
    ax.fill_between([0, length], 0, width, color=_END_ZONE, zorder=0)
    ax.fill_between([10, length - 10], 0, width, color=_GRASS, zorder=0)
    ax.vlines(range(10, length - 9, 5), 0, width, _CHALK, linewidth=1.2, zorder=0)
    for y in _HASH_MARKS:
        ax.vlines(range(11, length - 10), y - 0.33, y + 0.33, _CHALK, linewidth=0.8, zorder=0)


def pitch(ax: Axes) -> None:
    """A soccer pitch in metres, from a corner."""
    length, width = PITCH
    ax.fill_between([0, length], 0, width, color=_GRASS, zorder=0)
    turn, arc = np.linspace(-np.pi / 2, np.pi / 2), np.linspace(-1, 1) * np.arccos(5.5 / 9.15)
    # Each line of one half, as its distance from the goal line and from the middle of the width.
    half = [
        np.array([[0, depth, depth, 0], [-side, -side, side, side]])
        for depth, side in ((length / 2, width / 2), (16.5, 20.16), (5.5, 9.16))
    ]
    half += [np.stack([length / 2 - 9.15 * np.cos(turn), 9.15 * np.sin(turn)])]
    half += [np.stack([11 + 9.15 * np.cos(arc), 9.15 * np.sin(arc)])]
    for x, y in half:
        ax.plot(x, width / 2 + y, length - x, width / 2 + y, color=_CHALK, linewidth=1.2, zorder=0)


SURFACES = {"football": football, "pitch": pitch}
