"""How well planted transforms and warps are recovered."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from gmm_torch.alignment.result import Alignment, seen_partners
from gmm_torch.alignment.settings import Aligner
from gmm_torch.alignment.tracks import align, shared_ids
from gmm_torch.clips import Clips
from gmm_torch.data import augment
from gmm_torch.data.normalise import normalise
from gmm_torch.data.resampling import sample_at
from gmm_torch.geometry import MatrixGroup, expm, transform_points
from gmm_torch.geometry.fitting import zoom

_NOISE = 1.0  # pixels, in pictures where a clip's radius is about 250
_WITHIN, _TALLEST = 10.0, 60.0  # pixels


def refilm(clips: Clips, method: Aligner) -> tuple[Clips, Clips]:
    """Two exact pictures of each clip, which differ by a random transform and warp of the method's kinds.

    The second shows the middle four fifths of the time. For a fundamental matrix, each track is lifted to a
    height of its own. Draws come from torch's global generator.
    """
    clips = Clips(clips.positions, clips.mask, names=clips.names, track_ids=clips.track_ids)
    if method.space in ("homography", "fundamental"):
        heights = torch.rand_like(clips.positions[:, :, 0, 0]) * _TALLEST * (method.space == "fundamental")
        views = torch.stack([augment.random_views(clips) for _ in range(2)])
        views = views[:, :, None].repeat(1, 1, heights.shape[1], 1, 1)
        views[..., 1, 2] -= heights
        first, second = (clips.replace(positions=transform_points(each, clips.positions)) for each in views)
    else:
        group, like = MatrixGroup(method.space), clips.positions
        first = augment.project(normalise(clips)[0], zoom(like.new_full((1,), 250), like.new_zeros(1, 2)))
        reach = like.new_tensor([100, 100, 4.4, 0.5, 0.4, 0.4][: group.dim])
        second = augment.project(
            first, expm(group.hat(reach * like.new_empty(len(clips), group.dim).uniform_(-1, 1)))
        )
    warp = augment.random_warps(clips, 0.3 * (method.time == "warp"))
    second = sample_at(second, 0.8 * warp + 0.1 * (clips.lengths[:, None] - 1))
    within = torch.arange(warp.shape[1], device=warp.device) < clips.lengths[:, None, None]
    return first, second.replace(mask=second.mask & within)


def transfer_errors(found: Alignment, source: Clips, target: Clips) -> Tensor:
    """(N,) the mean error of an alignment on exact tracks with shared ids, which begin at the same frames.

    It is infinite if the alignment leaves less than half of the target within the source's time.
    """
    instants = torch.arange(target.mask.shape[2], device=target.device)
    warp = found.warp[:, instants.clamp(max=found.warp.shape[1] - 1)]
    ours, theirs = shared_ids(source, target)
    partners = ours.new_full((len(ours), 1 + target.mask.shape[1]), -1).scatter(1, theirs + 1, ours)[:, 1:]
    partners = seen_partners(partners[..., None].expand_as(target.mask), source, target, warp)
    errors = replace(found, source=source, target=target, warp=warp, partners=partners).residual
    return errors.where(2 * (partners >= 0).sum((1, 2)) >= target.mask.sum((1, 2)), torch.inf)


def recover(clips: Clips, method: Aligner, seed: int = 0) -> tuple[Alignment, dict[str, Any]]:
    """Film each clip twice (see :func:`refilm`), spoil both pictures, align them, and measure the errors.

    Both pictures get a pixel of noise. Without ids each also loses up to a fifth of its tracks, and a third
    of the second's are broken.

    Returns:
        The alignments and their metrics: ``aligned``, the share within 10 pixels of the truth;
        ``median_error`` in pixels; and ``verdict_accuracy``, the share whose verdict is right.
    """
    with torch.random.fork_rng(devices=[clips.device] * (clips.device.type == "cuda")):
        torch.manual_seed(seed)
        exact = refilm(clips, method)
        source, target = (augment.jitter(each, _NOISE) for each in exact)
        if method.correspondence == "unknown":
            source, target = (
                augment.drop_tracks(each, clips.mask.shape[1] // 5) for each in (source, target)
            )
            target = augment.break_tracks(target, 1 / 3)
    target = target.replace(names=tuple(f"{name} refilmed" for name in target.names))
    found = align(source, target, method, seed=seed)
    errors = transfer_errors(found, *exact)
    return found, {
        "aligned": float((errors < _WITHIN).float().mean()),
        "median_error": float(errors.median()),
        "verdict_accuracy": float(((errors < _WITHIN) == found.reliable).float().mean()),
        "pairs": len(clips),
    }
