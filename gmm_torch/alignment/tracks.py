"""Align pairs of clips of tracks: put them in order, search in rounds, and answer in the user's terms."""

from dataclasses import fields, replace
from typing import Any

import torch
from torch import Tensor

from gmm_torch.alignment.result import Alignment, seen_partners
from gmm_torch.alignment.search import Found, finish_instants, search_round
from gmm_torch.alignment.settings import Aligner
from gmm_torch.alignment.verdict import SURE
from gmm_torch.clips import Clips
from gmm_torch.data.normalise import centre, radius, similarity
from gmm_torch.errors import InputError

_STRAY = 8.0  # points this many times further out than nine tenths of their clip are glitches
_ALIKE = 0.2  # below this confidence, clips with ids are taken to show different motions
# The most pairs, and the most comparisons of points, that are searched at once.
_CPU_BATCH, _GPU_BATCH = (32, 1 << 21), (1024, 1 << 26)


def align(
    source: Clips, target: Clips, method: Aligner | None = None, *, seed: int = 0, **settings: Any
) -> Alignment:
    """Find the transform, the time warp and the track matches that lay each source on its target.

    Args:
        source, target: N clips each, or one to pair with all of the other's.
        method: the settings, which ``settings`` amend; see :class:`Aligner`.
        seed: one seed gives one result. The global random state is not used.
    """
    method = (method or Aligner()).amended(**settings)
    source, target = _paired(source, target)
    with torch.no_grad():
        ours, theirs = (shared_ids if method.correspondence == "ids" else _longest_first)(source, target)
        (first, enter), (second, leave) = _normalised(_take(source, ours), _take(target, theirs), method)
        found = _search(first, second, method, seed)

        matrix = found.matrix.double()
        if method.space == "fundamental":
            matrix = leave.mT @ matrix @ enter
            matrix = matrix / torch.linalg.matrix_norm(matrix, keepdim=True)
        else:
            depth = matrix[:, 2:, 2:]
            matrix = leave.inverse() @ (matrix / depth.where(depth.abs() > 1e-6, 1)) @ enter
        named = ours.gather(1, found.partners.clamp(min=0).flatten(1)).view_as(found.partners)
        partners = named.new_full((len(target), 1 + target.mask.shape[1], named.shape[2]), -1)
        partners.scatter_(1, (theirs + 1)[..., None].expand_as(named), named.where(found.partners >= 0, -1))
        partners = seen_partners(partners[:, 1:], source, target, found.warp)
    return Alignment(
        source, target, method.space, matrix, found.warp, partners, found.confidence, found.curve
    )


def _paired(source: Clips, target: Clips) -> tuple[Clips, Clips]:
    """Two batches of one length, in which every clip has a point."""
    for side, clips in (("source", source), ("target", target)):
        if not isinstance(clips, Clips):
            raise InputError(
                f"The {side} must be Clips, not {type(clips).__name__}. See gm.read or gm.Clips."
            )
        if not len(clips):
            raise InputError(f"There is no {side} clip to align.")
        usable = (clips.mask & clips.positions.isfinite().all(-1)).flatten(1).any(1).tolist()
        if not all(usable):
            raise InputError(f"The {side} {clips.names[usable.index(False)]!r} has no points. Leave it out.")
        if not clips.positions.isfinite().all():
            raise InputError(f"The {side} holds NaN or infinity. Give Clips no mask, and it will mask those.")
    count = max(len(source), len(target))
    if {len(source), len(target)} - {1, count}:
        raise InputError(
            f"There are {len(source)} sources and {len(target)} targets. Give equally many, or just one."
        )
    floats = (each if each.dtype.is_floating_point else each.to(torch.float64) for each in (source, target))
    first, second = (each if len(each) == count else each[[0] * count] for each in floats)
    return first, second


def _longest_first(source: Clips, target: Clips) -> tuple[Tensor, Tensor]:
    """(N, P) and (N, Q) the order in which the search takes the tracks."""
    first, second = (each.mask.sum(-1).argsort(descending=True, stable=True) for each in (source, target))
    return first, second


def shared_ids(source: Clips, target: Clips) -> tuple[Tensor, Tensor]:
    """(N, S) twice: the places in each clip of the tracks that both have, followed by -1."""
    rows = []
    present = source.present.tolist(), target.present.tolist()
    for n, (ours, theirs) in enumerate(zip(source.track_ids, target.track_ids, strict=True)):
        place = {name: q for q, name in enumerate(theirs) if present[1][n][q]}
        rows.append([(p, place[name]) for p, name in enumerate(ours) if name in place and present[0][n][p]])
        if not rows[-1]:
            raise InputError(
                f"{source.names[n]!r} and {target.names[n]!r} share no track id. Use correspondence=unknown."
            )
    most = max(map(len, rows))
    places = torch.tensor([row + [(-1, -1)] * (most - len(row)) for row in rows], device=source.device)
    return places[..., 0], places[..., 1]


def _take(clips: Clips, places: Tensor) -> Clips:
    """The tracks at (N, S) places, in float64; place -1 is an empty track."""
    index = torch.arange(len(clips), device=clips.device)[:, None], places.clamp(min=0)
    return Clips(clips.positions[index].double(), clips.mask[index] & (places >= 0)[..., None])


def _normalised(source: Clips, target: Clips, method: Aligner) -> list[tuple[Clips, Tensor]]:
    """Each clip in float32 with centre 0 and radius 1, and the map that took it there.

    For a rigid motion, the target takes the source's unit.
    """
    answers, unit = [], None
    for clips in (source, target):
        points = clips.positions.where(clips.mask[..., None], torch.nan).flatten(1, 2)
        away = (points - points.nanmedian(1, keepdim=True).values).norm(dim=-1)
        usual = away.nanquantile(0.9, 1, keepdim=True, interpolation="lower")
        clips = clips.replace(mask=clips.mask & ((away <= _STRAY * usual) | (usual == 0)).view_as(clips.mask))
        clips = clips.replace(positions=clips.positions.where(clips.mask[..., None], 0))
        origin, unit = centre(clips), unit if unit is not None and method.space == "rigid" else radius(clips)
        positions = (clips.positions - origin[:, None, None]) / unit[:, None, None, None]
        scaled = clips.replace(positions=(positions * clips.mask[..., None]).float())
        answers.append((scaled, similarity(origin, unit)))
    return answers


def _search(source: Clips, target: Clips, method: Aligner, seed: int) -> Found:
    """Search in batches of pairs of like size, and again with new seeds for the pairs that are in doubt."""
    count, _, instants = target.mask.shape
    like, known = target.positions, method.correspondence == "ids"
    best = Found(
        torch.eye(3, dtype=like.dtype, device=like.device).repeat(count, 1, 1),
        like.new_zeros(count, instants),
        torch.full_like(target.mask, -1, dtype=torch.long),
        like.new_zeros(count),
        like.new_full((count,), -torch.inf),
        like.new_zeros(count, 1 + method.iterations),
    )
    sizes = source.present.sum(1) * (1 if known else target.present.sum(1))
    sizes = sizes * finish_instants(source, target, method)
    pairs, comparisons = _GPU_BATCH if like.is_cuda else _CPU_BATCH

    def improve(pending: Tensor, method: Aligner, number: int) -> None:
        start, left = 0, sizes[pending].tolist()
        while start < len(left):
            rows = pending[start : start + max(1, min(pairs, comparisons // left[start]))]
            first, second = (each[rows] if known else each[rows].trim() for each in (source, target))
            found, start = search_round(first, second, method, number, seed), start + len(rows)
            finite = found.warp.isfinite().all(1) & found.matrix.isfinite().all(2).all(1)
            better = finite & (found.merit > best.merit[rows])
            for each in fields(Found):
                kept, new = getattr(best, each.name), getattr(found, each.name)[better]
                kept[(rows[better], *map(slice, new.shape[1:]))] = new

    pending = sizes.argsort(descending=True, stable=True)
    for number in range(method.rounds):
        improve(pending, method, number)
        pending = pending[best.confidence[pending] < SURE]
    if known and method.robust:
        # Clips that are only alike, such as two plays, have no exact part for a robust cost to find.
        pending = pending[best.confidence[pending] < _ALIKE]
        best.merit[pending] = -torch.inf
        improve(pending, method.amended(robust=False), 0)
    last = (target.lengths[:, None] - 1).minimum(torch.arange(instants, device=like.device))
    return replace(best, warp=best.warp.gather(1, last))
