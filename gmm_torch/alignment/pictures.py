"""Videos laid out for alignment: what is compared in each pixel, at any resolution, place and time."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from gmm_torch.alignment.scenes import transfer
from gmm_torch.video import grey, optical_flow

FINEST_SIDE = 256  # pixels: larger pictures are reduced to this
_FRAMES_AT_ONCE = 16


@dataclass(frozen=True)
class Pictures:
    """(T, C, H, W) values over a rectangle about the origin, which reaches ``extent`` along x and y."""

    values: Tensor
    extent: tuple[float, float]

    @classmethod
    def of(cls, frames: Tensor, kind: str, unit: float) -> Self:
        """The grey, colour, silhouette or flow of (T, H, W, 3) bytes, with ``unit`` pixels as length 1."""
        parts = frames.split(_FRAMES_AT_ONCE)
        values = torch.cat([_reduced(part.movedim(-1, 1) / 255, FINEST_SIDE) for part in parts])
        if kind == "flow":
            flow = optical_flow(values.movedim(1, -1).clamp(0, 1)).movedim(-1, 1)
            values = (torch.cat([flow[:1], flow]) + torch.cat([flow, flow[-1:]])) / 2
        elif kind != "colour":
            values = grey(values.movedim(1, -1))[:, None]
        if kind == "silhouette":
            values = values / values.amax().clamp(min=1e-6)
        return cls(values, (frames.shape[2] / unit / 2, frames.shape[1] / unit / 2))

    def __len__(self) -> int:
        return len(self.values)

    def coarsened(self, side: int, blur: float) -> Self:
        """At most ``side`` pixels long, and smoothed by a Gaussian of deviation ``blur`` such pixels."""
        values = _reduced(self.values, side)
        kernel = (-((values.new_tensor(range(-3, 4)) / blur) ** 2) / 2).softmax(0)
        padded = functional.pad(values, (3, 3, 3, 3), "replicate")
        return type(self)((padded.unfold(3, 7, 1) @ kernel).unfold(2, 7, 1) @ kernel, self.extent)

    def grid(self) -> tuple[Tensor, Tensor]:
        """(H, W) x and y of the pixels' centres."""
        like = {"dtype": self.values.dtype, "device": self.values.device}
        x, y = (
            torch.linspace(1 / count - 1, 1 - 1 / count, count, **like) * reach  # type: ignore[call-overload]
            for count, reach in zip(self.values.shape[:1:-1], self.extent, strict=True)
        )
        return x.expand(len(y), -1), y[:, None].expand(-1, len(x))

    def read(self, matrix: Tensor, x: Tensor, y: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        """The pictures moved by (K, 3, 3) matrices, at (H, W) places and (K, U) fractional frames.

        Returns (C, K, U, H, W) values and (K, U, H, W) visibility, which fades at the edges and the ends.
        """
        x, y, _ = (each[0, :, None] for each in transfer(torch.linalg.inv_ex(matrix).inverse[None], x, y))
        count, _, height, width = self.values.shape
        t = (2 * frames[..., None, None] + 1) / count - 1
        places = [each.nan_to_num(9).clamp(-9, 9) for each in (x / self.extent[0], y / self.extent[1], t)]
        across, down, ends = (
            ((1 - each.abs()) * size + slack).clamp(0, 1)
            for each, size, slack in zip(places, (width, height, count), (0, 0, 1), strict=True)
        )
        grid = torch.stack(torch.broadcast_tensors(*places), -1).flatten(0, 1)
        volume = self.values.transpose(0, 1)[None]
        values = functional.grid_sample(volume, grid[None], padding_mode="border", align_corners=False)[0]
        return values.unflatten(1, frames.shape), across * down * ends

    def landmarks(self, kind: str) -> Tensor:
        """(T, 4, 3) x, y and weight of the points a deviation left, right, up and down of what moves."""
        still = self.values.median(0).values if kind in ("grey", "colour") else 0
        mass = (self.values - still).square().sum(1).flatten(1)
        mass = (mass - 0.1 * mass.amax(1, keepdim=True)).relu() + 1e-12
        places, shares = torch.stack(self.grid(), -1).flatten(0, 1), mass / mass.sum(1, keepdim=True)
        centre = shares @ places
        spread = (shares @ places.square() - centre.square()).clamp(min=1e-4).sqrt().median(0).values
        points = centre[:, None] + torch.cat([spread.diag(), -spread.diag()])
        return torch.cat([points, mass.sum(1)[:, None, None].expand(-1, 4, 1).sqrt()], -1)


def _reduced(values: Tensor, side: int) -> Tensor:
    factor = max(values.shape[2:]) / side
    if factor <= 1:
        return values
    size = [max(2, round(length / factor)) for length in values.shape[2:]]
    return functional.interpolate(values, size, mode="bilinear", antialias=True)
