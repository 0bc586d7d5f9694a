"""A clip as a sequence of co-occurrence functions f(word, block; t) (Li, section 6.5)."""

from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from gmm_torch.clips import Clips
from gmm_torch.data.normalise import masked_mean
from gmm_torch.data.repair import join_pieces
from gmm_torch.data.resampling import resample
from gmm_torch.generative.cooccurrence import enclosing_square, on_sphere
from gmm_torch.generative.vocabulary import Vocabulary

STEPS = 2  # of a segment
SIDE = 4  # blocks along each side of the area
BRISK = 0.5  # units a clip, above which speed counts by its root


class Segments(NamedTuple):
    """(N, P, T, STEPS + 1, 2) pieces of tracks, and the (N, P, T) share of each piece that was seen."""

    paths: Tensor
    seen: Tensor

    @classmethod
    def of(cls, clips: Clips, instants: int, unit: float) -> Self:
        """Cut clips into T spans, in units of ``unit`` from the median of where the tracks start."""
        whole = resample(join_pieces(clips), STEPS * instants + 1)
        present = whole.present
        starts = whole.positions[:, :, :1].where(
            (present | ~present.any(1, True))[..., None, None], torch.nan
        )
        positions = (whole.positions - starts.nanquantile(0.5, 1, keepdim=True)) / unit
        paths = (positions * present[..., None, None]).unfold(2, STEPS + 1, STEPS).mT
        return cls(paths, whole.mask.unfold(2, STEPS + 1, STEPS).to(paths).mean(-1))

    @property
    def starts(self) -> Tensor:
        """(N, P, 2) where each track is first seen."""
        return self.paths[:, :, 0, 0]

    @property
    def gaits(self) -> Tensor:
        """(N, P, T, STEPS, 2) velocities, compressed so that slow tracks differ as clearly as fast ones."""
        velocities = self.paths.diff(dim=3) * (STEPS * self.seen.shape[-1])
        return velocities * (velocities.square().sum(-1, keepdim=True) + BRISK**2) ** -0.25


def hard_functions(segments: Segments, vocabulary: Vocabulary) -> Tensor:
    """(N, T, 16 W) as printed: nearest words, in half-overlapping blocks of the enclosing square."""
    corner, side = enclosing_square(segments.paths.flatten(2, 3), segments.seen.any(-1))
    within = (segments.paths[..., STEPS // 2, :] - corner[:, None, None]) / side[:, None, None, None]
    strips = ((SIDE + 1) * within).floor().clamp(0, SIDE)[..., None] - torch.arange(SIDE).to(within)
    columns, rows = ((strips == 0) | (strips == 1)).unbind(-2)
    words = one_hot(vocabulary.nearest(segments.paths), vocabulary.size).to(within)
    blocks = (rows[..., None] & columns[..., None, :]).flatten(-2).to(within)
    return _functions(words, blocks, segments.seen)


def soft_functions(segments: Segments, words: Tensor, blocks: Tensor) -> Tensor:
    """(N, T, W B) with each piece shared among the words, and each track among the blocks near its start.

    ``words`` and ``blocks`` come from :func:`learn_words` and :func:`learn_blocks`.
    """
    shares = _shares(segments.starts, blocks)[:, :, None].expand(*segments.seen.shape, -1)
    return _functions(_shares(segments.gaits.flatten(3), words), shares, segments.seen)


def learn_words(segments: Segments, reach: float, most: int) -> Tensor:
    """(W, 2 STEPS + 1) the mean gait of each word of a vocabulary, then their common variance."""
    gaits = segments.gaits[segments.seen > 0]
    vocabulary = Vocabulary.learn(torch.nn.functional.pad(gaits.cumsum(1), (0, 0, 1, 0)), reach, most=most)
    return _kernels(vocabulary.shapes.diff(dim=1).flatten(1), vocabulary.words)


def learn_blocks(segments: Segments, reach: float) -> Tensor:
    """(B, 3) the centres of up to 16 dominant sets of starting places, then their common variance."""
    starts = segments.starts[segments.seen.any(-1)]
    places = Vocabulary.learn(torch.stack([0 * starts, starts], 1), reach, most=SIDE**2)
    return _kernels(places.shapes[:, 1], places.words)


def _kernels(points: Tensor, clusters: Tensor) -> Tensor:
    centres = normalize(one_hot(clusters).T.to(points), p=1) @ points
    variance = masked_mean((points - centres[clusters]).square(), clusters >= 0, 0).sum().clamp(min=1e-3)
    return torch.cat([centres, variance.expand(len(centres), 1)], 1)


def _shares(points: Tensor, kernels: Tensor) -> Tensor:
    centres, variances = kernels[:, :-1], kernels[:, -1]
    nearness = (points @ centres.T - centres.square().sum(1) / 2) / variances
    return (nearness - nearness.amax(-1, keepdim=True)).clamp(min=-20).softmax(-1)  # clear of subnormals


def _functions(words: Tensor, blocks: Tensor, seen: Tensor) -> Tensor:
    return on_sphere(torch.einsum("nptw,nptb->ntwb", words * seen[..., None], blocks).flatten(2))
