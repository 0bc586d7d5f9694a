"""Harris corners followed by the Kanade-Lucas-Tomasi tracker (Li, section 4.6), both from OpenCV."""

from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from gmm_torch.clips import Clips
from gmm_torch.errors import InputError
from gmm_torch.video.frames import Source, grey_bytes, stream_frames


def corner_table(
    source: Source,
    corners: int = 300,
    quality: float = 0.001,
    spacing: float = 3,
    window: int = 11,
    min_frames: int = 5,
    min_travel: float = 0,
) -> pd.DataFrame:
    """Rows of ``clip, track, frame, x, y`` for the corners of a video, which is streamed.

    A track ends when following it forward and then back misses its start by a pixel, or when it leaves the
    picture. New corners are taken up in every frame. The centre of the top left pixel is (0, 0).

    Args:
        corners: the most that are followed at once.
        quality: the weakest Harris response taken, as a share of the frame's strongest.
        spacing: the least distance, in pixels, from a new corner to any other.
        window: the side of the patch that is followed, in pixels.
        min_frames: shorter tracks are dropped.
        min_travel: tracks whose bounding box has a shorter diagonal, in pixels, are dropped.
    """
    if not all(isinstance(each, Integral) for each in (corners, window, min_frames)) or not all(
        isinstance(each, Real) for each in (quality, spacing, min_travel)
    ):
        raise InputError("The tracker's settings are numbers, and corners, window and min_frames whole ones.")
    if corners < 1 or not 0 < quality < 1 or spacing < 0 or window < 3:
        raise InputError("Tracking needs corners >= 1, 0 < quality < 1, spacing >= 0 and window >= 3.")
    points, ids, started = np.empty((0, 2), np.float32), np.empty(0, np.int64), 0
    rows, previous = [], None
    for number, frame in enumerate(stream_frames(source)):
        picture = grey_bytes(frame)
        if previous is not None and len(points):
            points, kept = _follow(previous, picture, points, window)
            points, ids = points[kept], ids[kept]
        fresh = _detect(picture, points, corners, quality, spacing)
        points, ids = np.r_[points, fresh], np.r_[ids, started + np.arange(len(fresh))]
        started, previous = started + len(fresh), picture
        rows.append(np.c_[ids, np.full(len(ids), number), points])
    table = pd.DataFrame(np.concatenate(rows), columns=["track", "frame", "x", "y"])
    tracks = table.groupby("track")[["x", "y"]]
    extent = tracks.transform("max") - tracks.transform("min")
    table = table[(tracks.transform("size") >= min_frames) & (np.hypot(extent.x, extent.y) >= min_travel)]
    if table.empty:
        raise InputError(
            f"No corner could be followed for {min_frames} frames and {min_travel} pixels. "
            "Lower min_frames, min_travel or quality."
        )
    table = table.assign(track=pd.factorize(table.track)[0], frame=table.frame.astype(int))
    table.insert(0, "clip", Path(source).stem if isinstance(source, str | Path) else "video")
    return table.sort_values(["track", "frame"], ignore_index=True)


def track_corners(source: Source, **settings: Any) -> Clips:
    """The tracks of :func:`corner_table` as one clip, whose instant t is frame t of the video."""
    table = corner_table(source, **settings)
    track, frame = torch.tensor(table[["track", "frame"]].to_numpy()).T
    positions = torch.full((1, int(track.max()) + 1, int(frame.max()) + 1, 2), torch.nan)
    positions[0, track, frame] = torch.tensor(table[["x", "y"]].to_numpy(), dtype=positions.dtype)
    return Clips(positions, names=(table["clip"][0],))


def _follow(before: Any, after: Any, points: Any, window: int) -> tuple[np.ndarray, np.ndarray]:
    """Where (K, 2) points have moved, and which of them can be trusted."""
    import cv2

    options: dict[str, Any] = {"nextPts": None, "winSize": (window, window), "maxLevel": 3}
    moved, found, _ = cv2.calcOpticalFlowPyrLK(before, after, points, **options)
    back, returned, _ = cv2.calcOpticalFlowPyrLK(after, before, moved, **options)
    inside = ((moved >= 0) & (moved <= np.array(after.shape[::-1]) - 1)).all(1)
    return moved, (found & returned).ravel().astype(bool) & inside & (np.hypot(*(back - points).T) < 1)


def _detect(picture: np.ndarray, live: np.ndarray, most: int, quality: float, spacing: float) -> np.ndarray:
    """The strongest corners that are clear of the live ones, as far as there is room for them."""
    import cv2

    found = cv2.goodFeaturesToTrack(picture, most, quality, spacing, useHarrisDetector=True)
    fresh = live[:0] if found is None else found.reshape(-1, 2)
    clear = (np.linalg.norm(fresh[:, None] - live, axis=-1) >= spacing).all(1)
    return fresh[clear][: most - len(live)]
