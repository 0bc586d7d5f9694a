"""Batched linear assignment: row minima, then shortest augmenting paths (Jonker and Volgenant)."""

from math import inf
from typing import Any

import torch
from torch import Tensor

from gmm_torch.errors import InputError
from gmm_torch.kernels.launch import Kernel, require, working_copy

_INVALID = -2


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
    scratch = [((min(n, m) + 4, side), torch.float64), ((6, side), torch.int32)]
    KERNEL(count, 4 * n * m, (working_copy(cost).view(count, n, m), *masks, match), scratch)
    require(match.min() != _INVALID, "cost holds NaN or -inf. Mask those rows or columns, or use +inf.")
    return match.view(*batch, n)


def _flat_mask(mask: Tensor | None, name: str, cost: Tensor, size: int) -> Tensor:
    """(problems, size), or no rows at all where nothing is masked."""
    if mask is None:
        return cost.new_empty((0, size), dtype=torch.bool)
    shape = (*cost.shape[:-2], size)
    try:
        return mask.bool().expand(shape).contiguous().view(-1, size)
    except RuntimeError as error:
        raise InputError(f"{name} has shape {tuple(mask.shape)}; it must broadcast to {shape}.") from error


# Rows of the two scratch arrays. The costs that are not masked are copied in from row _COST on.
_ROW_PRICE, _COLUMN_PRICE, _DISTANCE, _CLOSED, _COST = range(5)
_ROW, _COLUMN, _COLUMN_OF, _ROW_OF, _CAME_FROM, _VISITED = range(6)


def _solve(
    w: int, start: int, stop: int, cost: Any, rows: Any, columns: Any, match: Any, real: Any, index: Any
) -> None:
    for b in range(start, stop):
        n = m = 0
        for i in range(cost.shape[1]):
            match[b, i] = -1
            index[w, _ROW, n] = i
            n += 1 if rows.shape[0] == 0 or rows[b, i] else 0
        for j in range(cost.shape[2]):
            index[w, _COLUMN, m] = j
            m += 1 if columns.shape[0] == 0 or columns[b, j] else 0

        # Copy the problem, turned so that every row can have a column.
        turned = n > m
        if turned:
            n, m = m, n
        unusual = False
        for i in range(n):
            if turned:
                for j in range(m):
                    real[w, _COST + i, j] = cost[b, index[w, _ROW, j], index[w, _COLUMN, i]]
            elif m < cost.shape[2]:
                for j in range(m):
                    real[w, _COST + i, j] = cost[b, index[w, _ROW, i], index[w, _COLUMN, j]]
            else:
                row = index[w, _ROW, i]
                for j in range(m):
                    real[w, _COST + i, j] = cost[b, row, j]
            for j in range(m):
                unusual |= not abs(real[w, _COST + i, j]) < inf

        # A forbidden pair costs more than any difference between two matchings.
        forbidden = inf
        if unusual:
            largest, valid = 0.0, True
            for i in range(n):
                for j in range(m):
                    value = real[w, _COST + i, j]
                    valid &= value > -inf
                    largest = max(largest, abs(value) if value < inf else 0.0)
            if not valid:
                match[b, 0] = _INVALID
                continue
            forbidden = 4 * n * largest if largest > 0 else 1.0
            for i in range(n):
                for j in range(m):
                    real[w, _COST + i, j] = min(real[w, _COST + i, j], forbidden)

        # Each row takes its cheapest column if that is still free.
        for j in range(m):
            index[w, _ROW_OF, j] = -1
            real[w, _COLUMN_PRICE, j] = 0.0
        for i in range(n):
            least, best = inf, 0
            for j in range(m):
                value = real[w, _COST + i, j]
                best = max(best, j * (value < least))
                least = min(least, value)
            real[w, _ROW_PRICE, i] = least
            free = index[w, _ROW_OF, best] < 0
            index[w, _COLUMN_OF, i] = best if free else -1
            index[w, _ROW_OF, best] = i if free else index[w, _ROW_OF, best]

        # The others each reach a free column by Dijkstra's search on the reduced costs.
        for root in range(n):
            if index[w, _COLUMN_OF, root] >= 0:
                continue
            for j in range(m):
                real[w, _DISTANCE, j] = inf
                real[w, _CLOSED, j] = -inf
                index[w, _CAME_FROM, j] = root
            i, reach, visited, best = root, 0.0, 0, 0
            while i >= 0 and visited < n:
                offset = reach - real[w, _ROW_PRICE, i]
                least, best = inf, 0
                for j in range(m):
                    closed, known = real[w, _CLOSED, j], real[w, _DISTANCE, j]
                    value = max(offset + real[w, _COST + i, j] - real[w, _COLUMN_PRICE, j], closed)
                    index[w, _CAME_FROM, j] += (i - index[w, _CAME_FROM, j]) * (value < known)
                    value = min(value, known)
                    real[w, _DISTANCE, j] = value
                    value = max(value, closed)
                    best = max(best, j * (value < least))
                    least = min(least, value)
                real[w, _CLOSED, best] = inf
                index[w, _VISITED, visited] = best
                i, reach, visited = index[w, _ROW_OF, best], least, visited + 1
            if i >= 0:  # only sums that overflow float64 end here
                match[b, 0] = _INVALID
                break
            real[w, _ROW_PRICE, root] += reach
            for k in range(visited - 1):
                j = index[w, _VISITED, k]
                slack = reach - real[w, _DISTANCE, j]
                real[w, _ROW_PRICE, index[w, _ROW_OF, j]] += slack
                real[w, _COLUMN_PRICE, j] -= slack
            while best >= 0:
                i = index[w, _CAME_FROM, best]
                index[w, _ROW_OF, best] = i
                index[w, _COLUMN_OF, i], best = best, index[w, _COLUMN_OF, i]

        for i in range(n if match[b, 0] != _INVALID else 0):
            j = index[w, _COLUMN_OF, i]
            if real[w, _COST + i, j] < forbidden:
                match[b, index[w, _ROW, j if turned else i]] = index[w, _COLUMN, i if turned else j]


KERNEL = Kernel(_solve)
