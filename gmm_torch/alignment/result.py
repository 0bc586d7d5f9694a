"""The answer for pairs of clips, and what can be done with it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from gmm_torch.alignment.epipolar import sampson
from gmm_torch.clips import Clips
from gmm_torch.data.resampling import interpolate, sample_at
from gmm_torch.errors import InputError
from gmm_torch.geometry import transform_points

MATRIX = [f"h{row}{column}" for row in "123" for column in "123"]


@dataclass(frozen=True, eq=False)
class Alignment:
    """How N source clips of P tracks lie on N targets of Q tracks and T instants.

    Attributes:
        source, target: the clips.
        space: the spatial model.
        matrix: (N, 3, 3) in float64, from the source's picture to the target's, with depth 1 at the source's
            centre. A fundamental matrix has norm 1 and ``target' F source = 0``.
        warp: (N, T) for each instant of the target, the fractional instant of the source. It never falls, and
            lies outside the source where the clips do not overlap.
        partners: (N, Q, T) the source's track that each point of the target is, or -1.
        confidence: (N,) from 0 to 1, how clearly the matched tracks show one and the same motion.
        curve: (N, 1 + iterations) the particle filter's lowest cost so far.
    """

    source: Clips
    target: Clips
    space: str
    matrix: Tensor
    warp: Tensor
    partners: Tensor
    confidence: Tensor
    curve: Tensor

    def __len__(self) -> int:
        return len(self.matrix)

    def __repr__(self) -> str:
        return f"Alignment({len(self)} pairs by {self.space}, {int(self.reliable.sum())} reliable)"

    @property
    def reliable(self) -> Tensor:
        """(N,) whether the confidence exceeds a half."""
        return self.confidence > 0.5

    @property
    def verdict(self) -> list[str]:
        """For each pair, ``reliable`` or ``unreliable``."""
        return verdicts(self.reliable)

    @property
    def residual(self) -> Tensor:
        """(N,) the mean distance between matched points in the target's units; infinite if none match.

        For a fundamental matrix it is the Sampson distance. Gradients reach the positions of both clips, with
        the transform, the warp and the matches held still.
        """
        points = interpolate(self.source.positions.double(), self.source.mask, self.warp)[0]
        points = points.take_along_dim(self.partners.clamp(min=0)[..., None], 1)
        wanted, matched = self.target.positions.double(), self.partners >= 0
        if self.space == "fundamental":
            pairs = torch.cat([points, wanted], -1)[:, None].unbind(-1)
            distances = sampson(self.matrix[:, None], *pairs)[0][:, 0].abs()
        else:
            distances = (self.apply(points) - wanted).norm(dim=-1)
        count = matched.sum((1, 2))
        mean = distances.where(matched, 0).sum((1, 2)) / count.clamp(min=1)
        return mean.where(count > 0, torch.inf).to(self.target.dtype)

    def apply(self, points: Tensor) -> Tensor:
        """Move (N, ..., 2) points from the source's picture to the target's. One pair takes any (..., 2)."""
        if self.space == "fundamental":
            raise InputError("A fundamental matrix sends points to lines. Use space=homography to move them.")
        points = torch.as_tensor(points, device=self.matrix.device)
        moved = transform_points(self.matrix[0] if len(self) == 1 else self.matrix, points.double())
        return moved.to(points.dtype) if points.is_floating_point() else moved

    def aligned(self) -> Clips:
        """The source's tracks at the target's frames and, but for a fundamental matrix, in its picture."""
        clips = sample_at(self.source.replace(sizes=None, views=None), self.warp)
        mask = clips.mask & _within(self.target)[:, None]
        positions = clips.positions if self.space == "fundamental" else self.apply(clips.positions)
        return clips.replace(
            positions=positions.where(mask[..., None], 0),
            mask=mask,
            first_frames=self.target.first_frames,
            frame_steps=self.target.frame_steps,
        )

    def inverse(self) -> Self:
        """The alignment of the targets to the sources."""
        warp, partners = turned_round(self.warp, self.partners, self.source, self.target)
        return replace(
            self,
            source=self.target,
            target=self.source,
            matrix=self.matrix.mT if self.space == "fundamental" else self.matrix.inverse(),
            warp=warp,
            partners=seen_partners(partners, self.target, self.source, warp),
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        """The rows of ``alignments.csv``, ``warps.csv`` and ``matches.csv``, in the user's ids and frames."""
        names = self.source.names, self.target.names
        frames = self.target.frames(torch.arange(self.warp.shape[1], device=self.warp.device))
        columns = {
            "residual": self.residual,
            "verdict": self.verdict,
            "confidence": self.confidence,
            "matched": (self.partners >= 0).sum((1, 2)) / self.target.mask.sum((1, 2)),
        }
        times = torch.stack([frames, self.source.frames(self.warp)], -1)
        tables = pair_tables(names, columns, self.matrix, times, _within(self.target))

        partners = self.partners.cpu().numpy()
        pair, track, instant = np.nonzero(partners >= 0)
        points = {"pair": pair, "ours": track, "theirs": partners[pair, track, instant]}
        rows = pd.DataFrame(points | {"frame": _whole(frames.cpu().numpy()[pair, instant])})
        spans = rows.groupby(list(points)).frame.agg(start="min", end="max", frames="size")
        ids = [
            (names[0][n], names[1][n], self.source.track_ids[n][p], self.target.track_ids[n][q])
            for n, q, p in spans.index
        ]
        named = pd.DataFrame(ids, columns=["source", "target", "source_track", "target_track"])
        return tables | {"matches": named.join(spans.reset_index(drop=True))}


def verdicts(reliable: Tensor) -> list[str]:
    """The word for each of (N,) booleans."""
    return ["reliable" if each else "unreliable" for each in reliable.tolist()]


def seen_partners(partners: Tensor, source: Clips, target: Clips, warp: Tensor) -> Tensor:
    """The (N, Q, T) partners, with -1 wherever either clip does not see the point."""
    seen = interpolate(source.positions[..., :0], source.mask, warp)[1]
    return partners.where(seen.gather(1, partners.clamp(min=0)) & target.mask, -1)


def turned_round(warp: Tensor, partners: Tensor, source: Clips, target: Clips) -> tuple[Tensor, Tensor]:
    """A warp and partners, as they are when source and target change places."""
    tracks, instants = source.mask.shape[1:]
    back = _inverted(warp, target.lengths, instants)
    theirs = partners.take_along_dim(
        back.nan_to_num(0).round().clamp(0, warp.shape[1] - 1).long()[:, None], 2
    )
    own = torch.arange(theirs.shape[1], device=theirs.device)[:, None].expand_as(theirs)
    return back, theirs.new_full((len(warp), 1 + tracks, instants), -1).scatter(1, theirs + 1, own)[:, 1:]


def pair_tables(
    names: tuple[Sequence[str], Sequence[str]],
    columns: dict[str, Any],
    matrix: Tensor,
    times: Tensor,
    real: Tensor,
) -> dict[str, pd.DataFrame]:
    """``alignments`` and ``warps``, from (N, T, 2) frames of target and source that are ``real`` (N, T)."""
    pairs = pd.DataFrame({"source": names[0], "target": names[1]})
    plain = {name: v.detach().cpu().numpy() if isinstance(v, Tensor) else v for name, v in columns.items()}
    entries = dict(zip(MATRIX, matrix.flatten(1).T.cpu().numpy(), strict=True))
    frame, source_frame = times[real].T.cpu().numpy()
    warps = pairs.iloc[real.nonzero()[:, 0].cpu().numpy()].reset_index(drop=True)
    return {
        "alignments": pairs.assign(**plain, **entries),
        "warps": warps.assign(frame=_whole(frame), source_frame=source_frame.round(6)),
    }


def _whole(frames: np.ndarray) -> np.ndarray:
    frames = frames.round(6)
    return frames.astype(np.int64) if (frames % 1 == 0).all() else frames


def _within(clips: Clips) -> Tensor:
    """(N, T) the instants that are not padding."""
    return torch.arange(clips.mask.shape[-1], device=clips.device) < clips.lengths[:, None]


def _inverted(warp: Tensor, lengths: Tensor, instants: int) -> Tensor:
    """(N, instants) where (N, T) rising warps pass each whole instant, extended in straight lines."""
    wanted = torch.arange(instants, dtype=warp.dtype, device=warp.device).repeat(len(warp), 1)
    last = lengths[:, None] - 1
    low = (torch.searchsorted(warp.contiguous(), wanted) - 1).minimum(last - 1).clamp(min=0)
    before, after = warp.gather(1, low), warp.gather(1, (low + 1).minimum(last))
    return low + (wanted - before) / (after - before).where(after > before, 1)
