"""Tracks laid out for alignment: time first and tracks last, so that any instant is one row to look up."""

import torch
from torch import Tensor

from gmm_torch.alignment.clocks import sample_frames
from gmm_torch.clips import Clips

HORIZON = 1e-3  # the depth given to points that a transform sends past the horizon
_WINDOW = 1.5  # frames: the deviation of the window over which velocities are fitted


def local_lines(clips: Clips) -> tuple[Tensor, Tensor]:
    """(N, P, T + 2, 2) positions and velocities of lines fitted around each frame from -1 to T."""
    lags = torch.arange(-4, 5, dtype=clips.dtype, device=clips.device)
    kernels = (-((lags / _WINDOW) ** 2) / 2).exp() * torch.stack([lags**0, lags, lags**2])
    seen = clips.mask[:, :, None].to(clips.dtype)
    series = torch.nn.functional.pad(torch.cat([seen, seen * clips.positions.mT], 2), (5, 5))
    sums = series.unfold(-1, len(lags), 1) @ kernels.T
    (count, first, second), (total, moment, _) = sums[:, :, :1].unbind(-1), sums[:, :, 1:].unbind(-1)
    count = count.clamp(min=1e-6)
    velocity = (moment - first * total / count) / (second - first.square() / count).clamp(min=1e-3)
    return ((total - first * velocity) / count).mT, velocity.mT


class Scene:
    """N pairs of clips, with the target at up to ``instants`` of its frames and the source at any time.

    Attributes:
        times: (N, U) the target's times, within [0, 1].
        target: (3, N, 1, U, Q) its x, y, and 1 where it was seen.
        frames, real: (N, U) the frames that those times are, and which are not padding.
        points: (N, 1) how many points that is, or 1 if none.
    """

    def __init__(self, source: Clips, target: Clips, instants: int | Tensor) -> None:
        self.frames, self.real = sample_frames(target.lengths, instants)
        self.times = self.frames.to(target.dtype) / (target.lengths[:, None] - 1).clamp(min=1)
        rows = torch.arange(len(target), device=target.device)[:, None]
        seen = (target.mask[rows, :, self.frames] & self.real[..., None])[..., None].to(target.dtype)
        values = torch.cat([target.positions[rows, :, self.frames] * seen, seen], -1)
        self.target = values.movedim(-1, 0)[:, :, None].contiguous()
        self.points = self.target[2].sum((-2, -1)).clamp(min=1)

        self._span = (source.lengths - 1).clamp(min=1).to(source.dtype)[:, None, None]
        lines, velocity = local_lines(source)
        seen = torch.nn.functional.pad(source.mask, (1, 1))[..., None]
        positions = torch.nn.functional.pad(source.positions, (0, 0, 1, 1)).where(seen, lines)
        table = torch.cat([positions, 2 * seen.to(lines) - 1, velocity * self._span[..., None]], -1)
        self._table = table.permute(3, 0, 2, 1).flatten(1, 2).contiguous()
        self._length, self._starts = table.shape[2], rows[..., None] * table.shape[2]
        self.size = self.times.shape[1] * table.shape[1]

    def source(self, when: Tensor, moving: bool = False) -> list[Tensor]:
        """(N, K, U, P) x, y and visibility of the source at (N, K, U) times; if ``moving``, its velocity too.

        Visibility fades to nothing within half a frame of a track's ends, so that costs are continuous.
        """
        at = when * self._span + 1
        at = at.where(at.isfinite(), 0).clamp(0, self._length - 1)
        low = at.detach().floor().clamp(max=self._length - 2)
        rows, share = (low.long() + self._starts).flatten(), (at - low).view(-1, 1)
        values = [
            each.index_select(0, rows).lerp_(each[1:].index_select(0, rows), share)
            for each in self._table[: 5 if moving else 3]
        ]
        values[2].relu_()
        return [each.view(*at.shape, -1) for each in values]


def transfer(matrix: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """(N, K, U, P) points moved by (N, K, 3, 3) matrices, and their inverse depths, all finite."""
    entries = matrix[..., None, None].movedim((2, 3), (0, 1))
    across, along, depth = ((a * x).add_(c).addcmul_(b, y) for a, b, c in entries)
    nearness = depth.clamp_(min=HORIZON).reciprocal_()
    return across.mul_(nearness), along.mul_(nearness), nearness


def stretches(matrix: Tensor, x: Tensor, y: Tensor, nearness: Tensor) -> list[Tensor]:
    """The entries a, b, c, d of the transform's 2 x 2 derivative, from what :func:`transfer` returned."""
    entries = matrix[..., None, None].movedim((2, 3), (0, 1))
    return [
        torch.addcmul(entries[row, column], moved, entries[2, column], value=-1) * nearness
        for row, moved in enumerate((x, y))
        for column in range(2)
    ]
