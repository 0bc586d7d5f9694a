"""Batched linear assignment: row minima, then shortest augmenting paths (Jonker and Volgenant)."""

from math import inf
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gmm_torch.errors import InputError
from gmm_torch.kernels.launch import Kernel, Scratch, require, working_copy

_INVALID = -2
_LARGEST = 2**63 - 1


def assign(cost: Tensor, rows: Tensor | None = None, columns: Tensor | None = None) -> Tensor:
    """The one-to-one matching of rows to columns with the least total cost, exactly.

    As many rows are matched as can be, and among such matchings the cheapest is returned. The result is an
    index, so gradients flow through ``cost.gather(-1, match.clamp_min(0)[..., None])``.

    Args:
        cost: (..., n, m) of any shape. ``inf`` forbids a pair; NaN and ``-inf`` are errors unless masked.
        rows, columns: boolean masks that broadcast to (..., n) and (..., m), true for those that exist.

    Returns:
        (..., n) the column of each row, or -1 for a row that is masked or left without one.
    """
    cost = torch.as_tensor(cost, device=getattr(cost, "device", None))
    if cost.ndim < 2:
        raise InputError(f"cost must have shape (..., n, m), not {tuple(cost.shape)}.")
    batch, (n, m) = cost.shape[:-2], cost.shape[-2:]
    count, side = batch.numel(), max(n, m)
    if cost.numel() == 0:
        return cost.new_full((*batch, n), -1, dtype=torch.long)
    match = cost.new_empty((count, n), dtype=torch.long)
    masks = _flat_mask(rows, "rows", cost, n), _flat_mask(columns, "columns", cost, m)
    scratch: list[Scratch] = [((min(n, m) + _COST, side), torch.float64), ((7, side), torch.int64)]
    arguments = (working_copy(cost).view(count, n, m), *masks, 1 << side.bit_length(), match)
    KERNEL(count, 4 * n * m, arguments, scratch)
    require(match.min() != _INVALID, "cost holds NaN or -inf. Mask those rows or columns, or use +inf.")
    return match.view(*batch, n)


def _flat_mask(mask: Tensor | None, name: str, cost: Tensor, size: int) -> Tensor:
    """(problems, size) bytes, or one row for all where nothing is masked."""
    if mask is None:
        return cost.new_ones((1, size), dtype=torch.uint8)
    shape = (*cost.shape[:-2], size)
    try:
        return mask.bool().expand(shape).contiguous().view(-1, size).view(torch.uint8)
    except RuntimeError as error:
        raise InputError(f"{name} has shape {tuple(mask.shape)}; it must broadcast to {shape}.") from error


# Rows of the two scratch arrays. The costs that are not masked are copied in from row _COST on.
_ROW_PRICE, _COLUMN_PRICE, _DISTANCE, _OFFSET, _REACH, _SAVED_PRICE, _COST = range(7)
_ROW, _COLUMN, _COLUMN_OF, _ROW_OF, _SCANNED, _CLOSED, _TAG = range(7)


def _solve(
    w: int,
    start: int,
    stop: int,
    cost: Any,
    rows: Any,
    columns: Any,
    taken: int,
    match: Any,
    reals: Any,
    indices: Any,
) -> None:
    real, index = reals[w], indices[w]
    for b in range(start, stop):
        n = m = 0
        for i in range(cost.shape[1]):
            match[b, i] = -1
            index[_ROW, n] = i
            n += rows[min(b, len(rows) - 1), i] != 0
        for j in range(cost.shape[2]):
            index[_COLUMN, m] = j
            m += columns[min(b, len(columns) - 1), j] != 0
        turned = n > m  # so that every row can have a column
        if turned:
            n, m = m, n
        for j in range(m):
            index[_ROW_OF, j], index[_TAG, j] = -1, j
            real[_COLUMN_PRICE, j] = 0.0

        # Copy the costs. Each row takes its cheapest column if that is still free.
        total = 0.0
        for i in range(n):
            source = index[_COLUMN if turned else _ROW, i]
            least, best, part = inf, 0, 0.0
            for j in range(m):
                if turned:
                    value = cost[b, index[_ROW, j], source]
                elif m < cost.shape[2]:
                    value = cost[b, source, index[_COLUMN, j]]
                else:
                    value = cost[b, source, j]
                real[_COST + i, j] = value
                part += value
                best = j if value < least else best
                least = value if value < least else least
            total += part
            real[_ROW_PRICE, i] = least
            free = index[_ROW_OF, best] < 0 and least < inf
            index[_COLUMN_OF, i] = best if free else -1
            index[_ROW_OF, best] = i if free else index[_ROW_OF, best]
            index[_TAG, best] |= taken if free else 0

        # A forbidden pair costs more than any difference between two matchings.
        forbidden = inf
        if not -inf < total < inf:
            largest, valid = 0.0, True
            for i in range(n):
                for j in range(m):
                    value = real[_COST + i, j]
                    valid &= value > -inf
                    largest = max(largest, abs(value) if value < inf else 0.0)
            if not valid:
                match[b, 0] = _INVALID
                continue
            forbidden = 4 * n * largest if largest > 0 else 1.0
            for i in range(n):
                real[_ROW_PRICE, i] = min(real[_ROW_PRICE, i], forbidden)
                for j in range(m):
                    real[_COST + i, j] = min(real[_COST + i, j], forbidden)

        # The other rows each reach a free column by Dijkstra's search on the reduced costs. Distances are not
        # negative, so they sort as their bits do. A column's tag (its number, plus `taken` if it has a row)
        # replaces the last few bits: one integer minimum, which vectorises, then finds the nearest column,
        # and among those that tie to rounding, a free one.
        for root in range(n):
            if index[_COLUMN_OF, root] >= 0:
                continue
            for j in range(m):
                real[_DISTANCE, j] = inf
            i, reach, steps = root, 0.0, 0
            while i >= 0 and reach < inf:
                offset = reach - real[_ROW_PRICE, i]
                key = _LARGEST
                for j in range(m):
                    value = offset + real[_COST + i, j] - real[_COLUMN_PRICE, j]
                    value = value if value < real[_DISTANCE, j] else real[_DISTANCE, j]
                    real[_DISTANCE, j] = value
                    key = min(key, np.float64(value).view(np.int64) & -2 * taken | index[_TAG, j])
                best = key & taken - 1
                least = real[_DISTANCE, best]
                index[_SCANNED, steps], real[_OFFSET, steps] = i, offset
                index[_CLOSED, steps], real[_REACH, steps] = best, least
                # A closed column is priced out of the later scans.
                real[_SAVED_PRICE, steps] = real[_COLUMN_PRICE, best]
                real[_COLUMN_PRICE, best], real[_DISTANCE, best] = -inf, inf
                i, reach, steps = index[_ROW_OF, best], least, steps + 1
            if not reach < inf:  # sums have overflowed float64
                match[b, 0], n = _INVALID, 0
                break
            for k in range(steps):
                real[_COLUMN_PRICE, index[_CLOSED, k]] = real[_SAVED_PRICE, k] - (reach - real[_REACH, k])
                real[_ROW_PRICE, index[_SCANNED, k]] = reach - real[_OFFSET, k]
            # Walk back: a column came from the row that was nearest to it among those scanned by then.
            while steps > 0:
                j, least, best = index[_CLOSED, steps - 1], inf, 0
                for k in range(steps):
                    value = real[_OFFSET, k] + real[_COST + index[_SCANNED, k], j]
                    best = k if value < least else best
                    least = value if value < least else least
                i, steps = index[_SCANNED, best], best
                index[_ROW_OF, j], index[_COLUMN_OF, i], index[_TAG, j] = i, j, j + taken

        for i in range(n):
            j = index[_COLUMN_OF, i]
            if real[_COST + i, j] < forbidden:
                match[b, index[_ROW, j if turned else i]] = index[_COLUMN, i if turned else j]


KERNEL = Kernel(_solve)
