"""The distances between KTH actions (the paper's Figure 4), from the energy signatures of corner tracks.

python experiments/search_kth.py FOLDER_WITH_VIDEOS_AND_00sequences.txt
"""

import re
import sys
from pathlib import Path

from gmm_torch.clips import Clips
from gmm_torch.energy import Search, class_distances, retrieval_metrics
from gmm_torch.video import read_frames, track_corners


def load(folder: Path) -> tuple[Clips, list[str]]:
    """The moving corners of each listed stretch of each video, and the video that it comes from."""
    listed = dict(re.findall(r"(person\w+)\s+frames\s+(.*)", (folder / "00sequences.txt").read_text()))
    clips, videos = [], []
    for path in sorted(folder.glob("person*")):
        name = path.stem.removesuffix("_uncomp")
        if name not in listed:
            print(f"{path.name} is left out: it is not listed.")
            continue
        frames = read_frames(path)
        for first, last in re.findall(r"(\d+)-(\d+)", listed[name]):
            tracks = track_corners(frames[int(first) - 1 : int(last)], corners=100, min_travel=4)
            clips.append(tracks.replace(labels=(name.split("_")[1],)))
            videos.append(name)
    return Clips.cat(clips), videos


if __name__ == "__main__":
    clips, videos = load(Path(sys.argv[1]))
    method = Search(form="none", within=False)
    print(class_distances(clips, method).round(2).to_string())
    top1 = retrieval_metrics(clips, method, videos)["top1"]
    print(f"{len(clips)} stretches of {len(set(videos))} videos. First hit in another video: {top1:.2f}")
