"""Dynamic time warping: distances between all pairs of series, and the paths that attain them."""

from math import inf
from typing import Any, Literal, overload

import torch
from torch import Tensor

from gmm_torch.errors import InputError
from gmm_torch.kernels.launch import Kernel, require, working_copy

_LANES = 128  # series that one CPU job compares with another at once, so that its inner loop vectorises
_STRIP = 2560  # columns x lanes that are swept together, so that they stay in the first cache
_FEW = 6  # fewer series than this are quicker one at a time
_CELLS = 1 << 24  # cost entries held at once while paths are found


@overload
def dtw(
    a: Tensor,
    b: Tensor | None = None,
    lengths_a: Tensor | None = None,
    lengths_b: Tensor | None = None,
    band: int | None = None,
    path: Literal[False] = False,
) -> Tensor: ...
@overload
def dtw(
    a: Tensor,
    b: Tensor | None = None,
    lengths_a: Tensor | None = None,
    lengths_b: Tensor | None = None,
    band: int | None = None,
    *,
    path: Literal[True],
) -> tuple[Tensor, Tensor]: ...
def dtw(
    a: Tensor,
    b: Tensor | None = None,
    lengths_a: Tensor | None = None,
    lengths_b: Tensor | None = None,
    band: int | None = None,
    path: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    """For all pairs, the root of the least sum of squared distances along a warping path. Exact.

    If a series requires gradients, the sum is taken again in torch along the best path, which is slower.

    Args:
        a: (N, T, D) series.
        b: (M, U, D). Without it, ``a`` is compared with itself in half the time.
        lengths_a, lengths_b: (N,) and (M,) true lengths, at least 1. What follows them is ignored.
        band: how far a path may stray from the diagonal, in steps, beyond the difference in length.
        path: also return the paths, (N, M, T + U - 1, 2) as :func:`warping_path` gives them.

    Returns:
        (N, M) distances.
    """
    a, lengths_a = _series(a, lengths_a, "a")
    same = b is None
    b, lengths_b = (a, lengths_a) if b is None else _series(b, lengths_b, "b")
    if a.shape[2] != b.shape[2]:
        raise InputError(f"a has {a.shape[2]} values an instant and b has {b.shape[2]}; they must agree.")
    dtype = torch.promote_types(a.dtype, b.dtype)
    a, b, band = a.to(dtype), b.to(dtype), _band(band, a.shape[1] + b.shape[1])
    if path or a.requires_grad or b.requires_grad:
        distances, paths = _along_paths(a, b, lengths_a, lengths_b, band)
        return (distances, paths) if path else distances
    if len(b) < min(len(a), 2 * _LANES):  # the longer list fills the lanes better
        return _distances(b, a, lengths_b, lengths_a, band, same).T.to(dtype)
    return _distances(a, b, lengths_a, lengths_b, band, same).to(dtype)


def warping_path(
    cost: Tensor, lengths_a: Tensor | None = None, lengths_b: Tensor | None = None, band: int | None = None
) -> Tensor:
    """The cheapest monotone path from the first to the last corner of each of (..., T, U) tables of any cost.

    ``lengths_a`` and ``lengths_b`` broadcast to (...), and ``band`` is as in :func:`dtw`.

    Returns:
        (..., T + U - 1, 2) row and column of each step in order, followed by -1.
    """
    if cost.ndim < 2 or 0 in cost.shape[-2:]:
        raise InputError(f"cost must have shape (..., T, U) with T, U > 0, not {tuple(cost.shape)}.")
    batch, (rows, columns) = cost.shape[:-2], cost.shape[-2:]
    tables = working_copy(cost).view(-1, rows, columns)
    require(~tables.isnan().any(), "cost holds NaN. Use +inf to forbid a step.")
    ends = _lengths(lengths_a, "a", batch, rows, cost), _lengths(lengths_b, "b", batch, columns, cost)
    path = cost.new_full((len(tables), rows + columns - 1, 2), -1, dtype=torch.long)
    arguments = (tables, *ends, _band(band, rows + columns), path)
    PATH_KERNEL(len(tables), 4 * rows * columns, arguments, [((rows + 1, columns + 1), torch.float64)])
    return path.view(*batch, rows + columns - 1, 2)


def _series(x: Tensor, lengths: Tensor | None, name: str) -> tuple[Tensor, Tensor]:
    x = torch.as_tensor(x, device=getattr(x, "device", None))
    if x.ndim != 3 or 0 in x.shape[1:]:
        raise InputError(f"{name} must have shape (series, time, values), not {tuple(x.shape)}.")
    x, ends = x if x.is_floating_point() else x.double(), _lengths(lengths, name, x.shape[:1], x.shape[1], x)
    if lengths is not None:
        x = x.where((torch.arange(x.shape[1], device=x.device) < ends[:, None])[..., None], 0)
    require(x.isfinite().all(), f"{name} holds NaN or infinity. Fill the gaps, or give lengths_{name}.")
    return x, ends


def _lengths(lengths: Tensor | None, name: str, batch: torch.Size, most: int, like: Tensor) -> Tensor:
    if lengths is None:
        return like.new_full((batch.numel(),), most, dtype=torch.long)
    lengths = torch.as_tensor(lengths, device=like.device).long()
    try:
        lengths = lengths.expand(batch).contiguous().view(-1)
    except RuntimeError as error:
        raise InputError(f"lengths_{name} has shape {tuple(lengths.shape)}, not {tuple(batch)}.") from error
    require(((lengths >= 1) & (lengths <= most)).all(), f"lengths_{name} must lie between 1 and {most}.")
    return lengths


def _band(band: int | None, widest: int) -> int:
    if band is not None and band < 0:
        raise InputError(f"band must be 0 or more, not {band}.")
    return widest if band is None else int(min(band, widest))


def _distances(a: Tensor, b: Tensor, lengths_a: Tensor, lengths_b: Tensor, band: int, same: bool) -> Tensor:
    lanes = 1 if a.is_cuda or len(b) < _FEW else _LANES
    a, blocks = working_copy(a), -(-len(b) // lanes)
    # Series of like length share a block. The last block is filled by repeating the longest.
    order = lengths_b.argsort(stable=True)
    filled = order[torch.arange(blocks * lanes, device=a.device).clamp_max(len(b) - 1)].view(blocks, lanes)
    packed = working_copy(b[filled].permute(0, 3, 2, 1)).flatten(2)
    if a.is_cuda:  # neighbouring threads read neighbouring series
        packed = packed.movedim(0, -1).contiguous().movedim(-1, 0)
    last_needed = order.argsort() // lanes if same else torch.full_like(lengths_a, blocks)
    squares = a.new_zeros(len(a), len(b))
    arguments = (a, packed, lengths_a, lengths_b[filled], filled, last_needed, band, (0,) * lanes, squares)
    scratch = [(((a.shape[1] + b.shape[1] + 1) * lanes,), a.dtype), (packed.shape[2:], a.dtype)]
    DISTANCE_KERNEL(len(a) * blocks, a.shape[1] * packed.shape[2] // 8, arguments, scratch)
    return (squares.maximum(squares.T) if same else squares).sqrt_()


def _along_paths(
    a: Tensor, b: Tensor, lengths_a: Tensor, lengths_b: Tensor, band: int
) -> tuple[Tensor, Tensor]:
    pairs = torch.arange(len(a) * len(b), device=a.device)
    squares, paths = [], []
    for chunk in pairs.split(max(1, _CELLS // (a.shape[1] * b.shape[1]))):
        n, m = chunk // len(b), chunk % len(b)
        cost = torch.cdist(
            working_copy(a[n]), working_copy(b[m]), compute_mode="donot_use_mm_for_euclid_dist"
        )
        paths.append(warping_path(cost.square_(), lengths_a[n], lengths_b[m], band))
        i, j = paths[-1].unbind(-1)
        squares.append(((a[n[:, None], i] - b[m[:, None], j]) * (i >= 0)[..., None]).flatten(1).norm(dim=1))
    return torch.cat(squares).view(len(a), len(b)), torch.cat(paths).view(len(a), len(b), *paths[0].shape[1:])


def _sweep(
    w: int,
    start: int,
    stop: int,
    a: Any,
    b: Any,
    lengths_a: Any,
    lengths_b: Any,
    members: Any,
    last_needed: Any,
    band: int,
    width: tuple[int, ...],
    squares: Any,
    diagonals: Any,
    partials: Any,
) -> None:
    """One job fills the tables of one series of ``a`` against a block of ``b``, a strip of columns at a time.

    ``b`` is (block, D, U x lanes), with the lanes side by side in each column. The count of lanes is the
    length of a tuple, which makes it a constant that the compiler can vectorise for. Cell (i, j) is kept in
    the slot of its diagonal, ``length + j - i``, where it replaces (i - 1, j - 1): the cell to its left is in
    the slot before, and the cell above in the slot after.
    """
    lanes, strip, slots, partial = len(width), _STRIP // len(width), diagonals[w], partials[w]
    for job in range(start, stop):
        n, block = job // b.shape[0], job % b.shape[0]
        if block > last_needed[n]:
            continue
        length, shortest, longest = lengths_a[n], lengths_b[block, 0], lengths_b[block, lanes - 1]
        for k in range((length + longest + 1) * lanes):
            slots[k] = inf
        for k in range(lanes):
            slots[length * lanes + k] = 0.0
        behind, ahead = band + max(0, length - shortest), band + max(0, longest - length)
        for left in range(0, longest, strip):
            right = min(longest, left + strip)
            for i in range(max(0, left - ahead), min(length, right + behind)):
                first = max(left, i - behind)
                cells = (min(right, i + ahead + 1) - first) * lanes
                row = slots[(length + first - i - 1) * lanes :]
                for d in range(a.shape[2]):
                    x, y = a[n, i, d], b[block, d, first * lanes :]
                    if d == a.shape[2] - 1 == 0:
                        for k in range(cells):
                            cost = (x - y[k]) * (x - y[k])
                            row[k + lanes] = cost + min(min(row[k + lanes], row[k + 2 * lanes]), row[k])
                    elif d == a.shape[2] - 1:
                        for k in range(cells):
                            cost = partial[k] + (x - y[k]) * (x - y[k])
                            row[k + lanes] = cost + min(min(row[k + lanes], row[k + 2 * lanes]), row[k])
                    elif d == 0:
                        for k in range(cells):
                            partial[k] = (x - y[k]) * (x - y[k])
                    else:
                        for k in range(cells):
                            partial[k] += (x - y[k]) * (x - y[k])
                # Where a lane's own band is narrower than the block's, a wall on each side keeps its path in.
                for k in range(lanes if shortest < longest and band < max(length, longest) else 0):
                    own = lengths_b[block, k]
                    slots[max(0, min(length, own) - band - 1) * lanes + k] = inf
                    slots[min(length + longest, max(length, own) + band + 1) * lanes + k] = inf
        for k in range(lanes):
            squares[n, members[block, k]] = slots[lengths_b[block, k] * lanes + k]


def _trace(
    w: int, start: int, stop: int, cost: Any, lengths_a: Any, lengths_b: Any, band: int, path: Any, total: Any
) -> None:
    for p in range(start, stop):
        rows, columns = lengths_a[p], lengths_b[p]
        for i in range(rows + 1):
            for j in range(columns + 1):
                total[w, i, j] = inf
        total[w, 0, 0] = 0.0
        for i in range(rows):
            first = max(0, i - band - max(0, rows - columns))
            left = inf
            for j in range(first, min(columns, i + band + max(0, columns - rows) + 1)):
                left = cost[p, i, j] + min(min(total[w, i, j], total[w, i, j + 1]), left)
                total[w, i + 1, j + 1] = left
        i, j, count = rows - 1, columns - 1, 0
        while i >= 0:
            path[p, count, 0], path[p, count, 1] = i, j
            count += 1
            diagonal, up, left = total[w, i, j], total[w, i, j + 1], total[w, i + 1, j]
            if j == 0 or (i > 0 and up < diagonal and up <= left):
                i -= 1
            elif i == 0 or left < diagonal:
                j -= 1
            else:
                i, j = i - 1, j - 1
        for k in range(count // 2):
            for axis in range(2):
                other = count - 1 - k
                path[p, k, axis], path[p, other, axis] = path[p, other, axis], path[p, k, axis]


# No NaN reaches these kernels, which lets `min` be one instruction.
DISTANCE_KERNEL = Kernel(_sweep, fastmath={"nnan", "nsz", "contract"})
PATH_KERNEL = Kernel(_trace)
