"""Frames from a video file, a folder of images or an array, one at a time; and back into a file."""

import re
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gmm_torch.errors import InputError
from gmm_torch.files import atomic

type Source = str | Path | np.ndarray | Tensor | Iterable[np.ndarray | Tensor]

IMAGES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
_CODECS = {
    ".avi": ("mpeg4", "yuv420p", {"qmax": "3"}),
    ".gif": ("gif", "rgb8", {}),
    ".mkv": ("ffv1", "bgr0", {}),
    ".mp4": ("libx264", "yuv420p", {"crf": "18"}),
}


def stream_frames(source: Source) -> Iterator[Tensor]:
    """Yield (H, W, 3) uint8 RGB frames; memory does not grow with the length of the video.

    ``source`` is a video file, a folder of images (``2.png`` comes before ``10.png``), or an array or
    iterable of (H, W) or (H, W, 3) frames: integers from 0 to 255, floats from 0 to 1, or booleans.
    """
    pictures: Iterable[Any]
    if isinstance(source, str | Path):
        name, path = str(source), Path(source)
        pictures = _images(path) if path.is_dir() else _decoded(path)
    else:
        name, pictures = "The video", source
    shape = None
    for number, picture in enumerate(pictures):
        frame = _as_frame(picture)
        shape = shape or frame.shape
        if frame.shape != shape:
            raise InputError(
                f"{name}: frame {number} is {frame.shape[1]} x {frame.shape[0]} pixels and the first is "
                f"{shape[1]} x {shape[0]}. Make them one size."
            )
        yield frame
    if shape is None:
        raise InputError(f"{name} holds no frames.")


def read_frames(source: Source, start: int = 0, stop: int | None = None) -> Tensor:
    """Frames ``start`` to ``stop - 1`` at once, as (T, H, W, 3) uint8."""
    frames = list(islice(stream_frames(source), start, stop))
    if not frames:
        raise InputError(f"The video has no frames from {start} to {'its end' if stop is None else stop}.")
    return torch.stack(frames)


def grey(frames: Tensor) -> Tensor:
    """The luma (ITU-R 601) of (..., 3) RGB values, as floats in the same range."""
    frames = frames if frames.is_floating_point() else frames.float()
    return frames @ frames.new_tensor([0.299, 0.587, 0.114])


def grey_bytes(frame: Tensor) -> np.ndarray:
    """A frame as the (H, W) uint8 array that OpenCV's trackers take."""
    import cv2

    return cv2.cvtColor(frame.cpu().contiguous().numpy(), cv2.COLOR_RGB2GRAY)


def write_video(frames: Source, path: str | Path, rate: float = 25) -> None:
    """Stream frames into an .mp4, .avi, .gif or lossless .mkv file, at ``rate`` frames a second.

    MP4 and AVI need even sides, so an odd last row or column is repeated.
    """
    import av

    suffix = Path(path).suffix.lower()
    if suffix not in _CODECS:
        raise InputError(f"{path}: a video's name must end in one of {', '.join(_CODECS)}.")
    codec, layout, options = _CODECS[suffix]
    pictures = (frame.cpu().numpy() for frame in stream_frames(frames))
    first = next(pictures)
    below, right = (side % 2 * (layout == "yuv420p") for side in first.shape[:2])
    with atomic(path) as scratch, av.open(str(scratch.absolute()), "w") as container:
        stream: Any = container.add_stream(codec, rate=Fraction(rate).limit_denominator(1001))
        encoder = stream.codec_context
        encoder.height, encoder.width = first.shape[0] + below, first.shape[1] + right
        encoder.pix_fmt, encoder.options = layout, dict(options)
        for picture in chain([first], pictures):
            padded = np.pad(picture, ((0, below), (0, right), (0, 0)), "edge")
            container.mux(stream.encode(av.VideoFrame.from_ndarray(padded, format="rgb24")))
        container.mux(stream.encode())


def _decoded(path: Path) -> Iterator[np.ndarray]:
    import av

    if not path.is_file():
        raise InputError(f"{path}: there is no such video file or folder.")
    count = 0
    try:
        with av.open(str(path.absolute()), options={"protocol_whitelist": "file"}) as container:
            if not container.streams.video:
                raise InputError(f"{path} has no video stream.")
            stream = container.streams.video[0]
            for packet in container.demux(stream):
                if packet.is_corrupt:
                    raise InputError(f"{path} is damaged or cut short after {count} frames. Copy it again.")
                for frame in packet.decode():
                    count += 1
                    yield frame.to_ndarray(format="rgb24")
    except av.FFmpegError as error:
        cause = f"is damaged after {count} frames" if count else "is empty, damaged or not a video"
        raise InputError(f"{path} {cause} ({error.strerror}). Copy or encode it again.") from error


def _images(folder: Path) -> Iterator[np.ndarray]:
    import cv2

    def natural(path: Path) -> list[Any]:
        return [int(part) if k % 2 else part for k, part in enumerate(re.split(r"(\d+)", path.name))]

    for path in sorted(folder.iterdir(), key=natural):
        if path.suffix.lower() in IMAGES and not path.name.startswith("."):
            content = np.fromfile(path, np.uint8)
            picture = cv2.imdecode(content, cv2.IMREAD_COLOR) if content.size else None
            if picture is None:
                raise InputError(f"{path} is empty, damaged or not an image. Replace or remove it.")
            yield cv2.cvtColor(picture, cv2.COLOR_BGR2RGB)


def _as_frame(picture: np.ndarray | Tensor) -> Tensor:
    frame = picture.detach() if isinstance(picture, Tensor) else torch.from_numpy(np.array(picture))
    if frame.ndim == 2:
        frame = frame[..., None]
    if frame.ndim != 3 or frame.shape[-1] not in (1, 3) or not frame.numel():
        raise InputError(f"A frame must have shape (H, W) or (H, W, 3), not {tuple(picture.shape)}.")
    if frame.dtype != torch.uint8:
        unit = frame.is_floating_point() or frame.dtype == torch.bool
        frame = (frame.float() * (255 if unit else 1)).round()
        if not ((frame >= 0) & (frame <= 255)).all():
            raise InputError("Pixels must be integers from 0 to 255, or floats from 0 to 1.")
    return frame.to(torch.uint8).expand(-1, -1, 3)
