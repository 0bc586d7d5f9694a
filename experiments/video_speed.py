"""Decode and describe KTH videos against the rate at which they play, and race scikit-image's HOG.

python experiments/video_speed.py FOLDER_OF_VIDEOS

Times are CPU seconds. Every frame gets one box of a person's size.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from skimage.feature import hog

from gmm_torch.clips import Clips
from gmm_torch.video import corner_table, describe_boxes, grey, read_frames, stream_frames
from gmm_torch.video.boxes import DESCRIPTORS, crop
from gmm_torch.video.histograms import gradient_histograms

RATE = 25
CENTRE, SIZE = torch.tensor([[80.0, 60]]), torch.tensor([[50.0, 100]])


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def describe(path: Path, frames: int, descriptor: str) -> None:
    boxes = Clips(CENTRE.expand(1, 1, frames, 2), sizes=SIZE.expand(1, 1, frames, 2))
    describe_boxes(path, boxes, descriptor)


def main(folder: Path) -> None:
    paths = sorted(path for path in folder.iterdir() if path.suffix in (".avi", ".mp4"))
    counts = {path: sum(1 for _ in stream_frames(path)) for path in paths}
    playing, everything = sum(counts.values()) / RATE, "+".join(DESCRIPTORS)
    describe(paths[0], 2, everything)  # imports
    for name in ("gradients", everything):
        taken = sum(seconds(describe, path, count, name) for path, count in counts.items())
        print(f"decode, {name}: {playing / taken:.0f} times as fast as it plays")
    print(f"corner tracks: {counts[paths[0]] / RATE / seconds(corner_table, paths[0]):.0f} times as fast")
    pictures = grey(read_frames(paths[0], 0, 256))[..., None] / 255
    for size in (DESCRIPTORS["gradients"].size, (128, 64)):
        patches = torch.cat([crop(picture, CENTRE, SIZE, size) for picture in pictures])

        def theirs(patches: torch.Tensor) -> np.ndarray:
            return np.stack([hog(each, cells_per_block=(2, 2)) for each in patches[:, 0].numpy()])

        ours, peer = (min(seconds(each, patches) for _ in range(3)) for each in (gradient_histograms, theirs))
        difference = np.abs(gradient_histograms(patches).numpy() - theirs(patches)).mean()
        print(
            f"HOG of {len(patches)} patches of {size}: {1e3 * ours:.1f} ms, scikit-image {1e3 * peer:.1f} ms "
            f"({peer / ours:.1f} times as long); mean difference {difference:.0e}"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
