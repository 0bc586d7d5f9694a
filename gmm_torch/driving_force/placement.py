"""Affine maps from a clip to the fields' own frame, for training and for search (section 4.6)."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from gmm_torch.data.normalise import masked_mean, similarity
from gmm_torch.driving_force.motion import Motion, ridge
from gmm_torch.geometry import expm
from gmm_torch.geometry.mixture import fit_mixtures

MIRROR_COST = 0.1  # nats a state that pooling mirror images may cost, beyond chance
SURVIVORS = 4
REFINEMENTS = 5
BLUR = 0.3  # of the typical speed


def turns(angles: Tensor, signs: Tensor | float = 1) -> Tensor:
    """(..., 3, 3) maps that turn the given headings onto +x, and then multiply y by the signs."""
    cos, sin, zero = angles.cos(), angles.sin(), torch.zeros_like(angles)
    rows = [cos, sin, zero, -sin * signs, cos * signs, zero, zero, zero, zero + 1]
    return torch.stack(rows, -1).unflatten(-1, (3, 3))


def around(motion: Motion, chosen: Tensor) -> Tensor:
    """(N, 3, 3) maps that give the (N, P) chosen tracks centre 0 and radius 1."""
    weights = motion.seen * chosen[..., None]
    centre = masked_mean(motion.positions, weights, (1, 2))
    squares = masked_mean((motion.positions - centre[:, None, None]).square(), weights, (1, 2)).sum(-1)
    return similarity(centre, squares.sqrt().clamp(min=0.1))


def find_headings(motion: Motion, flags: Tensor, directions: int, speed: float) -> Tensor:
    """(N,) which of the evenly spaced directions each training clip faces.

    The clips may all face as recorded. Or each faces from its participants toward the others, or the way its
    participants travel, either freely or along one shared axis. The rule that makes the clips most alike
    wins, after a charge for the choices that it makes.
    """
    early = motion.seen * torch.linspace(1, 0, motion.seen.shape[-1]).to(motion.seen) ** 2
    others, ours = (masked_mean(motion.positions, early * (flags == s)[..., None], (1, 2)) for s in (0, 1))
    travel = masked_mean(motion.velocities, motion.seen * (flags == 1)[..., None], (1, 2))
    step = 2 * math.pi / directions
    rules = [(torch.zeros_like(travel[:, 0]), 1)]
    for cue in (others - ours, travel):
        angles = torch.atan2(cue[:, 1], cue[:, 0])
        axis = (torch.atan2((2 * angles).sin().sum(), (2 * angles).cos().sum()) / 2 / step).round() * step
        rules += [(axis + math.pi * ((angles - axis).cos() < 0), 2), (angles, directions)]
    headings = [(angles / step).round().long() % directions for angles, _ in rules]
    tracks = motion.coverage.sum() / len(flags)
    costs = [
        _entropy(motion.placed(turns(step * each.to(travel))), flags, speed) + math.log(choices) / tracks
        for each, (_, choices) in zip(headings, rules, strict=True)
    ]
    return headings[int(torch.stack(costs).argmin())]


def is_symmetric(motion: Motion, flags: Tensor, speed: float) -> bool:
    """Whether mirror images (y to -y) of these clips would pass for more of them."""
    mirrored = motion.placed(turns(torch.zeros_like(motion.seen[:, 0, 0]), -1))
    both = Motion(*map(torch.cat, zip(motion, mirrored, strict=True)))
    cost = _entropy(both, flags.repeat(2, 1), speed) - _entropy(motion, flags, speed)
    return bool(cost < MIRROR_COST + 0.5 / len(flags))


def _entropy(motion: Motion, flags: Tensor, speed: float) -> Tensor:
    """Nats a state, up to a constant, under one Gaussian for each side and instant."""
    weights = torch.stack([motion.seen * (flags == side)[..., None] for side in (0, 1)]).flatten(1, 2).mT
    states = motion.states.flatten(0, 1).transpose(0, 1).expand(2, -1, -1, -1)
    covariances = fit_mixtures(states, 1, weights, 1, ridge(speed, states)).covariances
    return (covariances[:, :, 0].logdet() * weights.sum(-1)).sum() / weights.sum() / 2


@torch.no_grad()
def search_placements(motion: Motion, turned: Tensor, count: int, fit: Callable[..., Tensor]) -> Tensor:
    """(N, S, 3, 3) affine maps that bring a pattern in part of the view into the fields' frame.

    ``count`` candidates cover the view, the (D, 3, 3) turns, and sizes from half to twice the trained one.
    The few best survive, and spawn ever nearer affine variants. ``fit(maps, blur)`` scores (N, C, 3, 3) maps.
    Half the survivors are chosen under blurred fields, for which a near miss counts. The candidates are a
    fixed low-discrepancy sequence, so one clip always gets one answer.
    """
    with torch.device("cpu"):
        even = torch.quasirandom.SobolEngine(7, scramble=True, seed=0).draw(count * (REFINEMENTS + 1))
    first, *later = even.to(turned).split(count)
    absent, middles = ~motion.present[..., None], motion.positions.mean(2)
    low, high = middles.masked_fill(absent, math.inf).amin(1), middles.masked_fill(absent, -math.inf).amax(1)
    centres = torch.lerp(low[:, None], high[:, None], first[:, :2]).nan_to_num(0, 0, 0)
    sizes = 2 ** (2 * first[:, 2] - 1)
    for _ in range(3):  # every other candidate climbs toward where tracks are dense
        nearness = -(torch.cdist(centres[:, ::2], middles) / sizes[::2, None]).square() / 2
        centres[:, ::2] = nearness.masked_fill(absent.mT, -1e30).softmax(-1) @ middles
    candidates = similarity(centres.flatten(0, 1), sizes.repeat(len(centres))).view(len(centres), count, 3, 3)
    candidates = turned[(first[:, 3] * len(turned)).long()] @ candidates
    reach = turned.new_tensor([[0.1, 0.1, 0.6], [0.1, 0.1, 0.6]])
    for step, draws in enumerate([*later, None]):
        blurs = dict.fromkeys([0, BLUR * (1 - step / REFINEMENTS)])
        best = torch.cat([fit(candidates, blur).topk(min(SURVIVORS, count)).indices for blur in blurs], 1)
        kept = candidates.take_along_dim(best[..., None, None], 1)
        if draws is not None:
            draws = (2 * draws[: count // 2] - 1) * 0.6**step
            algebra = draws[:, :6].view(-1, 2, 3) * reach + 0.3 * draws[:, 6, None, None] * torch.eye(
                2, 3
            ).to(draws)
            parents = kept[:, torch.arange(len(draws), device=kept.device) % kept.shape[1]]
            candidates = torch.cat([kept, expm(torch.nn.functional.pad(algebra, (0, 0, 0, 1))) @ parents], 1)
    return kept
