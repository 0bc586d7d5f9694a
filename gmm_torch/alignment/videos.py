"""Align two videos by their pixels, from coarse pictures to fine ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from gmm_torch.alignment.clocks import random_clocks, read_clock, warp_of, with_knots
from gmm_torch.alignment.newton import finish, gauss_newton, in_chunks, keep_best
from gmm_torch.alignment.optimise import SEARCH_KNOTS, alternate, filter_particles
from gmm_torch.alignment.particles import particle_filter
from gmm_torch.alignment.pictures import FINEST_SIDE, Pictures
from gmm_torch.alignment.pixels import GRAIN, PixelCost
from gmm_torch.alignment.result import pair_tables, verdicts
from gmm_torch.alignment.settings import Aligner
from gmm_torch.errors import InputError
from gmm_torch.geometry import geoopt
from gmm_torch.geometry.fitting import fit_transform, zoom
from gmm_torch.video import grey, read_frames
from gmm_torch.video.frames import Source

# From coarse to fine: the longer side in pixels, the blur, and the most frames of the target.
_LEVELS = ((24, 1.0, 12), (48, 0.8, 24), (96, 0.8, 40), (FINEST_SIDE, 0.6, 48))
_CLOCKS, _KEPT = 64, 16  # seeds: guesses at the timing, and how many of all the seeds are improved
_TIMINGS, _SWARM = 8, 256  # filters that search the timing alone, and the particles of each
_MOST_FRAMES = 512  # of the source, against which those filters look
_LEAST_SIDE = 8


@dataclass(frozen=True, eq=False)
class VideoAlignment:
    """How one video lies on another.

    Attributes:
        source, target: (T, H, W, 3) the frames, as bytes.
        matrix: (3, 3) in float64, from the source's pixels to the target's. The first pixel's centre is 0, 0.
        warp: (T,) for each frame of the target, the fractional frame of the source.
        residual: the mean misfit of :class:`PixelCost`: 0 for equal pictures, about 1 for unrelated ones.
        confidence: from 0 to 1, how clearly the pictures agree, and agree better than at other times.
        curve: (1 + iterations,) the particle filter's lowest cost so far.
    """

    source: Tensor
    target: Tensor
    matrix: Tensor
    warp: Tensor
    residual: Tensor
    confidence: Tensor
    curve: Tensor

    def __repr__(self) -> str:
        return f"VideoAlignment(residual {float(self.residual):.3g}, {verdicts(self.reliable[None])[0]})"

    @property
    def reliable(self) -> Tensor:
        """Whether the confidence exceeds a half."""
        return self.confidence > 0.5

    def aligned(self) -> Iterator[Tensor]:
        """The source as the target's camera would see it, frame by frame; black where it sees nothing."""
        height, width = self.target.shape[1:3]
        x, y = Pictures(self.matrix.new_empty(0, 0, height, width).float(), (width / 2, height / 2)).grid()
        matrix = _centring(self.target, 1) @ self.matrix @ _centring(self.source, 1).inverse()
        extent = self.source.shape[2] / 2, self.source.shape[1] / 2
        for at, first in zip(
            self.warp, self.warp.floor().clamp(0, len(self.source) - 2).tolist(), strict=True
        ):
            pair = Pictures(self.source[int(first) : int(first) + 2].movedim(-1, 1).float(), extent)
            values, seen = pair.read(matrix[None].float(), x, y, (at - first).view(1, 1))
            yield (values * (seen > 0))[:, 0, 0].movedim(0, -1).round().byte()

    def overlay(self) -> Iterator[Tensor]:
        """Frames with the aligned source in magenta and the target in green, so grey where they agree."""
        for moved, wanted in zip(self.aligned(), self.target, strict=True):
            yield torch.stack([grey(moved), grey(wanted), grey(moved)], -1).round().byte()

    def tables(
        self, names: tuple[str, str] = ("source", "target"), first_frames: tuple[int, int] = (0, 0)
    ) -> dict[str, pd.DataFrame]:
        """The rows of ``alignments.csv`` and ``warps.csv``, given each video's name and first frame."""
        frames = torch.arange(len(self.warp), device=self.warp.device) + first_frames[1]
        times = torch.stack([frames, self.warp.double() + first_frames[0]], -1)[None]
        columns = {
            "residual": self.residual[None],
            "verdict": verdicts(self.reliable[None]),
            "confidence": self.confidence[None],
        }
        return pair_tables((names[:1], names[1:]), columns, self.matrix[None], times, frames[None] >= 0)


@torch.no_grad()
def align_videos(
    source: Source, target: Source, method: Aligner | None = None, *, seed: int = 0, **settings: Any
) -> VideoAlignment:
    """Find the transform and the time warp that lay one video on another.

    Args:
        source, target: files, folders of images or arrays, as :func:`gmm_torch.video.read_frames` takes them.
        method: the settings, which ``settings`` amend; see :class:`Aligner`. ``pixels`` is the cost.
    """
    method = (method or Aligner()).amended(**settings)
    if method.space == "fundamental":
        raise InputError(
            "A fundamental matrix moves no pixels. Align corner tracks, or choose another space."
        )
    videos = read_frames(source), read_frames(target)
    if any(len(each) < 2 or min(each.shape[1:3]) < _LEAST_SIDE for each in videos):
        raise InputError(f"Each video needs two frames or more, of at least {_LEAST_SIDE} pixels a side.")
    units = [max(each.shape[1:3]) / 2 for each in videos]
    units = units[:1] * 2 if method.space == "rigid" else units
    pair = [Pictures.of(each, method.pixels, unit) for each, unit in zip(videos, units, strict=True)]
    lengths = torch.tensor([[len(each) for each in pair]], device=videos[0].device)

    def level(side: int, blur: float, instants: int) -> PixelCost:
        first, second = (each.coarsened(side, blur) for each in pair)
        return PixelCost(first, second, method.pixels, method.space, instants, method.robust)

    coarse, middle = level(*_LEVELS[0]), level(*_LEVELS[1])
    marks = [each.coarsened(*_LEVELS[2][:2]).landmarks(method.pixels) for each in pair]
    matrix, clock = _start(coarse, middle, marks, method, seed)
    matrix, clock, curve = filter_particles(middle, matrix, clock, method, seed)
    clock = with_knots(clock, method.rates)
    for each in _LEVELS[2:]:
        cost = level(*each)
        matrix, clock = finish(cost, matrix, clock, 6 * (method.finish == "newton"))
    warp = warp_of(clock[:, 0], lengths, len(pair[1]))[0]
    if method.finish == "dtw":
        for (side, blur, _), turns in zip(_LEVELS, (8, 6, 3), strict=False):
            matrix, when = alternate(level(side, blur, len(pair[1])), matrix, lengths, turns)
        warp = when[0, 0] * (len(pair[0]) - 1)

    when = warp[(cost.times * (len(warp) - 1)).round().long()][None] / (len(pair[0]) - 1)
    residual, confidence = _judge(cost, matrix, when)
    matrix = matrix[0, 0].double() / matrix[0, 0, 2, 2]
    matrix = _centring(videos[1], units[1]).inverse() @ matrix @ _centring(videos[0], units[0])
    return VideoAlignment(*videos, matrix, warp, residual, confidence, curve[0])


def _centring(frames: Tensor, unit: float) -> Tensor:
    """(3, 3) from pixels to coordinates with the picture's centre as origin and ``unit`` pixels as 1."""
    sides = torch.tensor([frames.shape[2], frames.shape[1]], dtype=torch.float64, device=frames.device)
    return zoom(sides.new_tensor(1 / unit), (1 - sides) / 2 / unit)


def _start(
    coarse: PixelCost, middle: PixelCost, marks: list[Tensor], method: Aligner, seed: int
) -> tuple[Tensor, Tensor]:
    """The first particles: the pictures as they lie, or moved so that what moves in them coincides."""
    ours, theirs = marks
    if method.start == "first":
        shift = (theirs[0] - ours[0])[:, :2].mean(0)
        return zoom(shift.new_ones(()), shift)[None, None], shift.new_tensor([[[0.5, 0]]])
    engine = torch.quasirandom.SobolEngine(4, scramble=True, seed=seed)
    draws, ratio = engine.draw(_TIMINGS * _SWARM).to(ours), ours.new_tensor([len(theirs) / len(ours)])
    clocks = random_clocks(draws, ratio, min(method.rates, SEARCH_KNOTS))
    clock = clocks[:, :_CLOCKS]
    when = read_clock(clock, coarse.times)[0]
    here = ours[(when.clamp(0, 1) * (len(ours) - 1)).round().long()]
    there = theirs[(coarse.times[0] * (len(theirs) - 1)).round().long()]
    weights = (here[..., 2] * there[..., 2] * ((when >= 0) & (when <= 1))[..., None]).flatten(1)
    kind = "affine" if method.space == "homography" else method.space
    orders = [[0, 1, 2, 3], [2, 1, 0, 3]][: 1 + (kind == "affine")]  # the second is the mirror image
    fits = [
        fit_transform(here[:, :, order, :2].flatten(1, 2), there[..., :2].flatten(0, 1), weights, kind)
        for order in orders
    ]
    unmoved = torch.eye(3, dtype=ours.dtype, device=ours.device).expand(1, _CLOCKS, 3, 3)
    moved = keep_best(coarse, torch.cat(fits)[None], clock.repeat(1, len(fits), 1), _KEPT)
    matrix, clock = (
        torch.cat(each, 1) for each in zip(moved, keep_best(coarse, unmoved, clock, 2), strict=True)
    )
    matrix, clock = keep_best(middle, *gauss_newton(coarse, matrix, clock, 8), 4)
    matrix, clock = keep_best(middle, *gauss_newton(middle, matrix, clock, 4), 4)

    timings = _timings(middle, matrix[:, :1], clocks.view(_TIMINGS, _SWARM, -1), seed)
    fresh = gauss_newton(middle, matrix[:, :1].expand(-1, _TIMINGS, 3, 3), timings, 2)
    return keep_best(
        middle, torch.cat([matrix, fresh[0]], 1), torch.cat([clock, fresh[1]], 1), method.particles
    )


def _timings(cost: PixelCost, matrix: Tensor, clocks: Tensor, seed: int) -> Tensor:
    """(1, N, 1 + B) the best clock of each of N swarms, for one matrix.

    Repeated actions fit at many timings. A table of every frame against every other makes each try cheap.
    """
    count = min(len(cost.source), _MOST_FRAMES)
    frames, columns = (torch.arange(each, device=clocks.device) for each in (count, cost.times.shape[1]))
    every = (frames / (count - 1))[None, :, None].expand(-1, -1, len(columns))
    table = in_chunks(cost.by_time, cost.size, matrix.expand(-1, count, 3, 3), every)[0]
    table = torch.cat([cost.weights, table, cost.weights])

    def look_up(clock: Tensor) -> Tensor:
        at = (read_clock(clock, cost.times) * (count - 1) + 1).clamp(0, count + 1)
        low = at.long().clamp(max=count)
        return table[low, columns].lerp(table[low + 1, columns], at - low).sum(-1)

    return particle_filter(look_up, geoopt.Euclidean(1), clocks, proposal="sis", step=0.5, seed=seed).point[
        None
    ]


def _judge(cost: PixelCost, matrix: Tensor, when: Tensor) -> tuple[Tensor, Tensor]:
    """The mean misfit, and a confidence from that, the overlap, and how much other timings raise it."""
    slips = when.new_tensor([0, -0.13, -0.05, 0.05, 0.13])[:, None]
    misfit, overlap = cost.misfit(matrix.expand(-1, len(slips), 3, 3), when + slips)
    weights = cost.weights * overlap[0]
    mean = ((misfit[0] * weights).sum(1) + 1e-6) / (weights.sum(1) + 1e-6)
    most = 0.25 if cost.kind == "flow" else 0.125  # the flow of equal motions is itself noisy
    ratios = [most / mean[0], weights[0].sum() / 0.25, (mean[1:].mean() / (mean[0] + GRAIN) / 1.2) ** 2]
    return mean[0], (4 * torch.stack(ratios).amin().log()).sigmoid()
