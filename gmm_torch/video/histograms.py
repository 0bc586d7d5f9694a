"""Histograms of patches (Li, section 3.2.2). Each takes a batch of (B, C, H, W) floats on any device."""

from math import pi

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

_STILL = 0.01  # in box heights a frame: the speed at which a pixel counts half as moving


def _cell_sums(bins: Tensor, weights: Tensor, count: int, cell: tuple[int, int]) -> Tensor:
    """(B, rows, columns, count) sums of (B, H, W) weights by their bins, in cells of the given size."""
    batch, height, width = bins.shape
    rows, columns = height // cell[0], width // cell[1]
    y, x = (
        torch.arange(n * side, device=bins.device) // side
        for n, side in zip((rows, columns), cell, strict=True)
    )
    slots = bins[:, : len(y), : len(x)] + (y[:, None] * columns + x) * count
    sums = weights.new_zeros(batch, rows * columns * count)
    return sums.scatter_add(1, slots.flatten(1), weights[:, : len(y), : len(x)].flatten(1)).view(
        batch, rows, columns, count
    )


def gradient_histograms(patches: Tensor, cell: int = 8, bins: int = 9) -> Tensor:
    """Dalal and Triggs' oriented gradients of (B, 1, H, W) grey patches: 2 x 2 cells a block, L2-Hys.

    Returns (B, blocks x 4 x bins), in the order of scikit-image's ``hog``.
    """
    grey = patches[:, 0]
    across = pad(grey[..., 2:] - grey[..., :-2], (1, 1))
    down = pad(grey[:, 2:] - grey[:, :-2], (0, 0, 1, 1))
    sectors = (torch.atan2(down, across).remainder(pi) * (bins / pi)).long().clamp(max=bins - 1)
    cells = _cell_sums(sectors, torch.hypot(across, down), bins, (cell, cell)) / cell**2
    blocks = cells.unfold(1, 2, 1).unfold(2, 2, 1).movedim(3, -1).flatten(3)
    return _unit(_unit(blocks).clamp(max=0.2)).flatten(1)


def _unit(blocks: Tensor) -> Tensor:
    return blocks * (blocks.square().sum(-1, keepdim=True) + 1e-10).rsqrt()


def flow_histograms(patches: Tensor) -> Tensor:
    """(B, 72) of (B, 2, H, W) flow in box heights: eight directions and rest, in each of 4 x 2 cells."""
    speeds = torch.hypot(patches[:, 0], patches[:, 1])
    moving, cell = speeds / (speeds + _STILL), (patches.shape[2] // 4, patches.shape[3] // 2)
    sectors = (torch.atan2(patches[:, 1], patches[:, 0]) * (4 / pi)).round().long() % 8
    sums = _cell_sums(sectors, moving, 9, cell) + _cell_sums(torch.full_like(sectors, 8), 1 - moving, 9, cell)
    return normalize(sums.flatten(1), 1)


def colour_histograms(patches: Tensor) -> Tensor:
    """(B, 128) of (B, 3, H, W) RGB from 0 to 1: 4 x 4 x 4 colours in the upper and in the lower half.

    A pixel is shared between its nearest colours, and counts less towards the sides, where the background is.
    """
    levels = torch.arange(4, dtype=patches.dtype, device=patches.device)[:, None]
    halves = patches.flatten(2).unflatten(2, (2, -1))
    red, green, blue = (1 - (3 * halves[..., None, :] - levels).abs()).clamp(min=0).unbind(1)
    across = torch.linspace(-1, 1, patches.shape[3] + 2, dtype=patches.dtype, device=patches.device)[1:-1]
    blue = blue * (1 - across.square()).repeat(patches.shape[2] // 2)
    return normalize(((red[:, :, :, None] * green[:, :, None]).flatten(2, 3) @ blue.mT).flatten(1), 1)
