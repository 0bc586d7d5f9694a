"""Alignment in space and time (Li, chapter 5), of tracks and of pixels."""

from gmm_torch.alignment.evaluation import recover, refilm, transfer_errors
from gmm_torch.alignment.manifold import AlignmentManifold
from gmm_torch.alignment.particles import Search, particle_filter
from gmm_torch.alignment.result import Alignment
from gmm_torch.alignment.settings import Aligner
from gmm_torch.alignment.tracks import align
from gmm_torch.alignment.videos import VideoAlignment, align_videos

__all__ = [
    "Aligner",
    "Alignment",
    "AlignmentManifold",
    "Search",
    "VideoAlignment",
    "align",
    "align_videos",
    "particle_filter",
    "recover",
    "refilm",
    "transfer_errors",
]
