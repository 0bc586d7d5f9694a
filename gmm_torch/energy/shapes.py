"""Form pathways for tracks alone: the shape of one path, and the moving formation of a group."""

from dataclasses import dataclass
from math import pi

import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d, pad

from gmm_torch.clips import Clips
from gmm_torch.data.normalise import masked_mean
from gmm_torch.data.resampling import interpolate
from gmm_torch.energy.pathways import compress, evenly
from gmm_torch.kernels import dtw
from gmm_torch.kernels.matching import set_distances

_LOCK_STEP = 0.1  # DTW lengthens a straight leg for free; this share of the plain distance charges for it
_BEND = 2.0  # weight of curvature, without which DTW cannot tell a round turn from a sharp one
_POWER = 0.6
_STEPS = 10
_PLACE = 0.22  # weight of a track's place in the formation against its step


@dataclass(frozen=True)
class Path:
    """Direction and curvature at 25 even steps along a track's length, compared by DTW.

    Speed and stops play no part. The flags say whether heading, size and mirroring (y to -y) matter.
    """

    heading: bool = False
    size: bool = False
    mirroring: bool = True
    resolution = 0.03**2  # directions within 0.03 radians count as alike, and motion decides between them

    def describe(self, clips: Clips) -> Tensor:
        """(N, 1, 25, 4) unit tangents, curvature and, if size matters, the logarithm of the length."""
        instants = torch.arange(clips.mask.shape[-1], device=clips.device).expand(len(clips), -1)
        points = interpolate(clips.positions, clips.mask, instants, bridge=True)[0][:, 0]
        points = points - points[:, :1]
        # Jitter at a standstill adds length. Each pass cuts across more of it.
        points = _by_length(points, 101)
        for count in (76, 51, 26):
            inner = avg_pool1d(points.mT, 3, 1).mT
            points = _by_length(torch.cat([points[:, :1], inner, points[:, -1:]], 1), count)
        steps = points.diff(dim=1)
        tangents = compress(steps, 0)
        angles = _angle(tangents)
        angles = angles[:, :1] + pad(((angles.diff() + pi).remainder(2 * pi) - pi).cumsum(1), (1, 0))
        held = pad(angles, (2, 2), "replicate")
        bends = (held[:, 4:] - held[:, :-4]) / 4
        if not self.heading:
            # Face the middle of the turning, which does not change when a straight leg is cut short.
            weights = bends.abs() + 0.01
            tangents = _turn(
                tangents, -(angles * weights).sum(1, keepdim=True) / weights.sum(1, keepdim=True)
            )
        length = steps.norm(dim=-1).sum(1).clamp(min=torch.finfo(clips.dtype).tiny)
        size = (length.log() * self.size)[:, None, None].expand(-1, 25, 1)
        return torch.cat([tangents, _BEND * bends[..., None], size], -1)[:, None]

    def distances(self, a: Tensor, b: Tensor) -> Tensor:
        def one_way(a: Tensor) -> Tensor:
            plain = torch.cdist(a.flatten(1), b.flatten(1), compute_mode="donot_use_mm_for_euclid_dist")
            kept = slice(4 if self.size else 3)
            return (dtw(a[:, 0, :, kept], b[:, 0, :, kept]).square() + _LOCK_STEP * plain.square()) / a.shape[
                2
            ]

        return one_way(a) if self.mirroring else one_way(a).minimum(one_way(a * a.new_tensor([1, -1, -1, 1])))


@dataclass(frozen=True)
class Formation:
    """Each track's place about the group's moving centre and its step, at 10 instants, paired by assignment.

    Position and ids play no part. The flags say whether heading, size and mirroring (y to -y) matter.
    """

    heading: bool = True
    size: bool = True
    mirroring: bool = True

    def describe(self, clips: Clips) -> Tensor:
        """(N, P, 10, 5) place, step, and one where the track is there."""
        points, alive = interpolate(clips.positions, clips.mask, evenly(clips, _STEPS + 1), bridge=True)
        seen, steps = alive[..., 1:] | alive[..., :-1], points.diff(dim=2)
        # The centre moves with the mean step, so it does not jump when a track starts or ends.
        drift = masked_mean(steps, seen, 1)[:, None]
        places = points[:, :, 1:] - drift.cumsum(2)
        places = places - masked_mean(places, seen, (1, 2))[:, None, None]
        vectors = torch.stack([places, steps], -2) * seen[..., None, None]
        if not self.size:
            unit = masked_mean(vectors.flatten(-2).square(), seen, (1, 2)).sum(-1)
            vectors = vectors / unit.where(unit > 0, 1).sqrt().view(-1, 1, 1, 1, 1)
        if not self.heading:
            # Face the way the group travels; the formation's skew settles it for one that stays put.
            skew = masked_mean(
                compress(compress(places, 3).mul(seen[..., None]).sum(1), 1 / 3), seen.any(1), 1
            )
            vectors = _turn(vectors, -_angle(drift.sum((1, 2)) + 0.05 * skew).view(-1, 1, 1, 1))
        places, steps = compress(vectors, _POWER).unbind(-2)
        return torch.cat([_PLACE * places, steps, seen[..., None].to(clips.dtype)], -1)

    def distances(self, a: Tensor, b: Tensor) -> Tensor:
        """The squared mean distance between paired tracks, raised by the share of tracks left over."""
        masks = [each[..., 4] > 0 for each in (a, b)]
        counts = [mask.to(a.dtype).sum(1).mean(1) for mask in masks]
        spare = (counts[0][:, None] - counts[1]).abs() / counts[0][:, None].maximum(counts[1]).clamp(min=1)
        squares = [
            masked_mean(each[..., :4].square(), m, (1, 2)).sum(-1)
            for each, m in zip((a, b), masks, strict=True)
        ]
        unrelated = squares[0][:, None] + squares[1]
        a_mask, b_mask = (m[..., :1] if (m == m[..., :1]).all() else m for m in masks)

        def one_way(values: Tensor) -> Tensor:
            paired = set_distances(values, b[..., :4], a_mask, b_mask, root=True).distances
            return paired.where(paired.isfinite(), 0).square() * (1 - spare) + unrelated * spare.square()

        found = one_way(a[..., :4])
        return found if self.mirroring else found.minimum(one_way(a[..., :4] * a.new_tensor([1, -1, 1, -1])))


def _by_length(points: Tensor, count: int) -> Tensor:
    """(N, count, 2) points evenly spaced along (N, T, 2) polylines."""
    points = torch.cat([points, points[:, -1:]], 1)
    lengths = pad(points.diff(dim=1).norm(dim=-1).cumsum(1), (1, 0))
    wanted = lengths[:, -1:] * torch.linspace(0, 1, count, dtype=points.dtype, device=points.device)
    low = (torch.searchsorted(lengths, wanted, right=True) - 1).clamp(0, lengths.shape[1] - 2)
    start, span = lengths.gather(1, low), lengths.diff().gather(1, low)
    ends = [points.gather(1, at[..., None].expand(-1, -1, 2)) for at in (low, low + 1)]
    return torch.lerp(ends[0], ends[1], ((wanted - start) / span.where(span > 0, 1))[..., None])


def _angle(vectors: Tensor) -> Tensor:
    return torch.atan2(vectors[..., 1], vectors[..., 0].where(vectors.any(-1), 1))


def _turn(vectors: Tensor, angle: Tensor) -> Tensor:
    x, y = vectors.unbind(-1)
    return torch.stack([x * angle.cos() - y * angle.sin(), x * angle.sin() + y * angle.cos()], -1)
