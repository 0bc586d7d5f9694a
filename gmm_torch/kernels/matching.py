"""Distances between sets of tracks whose ids mean nothing, by optimal assignment.

A set is (P, T, D) values, such as positions and velocities, with an optional (P, T) mask; a (P, 1) mask
marks whole tracks and is faster. Squares are expanded into matrix products, so centre the values first.
"""

from math import inf
from typing import NamedTuple

import torch
from torch import Tensor

from gmm_torch.errors import InputError
from gmm_torch.kernels.assignment import assign

_COSTS_AT_ONCE = 1 << 20


class Matching(NamedTuple):
    """``distances`` (...) between sets, and on request ``matches`` (..., P): each track's partner, or -1."""

    distances: Tensor
    matches: Tensor | None


def track_costs(a: Tensor, b: Tensor, a_mask: Tensor | None = None, b_mask: Tensor | None = None) -> Tensor:
    """(..., P, Q) mean of |a_p(t) - b_q(t)|^2 over the instants at which both are seen; inf if there is none.

    ``a`` is (..., P, T, D) and ``b`` is (..., Q, T, D); the leading axes broadcast.
    """
    if a.ndim < 3 or b.ndim < 3 or a.shape[-2:] != b.shape[-2:]:
        raise InputError(f"a and b must end in the same (T, D), not {tuple(a.shape)} and {tuple(b.shape)}.")
    a_mask, b_mask = _seen(a, a_mask), _seen(b, b_mask)
    instants = max(a_mask.shape[-1], b_mask.shape[-1])
    a_values, a_squares, a_seen = _terms(a, a_mask, instants)
    b_values, b_squares, b_seen = _terms(b, b_mask, instants)
    left = torch.cat([-2 * a_values, a_squares, a_seen], -1) * (instants / a.shape[-2])
    costs = (left @ torch.cat([b_values, b_seen, b_squares], -1).mT).clamp(min=0)
    if a.is_cpu and a_mask.all() and b_mask.all():  # on a GPU, asking would wait for it
        return costs if instants == 1 else costs / instants
    shared = a_seen @ b_seen.mT
    return (costs / shared.clamp(min=1)).masked_fill(shared == 0, inf)


def match_costs(costs: Tensor, present: Tensor | None = None, unmatched: float | None = None) -> Matching:
    """The least mean cost of giving each row of (..., P, Q) costs a column of its own.

    Spare columns are free, and gradients flow along the chosen matches.

    Args:
        present: (..., P) the rows that exist. An absent column holds ``inf``.
        unmatched: what a row pays for staying alone, which it does when that is cheaper. Without it, as many
            rows are matched as can be and the mean is over those; it is ``inf`` when there are none.
    """
    offered = costs if unmatched is None else costs.detach().clamp(max=unmatched)
    matches = assign(offered, present)
    chosen = costs.gather(-1, matches.clamp(min=0)[..., None])[..., 0]
    paired = (matches >= 0) & (chosen < (inf if unmatched is None else unmatched))
    counted = paired if unmatched is None else torch.ones_like(paired) if present is None else present
    count = counted.sum(-1)
    total = (chosen.where(paired, unmatched or 0) * counted).sum(-1)
    return Matching((total / count.clamp(min=1)).masked_fill(count == 0, inf), matches.where(paired, -1))


def paired_set_distances(
    a: Tensor,
    b: Tensor,
    a_mask: Tensor | None = None,
    b_mask: Tensor | None = None,
    unmatched: float | None = None,
) -> Matching:
    """:func:`match_costs` of :func:`track_costs`, for (..., P, T, D) and (..., Q, T, D) that broadcast."""
    present = None if a_mask is None else a_mask.any(-1)
    return match_costs(track_costs(a, b, a_mask, b_mask), present, unmatched)


def set_distances(
    a: Tensor,
    b: Tensor,
    a_mask: Tensor | None = None,
    b_mask: Tensor | None = None,
    unmatched: float | None = None,
    return_matches: bool = False,
    root: bool = False,
) -> Matching:
    """(N, M) mean squared distances from each of (N, P, T, D) sets to each of (M, Q, T, D), in chunks.

    Every track of ``a`` seeks a partner and the spare tracks of ``b`` are free: see :func:`match_costs`.
    With ``root``, a pair costs the root of its mean square, so that one stray track weighs less.
    """
    if a.ndim != 4 or b.ndim != 4 or not a.numel() or not b.numel():
        raise InputError(f"a and b must be (set, track, time, D), not {tuple(a.shape)} and {tuple(b.shape)}.")
    a_mask, b_mask = _seen(a, a_mask), _seen(b, b_mask)
    pairs = max(1, _COSTS_AT_ONCE // (a.shape[1] * b.shape[1]))
    height = min(len(a), max(round(pairs**0.5), pairs // len(b)))
    width = max(1, pairs // height)
    distances = a.new_empty(len(a), len(b))
    matches = a.new_empty((*distances.shape, a.shape[1]), dtype=torch.long) if return_matches else None
    for top in range(0, len(a), height):
        for left in range(0, len(b), width):
            rows, columns = slice(top, top + height), slice(left, left + width)
            tracks = (each.flatten(0, 1) for each in (a[rows], b[columns], a_mask[rows], b_mask[columns]))
            costs = track_costs(*tracks).unflatten(1, (-1, b.shape[1])).unflatten(0, (-1, a.shape[1]))
            costs = costs.clamp(min=torch.finfo(costs.dtype).tiny).sqrt() if root else costs
            found = match_costs(costs.transpose(1, 2), a_mask[rows].any(-1)[:, None], unmatched)
            distances[rows, columns] = found.distances
            if matches is not None and found.matches is not None:
                matches[rows, columns] = found.matches
    return Matching(distances, matches)


def _seen(values: Tensor, mask: Tensor | None) -> Tensor:
    return values.new_ones((*values.shape[:-2], 1), dtype=torch.bool) if mask is None else mask


def _terms(values: Tensor, mask: Tensor, instants: int) -> tuple[Tensor, Tensor, Tensor]:
    """Seen values (..., P, T D), with their squared norms and their mask over ``instants`` spans."""
    values = values.where(mask[..., None], 0).flatten(-2)
    squares = values.unflatten(-1, (instants, -1)).square().sum(-1)
    return values, squares, mask.to(values.dtype).expand_as(squares)
