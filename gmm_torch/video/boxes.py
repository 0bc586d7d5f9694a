"""Descriptors in the boxes of tracks, from a video that is streamed once."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from gmm_torch.clips import Clips
from gmm_torch.errors import InputError
from gmm_torch.video.flow import flow_estimator
from gmm_torch.video.frames import Source, grey, stream_frames
from gmm_torch.video.histograms import colour_histograms, flow_histograms, gradient_histograms


class Descriptor(NamedTuple):
    """Which picture is cropped, to what (height, width), and what is made of a batch of such patches."""

    picture: str
    size: tuple[int, int]
    describe: Callable[[Tensor], Tensor]


class Visit(NamedTuple):
    """A frame, the two frames that show its motion, and its boxes' (K, 3) places in the mask."""

    frame: Tensor
    step: tuple[Tensor, Tensor]
    at: Tensor


DESCRIPTORS = {
    "gradients": Descriptor("grey", (48, 24), gradient_histograms),
    "flow": Descriptor("flow", (32, 16), flow_histograms),
    "colour": Descriptor("colour", (16, 8), colour_histograms),
    "silhouette": Descriptor("grey", (16, 12), lambda patches: patches.flatten(1)),
}
_PATCHES_AT_ONCE = 256


def crop(picture: Tensor, centres: Tensor, sizes: Tensor, size: tuple[int, int]) -> Tensor:
    """(K, C, *size) area means of an (H, W, C) picture in (K, 2) boxes. Outside the picture is zero."""
    from torchvision.ops import roi_align

    corners = torch.cat([centres - sizes / 2, centres + sizes / 2], 1).to(picture.dtype)
    return roi_align(picture.permute(2, 0, 1)[None], [corners], size, aligned=True)


def visits(source: Source, clips: Clips, first_frame: float = 0) -> Iterator[Visit]:
    """The frames that hold boxes, in order. The video is read no further than is needed."""
    if clips.sizes is None:
        raise InputError("Describing a video needs boxes. Give the tracks width and height columns.")
    at = clips.mask.nonzero()
    if not len(at):
        raise InputError("The clips hold no boxes.")
    instants = torch.arange(clips.mask.shape[2], device=clips.device).expand(len(clips), -1)
    numbers, order = (
        (clips.frames(instants)[at[:, 0], at[:, 2]] - first_frame).round().long().sort(stable=True)
    )
    wanted, counts = (each.tolist() for each in numbers.unique_consecutive(return_counts=True))
    if wanted[0] < 0:
        raise InputError(
            f"There are boxes in frame {wanted[0] + first_frame:g}, before the video's first, "
            f"{first_frame:g}. Lower data.first_frame."
        )
    groups, number = dict(zip(wanted, at[order].split(counts), strict=True)), 0
    frames = stream_frames(source)
    previous = frame = next(frames)
    for number, following in enumerate(chain(frames, [None])):
        if number in groups:
            yield Visit(
                frame, (previous, frame) if following is None else (frame, following), groups.pop(number)
            )
        if not groups:
            return
        previous, frame = frame, frame if following is None else following
    raise InputError(
        f"There are boxes up to frame {wanted[-1] + first_frame:g}, but the video's last is "
        f"{number + first_frame:g}. If the tracks count frames from 1, give data.first_frame=1."
    )


def describe_boxes(
    source: Source, clips: Clips, descriptor: str = "gradients", first_frame: float = 0
) -> Clips:
    """The clips with ``features``: a histogram, which sums to one, of what the video shows in each box.

    Args:
        source: the one video that all the clips come from.
        clips: with ``sizes``, in pixels from the picture's top left corner. Their device does the work.
        descriptor: "gradients", "flow", "colour", "silhouette", or several joined by "+".
            For "silhouette" the video is a mask, bright where the figure is.
        first_frame: the number that the tracks give the video's first frame.
    """
    names = str(descriptor).split("+")
    if unknown := [name for name in names if name not in DESCRIPTORS]:
        raise InputError(f"There is no descriptor {unknown[0]!r}. Choose from {', '.join(DESCRIPTORS)}.")
    chosen, places, parts = [DESCRIPTORS[name] for name in names], [], []
    waiting: list[list[Tensor]] = []

    def flush() -> None:
        batches = (torch.cat(patches) for patches in zip(*waiting, strict=True))
        found = [normalize(each.describe(batch), 1) for each, batch in zip(chosen, batches, strict=True)]
        parts.append(torch.cat(found, 1) / len(found))
        waiting.clear()

    for at, patches in _patches(source, clips, chosen, first_frame):
        if sum(len(each[0]) for each in waiting) >= _PATCHES_AT_ONCE:
            flush()
        places.append(at)
        waiting.append(patches)
    flush()
    features = clips.positions.new_zeros(*clips.mask.shape, parts[0].shape[1])
    features[torch.cat(places).unbind(1)] = torch.cat(parts).to(features)
    return clips.replace(features=features)


def _patches(
    source: Source, clips: Clips, chosen: list[Descriptor], first_frame: float
) -> Iterator[tuple[Tensor, list[Tensor]]]:
    estimate = flow_estimator() if any(each.picture == "flow" for each in chosen) else None
    for frame, step, at in visits(source, clips, first_frame):
        assert clips.sizes is not None
        centres, sizes = clips.positions[at.unbind(1)], clips.sizes[at.unbind(1)]
        colour = frame.to(clips.device) / 255
        pictures = {"colour": colour, "grey": grey(colour)[..., None]}
        if estimate is not None:
            pictures["flow"] = estimate(*step).to(clips.device)
        sizes = sizes.clamp(1, 4 * max(frame.shape))
        heights = sizes[:, 1].view(-1, 1, 1, 1).float()
        yield (
            at,
            [
                crop(pictures[each.picture], centres, sizes, each.size)
                / (heights if each.picture == "flow" else 1)
                for each in chosen
            ],
        )
