"""Dense optical flow, by OpenCV's dense inverse search (Kroeger et al., 2016)."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from gmm_torch.errors import InputError
from gmm_torch.video.frames import Source, grey_bytes, stream_frames

_LEAST_SIDE = 64  # the search needs room for its pyramid of patches


def flow_estimator() -> Callable[[Tensor, Tensor], Tensor]:
    """A function from two frames to the (H, W, 2) float32 displacement (x, y) of each pixel of the first."""
    import cv2

    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)

    def estimate(before: Tensor, after: Tensor) -> Tensor:
        height, width, _ = before.shape
        margins = [(0, max(_LEAST_SIDE - side, 0)) for side in (height, width)]
        first, second = (np.pad(grey_bytes(frame), margins, "edge") for frame in (before, after))
        flow = search.calc(first, second, None)  # type: ignore[call-overload]
        return torch.from_numpy(flow[:height, :width]).to(before.device)

    return estimate


def optical_flow(source: Source) -> Tensor:
    """(T - 1, H, W, 2) displacements in pixels: point p of frame t is at p + flow[t, p] in frame t + 1."""
    estimate = flow_estimator()
    flows = [estimate(before, after) for before, after in pairwise(stream_frames(source))]
    if not flows:
        raise InputError("Optical flow needs at least two frames.")
    return torch.stack(flows)
