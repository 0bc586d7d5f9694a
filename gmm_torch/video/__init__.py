"""From pixels to what the methods take: frames, optical flow, corner tracks and descriptors in boxes.

A frame is a (H, W, 3) uint8 RGB tensor. x runs right and y down, and frames are counted from 0.
"""

from gmm_torch.video.boxes import describe_boxes
from gmm_torch.video.corners import corner_table, track_corners
from gmm_torch.video.flow import optical_flow
from gmm_torch.video.frames import grey, read_frames, stream_frames, write_video
from gmm_torch.video.repair import repair_boxes
from gmm_torch.video.silhouettes import silhouette_boxes, silhouette_contour

__all__ = [
    "corner_table",
    "describe_boxes",
    "grey",
    "optical_flow",
    "read_frames",
    "repair_boxes",
    "silhouette_boxes",
    "silhouette_contour",
    "stream_frames",
    "track_corners",
    "write_video",
]
