"""Table 5.2 on the Weizmann walkers: the pixels in which two aligned silhouettes differ, for each frame.

python experiments/alignment_weizmann.py FOLDER_WITH_original_masks.mat [--methods default dtw sis sg_sis]
"""

import argparse
import time
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from alignment_presets import preset
from scipy.io import loadmat

from gmm_torch.alignment import VideoAlignment, align_videos

FRAMES = 56  # about two cycles of a walk


def walkers(folder: Path) -> dict[str, np.ndarray]:
    """Each person's walk as (T, H, W) booleans, mirrored if need be so that all go right."""
    masks = loadmat(folder / "original_masks.mat", simplify_cells=True)["original_masks"]
    walks = {name: np.moveaxis(mask, -1, 0)[:FRAMES] > 0 for name, mask in masks.items() if "walk" in name}
    leftward = {
        name: walk[-1].nonzero()[1].mean() < walk[0].nonzero()[1].mean() for name, walk in walks.items()
    }
    return {name: walk[..., ::-1].copy() if leftward[name] else walk for name, walk in walks.items()}


def differing_pixels(found: VideoAlignment) -> float:
    """Over all the target's frames; where the source has ended, its nearest frame stands in."""
    held = replace(found, warp=found.warp.clamp(0, len(found.source) - 1))
    differ = (torch.stack(list(held.aligned()))[..., 0] > 127) != (found.target[..., 0] > 127)
    return float(differ.sum() / len(differ))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pairs", type=int, default=20)
    parser.add_argument("--methods", nargs="+", default=["default", "dtw", "seeded_dtw"])
    parser.add_argument("--particles", type=int, default=1000, help="the most that a preset may use")
    args = parser.parse_args()
    walks = walkers(args.folder)
    methods = {
        name: preset(name, args.particles, space="affine", pixels="silhouette") for name in args.methods
    }
    pairs = [pair for pair in combinations(walks, 2) if len({name.split("_")[0] for name in pair}) == 2]
    rows = []
    for source, target in np.random.default_rng(0).permutation(pairs)[: args.pairs]:
        for name in args.methods:
            start = time.process_time()
            found = align_videos(walks[source], walks[target], methods[name])
            seconds = time.process_time() - start
            rows.append((f"{source} {target}", name, differing_pixels(found), bool(found.reliable), seconds))
    table = pd.DataFrame(rows, columns=["pair", "method", "pixels", "reliable", "cpu seconds"])
    residuals = table.pivot(index="pair", columns="method", values="pixels")
    print(residuals.round(1).to_string(), end="\n\n")
    summary = table.groupby("method")[["reliable", "cpu seconds"]].mean()
    wins = residuals.idxmin(axis=1).value_counts()
    print(summary.assign(mean=residuals.mean(), deviation=residuals.std(), best=wins).fillna(0).round(2))


if __name__ == "__main__":
    main()
