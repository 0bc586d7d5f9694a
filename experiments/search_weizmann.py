"""Search among the Weizmann silhouettes, leaving the query's person out, by each pathway and by both.

    python experiments/search_weizmann.py FOLDER

FOLDER holds original_masks.mat (Gorelick, Blank, Shechtman, Irani and Basri).
"""

import sys
from pathlib import Path

import pandas as pd
from scipy.io import loadmat

from gmm_torch.clips import Clips
from gmm_torch.energy import Search, retrieval_metrics
from gmm_torch.video import describe_boxes, silhouette_boxes, silhouette_contour


def load(folder: Path) -> tuple[Clips, Clips, list[str]]:
    """The described boxes, the contours, and each clip's person."""
    masks = loadmat(folder / "original_masks.mat", simplify_cells=True)["original_masks"]
    videos = [each.transpose(2, 0, 1) > 0 for each in masks.values()]
    people, actions = zip(*(name.split("_") for name in masks), strict=True)
    # One person walks, runs and skips twice (walk1, walk2); wave1 and wave2 are different actions.
    labels = tuple(action if action.startswith("wave") else action.rstrip("12") for action in actions)
    boxes = Clips.cat([describe_boxes(video, silhouette_boxes(video), "silhouette") for video in videos])
    contours = Clips.cat([silhouette_contour(video) for video in videos])
    return boxes.replace(labels=labels), contours.replace(labels=labels), list(people)


def main(folder: Path) -> None:
    boxes, contours, people = load(folder)
    runs = {
        "motion (centroid)": (boxes, Search(form="none", size=True, within=False)),
        "motion (contour)": (contours, Search(form="none", within=False)),
        "form (silhouette)": (boxes, Search(motion="none", within=False)),
        "printed product": (boxes, Search(fusion="product", within=False)),
        "both (default)": (boxes, Search()),
    }
    table = {name: retrieval_metrics(clips, method, people) for name, (clips, method) in runs.items()}
    print(pd.DataFrame(table).T.round(3).to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
