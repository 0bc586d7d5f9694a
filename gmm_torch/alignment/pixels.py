"""The cost of two videos (eq. 5.2 and 5.4, sections 5.6.2 and 5.6.3)."""

import math

import torch
from torch import Tensor

from gmm_torch.alignment.clocks import sample_frames
from gmm_torch.alignment.newton import gram_of
from gmm_torch.alignment.pictures import Pictures
from gmm_torch.geometry import MatrixGroup
from gmm_torch.geometry.fitting import generator_flows

GRAIN = 1e-3  # misfits below this count as equal
_INDEPENDENT = 200  # how many independent errors a frame is taken to hold, against the warp's prior
_AXES = (0, -2, -1)  # channels, rows and columns


class PixelCost:
    """One pair of videos, compared at the pixels of up to ``instants`` of the target's frames.

    A frame's misfit is ``sum (a - b)^2 / sum (a^2 + b^2)`` over what both see: 0 if equal, 1 if unrelated.
    For silhouettes that is the absolute difference over the summed areas. Grey and colour are first matched
    in brightness and contrast, and flow is turned with the picture and matched in strength, which makes it
    one minus the correlation. A frame gains the logarithm of its misfit times the share of it that the source
    sees, so neither a smaller overlap nor a collapsed picture pays.

    Args:
        kind: grey, colour, silhouette or flow.
        robust: if false, the gain is one minus the misfit.
    """

    def __init__(
        self, source: Pictures, target: Pictures, kind: str, space: str, instants: int, robust: bool = True
    ) -> None:
        self.source, self.kind, self.space, self.robust = source, kind, space, robust
        frames = sample_frames(target.values.new_full((1,), len(target), dtype=torch.long), instants)[0]
        self.times = frames.to(target.values) / max(len(target) - 1, 1)
        self._grid, self._wanted = target.grid(), target.values[frames].movedim(2, 0)
        self._pitch = [2 * target.extent[1 - axis] / target.values.shape[2 + axis] for axis in range(2)]
        self.size = self._wanted.numel()
        self._energy = self._centred(self._wanted, torch.ones_like(self._wanted[0])).square().sum(0) + 1e-9
        self.weights = self._energy.sum((-2, -1)) / self._energy.sum()

    def __call__(self, matrix: Tensor, when: Tensor) -> Tensor:
        return self.by_time(matrix, when).sum(-1)

    def by_time(self, matrix: Tensor, when: Tensor) -> Tensor:
        """(1, K, U) each time's part of the cost."""
        misfit, overlap = self.misfit(matrix, when)
        gain = ((misfit + GRAIN) / (1 + GRAIN)).log() / math.log(GRAIN) if self.robust else 1 - misfit
        return self.weights * (1 - overlap * gain)

    def misfit(self, matrix: Tensor, when: Tensor) -> tuple[Tensor, Tensor]:
        """(1, K, U) each frame's misfit, and the share of the target's frame that the source sees."""
        values, seen = self._read(matrix, when)
        misfit = self._compare(values, seen)[0]
        return misfit[None], ((seen * self._energy).sum((-2, -1)) / self._energy.sum((-2, -1)))[None]

    def linearise(self, matrix: Tensor, when: Tensor) -> Tensor:
        values, seen = self._read(matrix, when)
        misfit, errors, contrast, energy = self._compare(values, seen)
        half = 0.5 / max(len(self.source) - 1, 1)
        pace = (self._read(matrix, when + half)[0] - self._read(matrix, when - half)[0]) / (2 * half)
        down, across = torch.gradient(values, spacing=self._pitch, dim=(-2, -1))
        flows = generator_flows(MatrixGroup(self.space).basis(values), *self._grid)[:, :, None, None, None]
        slopes = torch.cat([-(flows[:, 0] * across).addcmul_(flows[:, 1], down), pace[None]])
        rows = torch.cat([slopes.mul_(contrast[..., None, None]), errors[None]]).mul_(seen.sqrt())
        typical = misfit if self.robust else misfit.mean(-1, keepdim=True)
        trust = _INDEPENDENT * self.weights * self.weights.numel() / ((typical + GRAIN) * energy)
        return gram_of(rows.flatten(-2)[:, :, None]) * (trust * seen.amax((-2, -1)))[..., None, None]

    def _read(self, matrix: Tensor, when: Tensor) -> tuple[Tensor, Tensor]:
        frames = (when[0] if self.robust else when[0].clamp(0, 1)) * (len(self.source) - 1)
        values, seen = self.source.read(matrix[0], *self._grid, frames)
        if self.kind == "flow":
            values = torch.einsum("kij,jkuhw->ikuhw", matrix[0, :, :2, :2], values)
        return values, seen

    def _centred(self, values: Tensor, seen: Tensor) -> Tensor:
        if self.kind not in ("grey", "colour"):
            return values
        return values - (values * seen).sum((-2, -1), True) / (seen.sum((-2, -1), True) + 1e-6)

    def _compare(self, values: Tensor, seen: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The misfit, the pixels' errors, the factor that matches the contrast, and the misfit's divisor."""
        a, b = self._centred(values, seen), self._centred(self._wanted, seen)
        visible = a * seen
        own, shared, other = (visible * a).sum(_AXES), (visible * b).sum(_AXES), (b * b * seen).sum(_AXES)
        own, other = own + 1e-6, other + 1e-6
        if self.kind == "silhouette":
            contrast, energy = torch.ones_like(own), own + other
            misfit = 1 - 2 * shared / energy
        else:
            contrast, energy = (shared / own).relu(), 2 * other
            misfit = 1 - shared * (own * other).rsqrt()
        return misfit.clamp(min=0), b - contrast[..., None, None] * a, contrast, energy
