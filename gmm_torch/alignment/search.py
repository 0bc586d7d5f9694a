"""One round of the search for the alignment of normalised tracks: seeds, particles, then the finish."""

from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from gmm_torch.alignment.anonymous import AnonymousCost
from gmm_torch.alignment.clocks import random_clocks, read_clock, warp_of, with_knots
from gmm_torch.alignment.matched import MatchedCost
from gmm_torch.alignment.matching import match_points, partner_points
from gmm_torch.alignment.newton import finish, gauss_newton, in_chunks, keep_best
from gmm_torch.alignment.optimise import SEARCH_KNOTS, alternate, filter_particles
from gmm_torch.alignment.result import turned_round
from gmm_torch.alignment.scenes import Scene
from gmm_torch.alignment.seeds import canonical_view, paired_seeds
from gmm_torch.alignment.settings import Aligner
from gmm_torch.alignment.verdict import judge
from gmm_torch.clips import Clips
from gmm_torch.data.augment import project

SEARCH_TRACKS = 64  # the search without ids uses at most this many, which must come first
_CLOCKS, _PAIRS = 32, 16  # seeds: guesses at the timing, and pairs of tracks for each
_STAGES = ((64, 2, 0.3), (24, 3, 0.15))  # seeds kept, steps that each takes, and the grain of the cost
_GRAIN = 0.05
_VIEWS = ((True, 0.6), (False, 0.0), (True, 0.2), (True, 0.9))  # of canonical_view, for the rounds in turn
_MOST_INSTANTS, _MOST_COMPARISONS = 256, 1 << 23  # of the finish, for each pair


@dataclass(frozen=True)
class Found:
    """A round's answer for N pairs, in normalised coordinates.

    The rounds are compared by ``merit``; see :class:`Alignment` for the other fields.
    """

    matrix: Tensor
    warp: Tensor
    partners: Tensor
    confidence: Tensor
    merit: Tensor
    curve: Tensor


def finish_instants(source: Clips, target: Clips, settings: Aligner) -> Tensor:
    """(N,) at how many of the target's frames the finish compares the clips."""
    if settings.finish == "dtw":
        return target.lengths
    comparisons = source.present.sum(1) * (1 if settings.correspondence == "ids" else target.present.sum(1))
    return (_MOST_COMPARISONS // comparisons.clamp(min=1)).clamp(8, _MOST_INSTANTS).minimum(target.lengths)


def search_round(source: Clips, target: Clips, settings: Aligner, number: int, seed: int) -> Found:
    """Align the pairs once. With ids, track p of the source must be track p of the target.

    The search does best when the target lies within the source's time, so every other round runs backwards.
    """
    if number % 2 == 0 or settings.finish == "dtw":
        return _search_forwards(source, target, settings, number, seed)
    back = _search_forwards(target, source, settings, number, seed)
    matrix = back.matrix.mT if settings.space == "fundamental" else torch.linalg.inv_ex(back.matrix).inverse
    warp, partners = turned_round(back.warp, back.partners, target, source)
    return replace(back, matrix=matrix, warp=warp, partners=partners)


def _search_forwards(source: Clips, target: Clips, settings: Aligner, number: int, seed: int) -> Found:
    engine = torch.quasirandom.SobolEngine(5, scramble=True, seed=seed).fast_forward(number * _CLOCKS)
    draws = engine.draw(_CLOCKS, dtype=torch.float64).to(source.positions)
    lengths = torch.stack([source.lengths, target.lengths], 1)
    ratios = (target.lengths / source.lengths).to(draws)
    clock = random_clocks(draws[:, :4], ratios, min(settings.rates, SEARCH_KNOTS))
    scene = Scene(source, target, finish_instants(source, target, settings))
    known = settings.correspondence == "ids"
    if known:
        matrix, clock, curve = _search_by_ids(source, target, clock, settings, seed + number)
    else:
        flips = (draws[:, 4] - 0.5).sign()
        matrix, clock, curve = _search_anonymous(
            source, target, clock, flips, settings, number, seed + number
        )

    clock, steps = with_knots(clock, settings.rates), 3 * (settings.finish == "newton")
    if known:
        cost = MatchedCost(scene, scene.target, settings.space, settings.robust)
        matrix, clock = finish(cost, matrix, clock, 2 * steps)
        partners = torch.arange(target.mask.shape[1], device=target.device).expand_as(scene.target[2, :, 0])
        margins = None
    else:
        space = _plane(settings.space)
        for repeat in range(3):
            partners, margins = match_points(scene, space, matrix, read_clock(clock, scene.times))
            points = partner_points(scene, partners, source.mask.shape[1])
            cost, space = MatchedCost(scene, points, settings.space, settings.robust), settings.space
            if space == "fundamental" and not repeat:
                matrix = cost.fit(read_clock(clock, scene.times))
            matrix, clock = finish(cost, matrix, clock, steps)

    when, warp = read_clock(clock, scene.times), warp_of(clock[:, 0], lengths, target.mask.shape[-1])
    if settings.finish == "dtw":
        matrix, when = alternate(cost, matrix, lengths)
        warp = when[:, 0] * (lengths[:, :1] - 1)
    instants = torch.arange(warp.shape[1], device=warp.device) * scene.real.sum(1, keepdim=True)
    nearest = (instants // lengths[:, 1:]).clamp(max=partners.shape[1] - 1)
    partners = partners.gather(1, nearest[..., None].expand(-1, -1, partners.shape[-1])).mT
    return Found(matrix[:, 0], warp, partners, *judge(cost, matrix, when, margins), curve)


def _plane(space: str) -> str:
    """Without ids, a fundamental matrix is reached by way of the homography of the dominant plane."""
    return "homography" if space == "fundamental" else space


def _search_by_ids(
    source: Clips, target: Clips, clock: Tensor, settings: Aligner, seed: int
) -> tuple[Tensor, Tensor, Tensor]:
    scene = Scene(source, target, settings.instants)
    cost = MatchedCost(scene, scene.target, settings.space, settings.robust)
    first = settings.start == "first"
    even = torch.nn.functional.pad(torch.zeros_like(clock[:, :1, 1:]), (1, 0), value=0.5)
    clock = even if first else torch.cat([even, clock[:, : _CLOCKS // 2 - 1]], 1)
    when = read_clock(clock, scene.times)
    if first:
        when[..., 1:] = -2  # before the source begins, so that only the first instant is fitted
    matrix = in_chunks(cost.fit, cost.size, when)
    if settings.space == "homography" and not settings.robust:  # a poor linear fit crosses the horizon
        matrix = torch.cat([matrix, in_chunks(partial(cost.fit, space="affine"), cost.size, when)], 1)
        clock = clock.repeat(1, 2, 1)
    matrix, clock = keep_best(cost, matrix, clock, 1 if first else settings.particles)
    return filter_particles(cost, *gauss_newton(cost, matrix, clock, int(not first)), settings, seed)


def _search_anonymous(
    source: Clips, target: Clips, clock: Tensor, flips: Tensor, settings: Aligner, number: int, seed: int
) -> tuple[Tensor, Tensor, Tensor]:
    space, (tilt, motion) = _plane(settings.space), _VIEWS[(number + 1) // 2 % len(_VIEWS)]
    pair = [
        Clips(each.positions[:, :SEARCH_TRACKS], each.mask[:, :SEARCH_TRACKS]) for each in (source, target)
    ]
    views = [torch.eye(3, dtype=source.dtype, device=source.device).expand(len(source), 3, 3)] * 2
    if space in ("rigid", "similarity"):
        flips = flips.abs()
    else:
        views = [canonical_view(each, tilt and space == "homography", motion) for each in pair]
    scene = Scene(project(pair[0], views[0]), project(pair[1], views[1]), settings.instants)
    matrix, clock = paired_seeds(scene, clock, flips, _PAIRS)
    for kept, steps, grain in _STAGES:
        cost = AnonymousCost(scene, space, grain)
        matrix, clock = keep_best(cost, matrix, clock, max(kept, settings.particles))
        matrix, clock = gauss_newton(cost, matrix, clock, steps)
    cost = AnonymousCost(scene, space, _GRAIN)
    matrix, clock = gauss_newton(cost, *keep_best(cost, matrix, clock, settings.particles), 3)
    matrix, clock, curve = filter_particles(cost, matrix, clock, settings, seed)
    return (views[1].inverse() @ matrix[:, 0] @ views[0])[:, None], clock, curve
