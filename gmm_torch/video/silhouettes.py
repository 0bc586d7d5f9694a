"""Tracks from a video of one figure's mask, which is bright where the figure is."""

from collections.abc import Iterator

import numpy as np
import torch

from gmm_torch.clips import Clips
from gmm_torch.errors import InputError
from gmm_torch.video.frames import Source, grey_bytes, stream_frames


def silhouette_boxes(source: Source) -> Clips:
    """One track: the figure's centroid, with a box around it that holds the figure at its usual height.

    The box is 1.2 median heights high and three quarters as wide, so a crouch shows as a crouch.
    """
    found = [
        (*(pixels.mean(0) + 0.5), np.ptp(pixels[:, 1]) + 1) if len(pixels) else (np.nan,) * 3
        for pixels in (np.argwhere(mask.T) for mask in _masks(source))
    ]
    values = torch.tensor(found, dtype=torch.float32)[None, None]
    clips = _checked(Clips(values[..., :2]))
    size = 1.2 * values[..., 2].nanmedian() * values.new_tensor([0.75, 1])
    return clips.replace(sizes=size * clips.mask[..., None])


def silhouette_contour(source: Source, points: int = 16) -> Clips:
    """A track for each of ``points`` points, evenly spaced round the outline of the largest blob.

    The numbering is turned in each frame to follow the previous one, so that points do not slide round.
    """
    import cv2

    if points < 1:
        raise InputError(f"A contour needs at least one point, not {points}.")
    shares, turns = (
        np.arange(8 * points) / (8 * points),
        np.arange(8 * points)[:, None] + 8 * np.arange(points),
    )
    found, previous = [], None
    for mask in _masks(source):
        outlines, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
        if not outlines:
            found.append(np.full(points, complex(np.nan, np.nan)))
            continue
        ring = (max(outlines, key=cv2.contourArea)[:, 0] + 0.5) @ np.array([1, 1j])
        ring = np.r_[ring, ring[0]]
        lengths = np.r_[0, np.abs(np.diff(ring)).cumsum()]
        choices = np.interp(shares * lengths[-1], lengths, ring).take(turns, mode="wrap")
        previous = choices[0 if previous is None else (choices - previous).var(1).argmin()]
        found.append(previous)
    return _checked(Clips(torch.view_as_real(torch.tensor(np.array(found).T))[None].float()))


def _masks(source: Source) -> Iterator[np.ndarray]:
    return (grey_bytes(frame) > 127 for frame in stream_frames(source))


def _checked(clips: Clips) -> Clips:
    if not clips.mask.any():
        raise InputError("No frame shows a figure. Give masks that are true, 1.0 or 255 where it is.")
    return clips
