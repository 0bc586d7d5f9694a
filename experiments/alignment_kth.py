"""Recover a planted affine map and time warp from KTH videos, by grey values and by flow.

python experiments/alignment_kth.py FOLDER_OF_VIDEOS [--out FOLDER_FOR_OVERLAYS]
"""

import argparse
import time
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from gmm_torch.alignment import align_videos
from gmm_torch.video import read_frames, write_video

FRAMES = 50  # the first two seconds, in which every KTH video shows its action


def plant(frames: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A turned, stretched, shifted and noisy copy that plays at a varying rate, its map, and its warp."""
    height, width = frames.shape[1:3]
    matrix = cv2.getRotationMatrix2D(
        (width / 2, height / 2), random.uniform(-10, 10), random.uniform(0.9, 1.15)
    )
    matrix[:, :2] += random.uniform(-0.04, 0.04, (2, 2))
    matrix[:, 2] += random.uniform(-8, 8, 2)
    u = np.linspace(0, 1, 40)
    bends = sum(random.uniform(-0.07, 0.07) / k**2 * np.sin(k * np.pi * u) for k in (1, 2))
    first, last = random.uniform(1, 7), len(frames) - random.uniform(2, 8)
    warp = first + (last - first) * (u + bends)
    blends = ((1 - at % 1) * frames[int(at)] + at % 1 * frames[int(at) + 1] for at in warp)
    moved = [
        cv2.warpAffine(each, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE) for each in blends
    ]
    noisy = np.stack(moved) + random.normal(0, 2, (len(warp), height, width, 1))
    return noisy.clip(0, 255).round().astype(np.uint8), matrix, warp


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pixels", nargs="+", default=["grey", "flow"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path)
    args = parser.parse_args()
    random, rows = np.random.default_rng(args.seed), []
    for path in sorted(path for path in args.folder.iterdir() if path.suffix in (".avi", ".mp4")):
        source = read_frames(path, 0, FRAMES).numpy()
        target, matrix, warp = plant(source, random)
        y, x = np.indices(source.shape[1:3])
        places = np.stack([x.ravel(), y.ravel(), np.ones(x.size)])
        moving = np.ptp(source[..., 0], axis=0).ravel() > 50
        for pixels in args.pixels:
            start = time.process_time()
            found = align_videos(source, target, space="affine", pixels=pixels)
            errors = np.linalg.norm((found.matrix.numpy()[:2] - matrix) @ places, axis=0)
            rows.append(
                {
                    "video": path.stem,
                    "by": pixels,
                    "pixels": errors.mean(),
                    "on the actor": errors[moving].mean(),
                    "frames": np.abs(found.warp.numpy() - warp).mean(),
                    "reliable": bool(found.reliable),
                    "cpu seconds": time.process_time() - start,
                }
            )
            if args.out:
                write_video(found.overlay(), args.out / f"{path.stem}-{pixels}.gif")
    table = pd.DataFrame(rows).eval("recovered = pixels < 1 and frames < 0.5")
    print(table.round(3).to_string(index=False), end="\n\n")
    print(
        table.groupby("by")[["pixels", "on the actor", "frames", "cpu seconds"]]
        .agg(["median", "max"])
        .round(3)
    )
    print(table.groupby("by")[["recovered", "reliable"]].sum())


if __name__ == "__main__":
    main()
