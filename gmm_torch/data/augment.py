"""Altered copies of clips, as batched tensor operations that draw from torch's global generator."""

import math

import torch
from torch import Tensor

from gmm_torch.clips import Clips
from gmm_torch.data.normalise import centre, radius, similarity
from gmm_torch.data.resampling import sample_at
from gmm_torch.geometry import transform_points


def _uniform(clips: Clips, *shape: int, low: float = 0, high: float = 1) -> Tensor:
    return clips.positions.new_empty(len(clips), *shape).uniform_(low, high)


def mirror(clips: Clips, share: float = 1) -> Clips:
    """Send y to -y in a random share of the clips, exchanging their label and its mirrored form.

    A labelled clip that names no mirrored label stays as it is.
    """
    pairs = list(zip(clips.labels, clips.mirrored, strict=True))
    drawn = (torch.rand(len(clips), device="cpu") < share).tolist()
    flips = [
        draw and (label is None or other is not None)
        for draw, (label, other) in zip(drawn, pairs, strict=True)
    ]
    labels, mirrored = zip(
        *(pair[::-1] if flipped else pair for pair, flipped in zip(pairs, flips, strict=True)), strict=True
    )
    signs = clips.positions.new_tensor([(1, -1 if flipped else 1, 1) for flipped in flips])
    return clips.replace(
        positions=clips.positions * signs[:, None, None, :2],
        views=None if clips.views is None else clips.views * signs[:, None],
        labels=labels,
        mirrored=mirrored,
    )


def flip(clips: Clips) -> Clips:
    """Send y to -y in the positions of every clip, whatever its label."""
    return clips.replace(positions=torch.stack([clips.positions[..., 0], -clips.positions[..., 1]], -1))


def with_mirror_images(clips: Clips) -> Clips:
    """The clips, followed by the mirror images of those that name a mirrored label."""
    permitted = [n for n, label in enumerate(clips.mirrored) if label is not None]
    return Clips.cat([clips, mirror(clips[permitted])]) if permitted else clips


def perturb(clips: Clips, bend: float, shift: float, knots: int = 6) -> Clips:
    """The smooth perturbation of Li's section 6.4.1, in the clips' units.

    Each track gets Gaussian noise of deviation ``bend`` at evenly spaced knots, joined by the polynomial
    through them, and moves as a whole by noise of deviation ``shift``.
    """
    count, tracks, instants, _ = clips.positions.shape
    like = clips.positions
    progress = (
        torch.arange(instants, device=like.device).to(like) / (clips.lengths[:, None] - 1).clamp(min=1)
    ).clamp(max=1)
    nodes = torch.linspace(-1, 1, knots, dtype=like.dtype, device=like.device)
    basis = (
        torch.linalg.vander(2 * progress - 1, N=knots)
        @ torch.linalg.inv_ex(torch.linalg.vander(nodes)).inverse
    )
    noise = like.new_empty(count, tracks, knots + 1, 2).normal_()
    smooth = torch.einsum("ntk,npkd->nptd", basis, noise[:, :, 1:])
    return clips.replace(positions=like + bend * smooth + shift * noise[:, :, :1])


def jitter(clips: Clips, deviation: float | Tensor) -> Clips:
    """Add independent Gaussian noise, of one deviation or an (N,) tensor of them, to every position."""
    scale = torch.as_tensor(deviation, dtype=clips.dtype, device=clips.device).reshape(-1, 1, 1, 1)
    return clips.replace(positions=clips.positions + scale * torch.randn_like(clips.positions))


def project(clips: Clips, views: Tensor) -> Clips:
    """The clips as seen through (N, 3, 3) homographies."""
    positions = transform_points(views, clips.positions.flatten(1, 2)).view_as(clips.positions)
    return clips.replace(positions=positions.where(clips.mask[..., None], 0), views=None)


def random_views(clips: Clips, turn: float = math.pi) -> Tensor:
    """(N, 3, 3) pinhole cameras that look down on each clip and put it in a picture of about 1920 x 1080.

    A camera stands 6 to 10 radii away, 20 to 45 degrees up, and at most ``turn`` radians around from the
    side of negative y. As in any picture, y points down.
    """
    around, up = _uniform(clips, low=-turn, high=turn), _uniform(clips, low=20, high=45).deg2rad()
    distance, zoom = _uniform(clips, low=6, high=10), _uniform(clips, low=200, high=300)
    aim = centre(clips) + radius(clips)[:, None] * _uniform(clips, 2, low=-0.3, high=0.3)
    zero = torch.zeros_like(up)
    right = torch.stack([around.cos(), around.sin(), zero], -1)
    ahead = torch.stack([-around.sin(), around.cos(), zero], -1)
    depth = ahead * (up.cos() / distance)[:, None] + ahead.new_tensor([0, 0, 1])
    rows = [zoom[:, None] * right + 960 * depth, -(zoom * up.sin())[:, None] * ahead + 540 * depth, depth]
    return torch.stack(rows, 1) @ similarity(aim, radius(clips))


def random_warps(clips: Clips, strength: float = 0.3, knots: int = 5) -> Tensor:
    """(N, T) increasing fractional instants from each clip's first to its last.

    The logarithm of the rate is piecewise linear, with deviation ``strength`` at the knots.
    """
    instants, lengths = clips.mask.shape[-1], clips.lengths[:, None]
    rates = strength * clips.positions.new_empty(len(clips), 1, knots).normal_()
    rates = torch.nn.functional.interpolate(rates, instants, mode="linear", align_corners=True)[:, 0].exp()
    elapsed = rates.cumsum(-1) - rates[:, :1]
    return elapsed / elapsed.gather(1, (lengths - 1).clamp(min=0)).clamp(min=1e-6) * (lengths - 1)


def warp_time(clips: Clips, strength: float = 0.3) -> Clips:
    """Replay each clip at a smoothly varying rate; see :func:`random_warps`."""
    return sample_at(clips, random_warps(clips, strength))


def drop_tracks(clips: Clips, most: int, least: int = 0) -> Clips:
    """Hide between ``least`` and ``most`` random tracks of each clip, but never its last."""
    present = clips.present
    rank = _uniform(clips, present.shape[1]).masked_fill(~present, 2).argsort(1).argsort(1)
    count = torch.randint(least, most + 1, (len(clips), 1), device=clips.device)
    return clips.replace(
        mask=clips.mask & (rank >= count.minimum(present.sum(1, keepdim=True) - 1))[..., None]
    )


def break_tracks(clips: Clips, share: float, gap: int = 3, pieces: int | None = None) -> Clips:
    """Cut a random share of the tracks, as a tracker would: ``gap`` instants vanish and a new id takes over.

    The batch grows by ``pieces`` tracks (by default, as many as it has), which bounds the cuts in a clip.
    """
    _, tracks, instants = clips.mask.shape
    draws, source = _uniform(clips, tracks).masked_fill(~clips.present, 1).sort(1)
    draws, source = draws[:, :pieces], source[:, :pieces]
    at = (_uniform(clips, source.shape[1], low=0.15, high=0.75) * clips.lengths[:, None]).long()
    at = at.masked_fill(draws >= share, instants)
    rows = torch.arange(len(clips), device=clips.device)[:, None]
    time = torch.arange(instants, device=clips.device)
    ends = torch.full_like(clips.present, instants, dtype=torch.long).scatter(1, source, at)
    masks = [clips.mask & (time < ends[..., None]), clips.mask[rows, source] & (time >= at[..., None] + gap)]
    grown = {
        name: torch.cat([values, values[rows, source]], 1)
        for name in ("positions", "sizes", "features", "participants", "roles")
        if (values := getattr(clips, name)) is not None
    }
    new = [f"piece-{p}" for p in range(tracks + source.shape[1])]
    ids = tuple((*old, *new[len(old) :]) for old in clips.track_ids)
    return clips.replace(mask=torch.cat(masks, 1), track_ids=ids, **grown)


def swap_tracks(clips: Clips, share: float) -> Clips:
    """In a random share of the clips, a track and its nearest neighbour exchange ids at some instant."""
    count, tracks, instants = clips.mask.shape
    rows = torch.arange(count, device=clips.device)
    at = (_uniform(clips, low=0.15, high=0.85) * clips.lengths).long()
    seen, here = clips.mask[rows, :, at], clips.positions[rows, :, at]
    first = (_uniform(clips, tracks) + seen).argmax(1)
    others = seen & (torch.arange(tracks, device=clips.device) != first[:, None])
    second = (here - here[rows, first][:, None]).norm(dim=-1).masked_fill(~others, math.inf).argmin(1)
    second = second.where(others.any(1) & (_uniform(clips) < share), first)
    order = torch.arange(tracks, device=clips.device).repeat(count, 1)
    order[rows, first], order[rows, second] = second, first
    after = (torch.arange(instants, device=clips.device) >= at[:, None])[:, None]
    swapped = {
        name: values[rows[:, None], order].where(after if values.ndim == 3 else after[..., None], values)
        for name in ("positions", "mask", "sizes", "features")
        if (values := getattr(clips, name)) is not None
    }
    return clips.replace(**swapped)
