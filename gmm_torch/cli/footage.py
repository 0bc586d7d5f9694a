"""The videos that ``data.video`` names, and what they show in the clips' boxes."""

from collections import defaultdict
from pathlib import Path

from gmm_torch.clips import Clips
from gmm_torch.errors import InputError
from gmm_torch.video import describe_boxes, repair_boxes
from gmm_torch.video.frames import IMAGES

_NOT_VIDEOS = IMAGES | {".csv", ".json", ".parquet", ".tsv", ".txt"}


def with_appearance(clips: Clips, video: str, descriptor: str, first_frame: float, repair: bool) -> Clips:
    """The clips with features, from one video or from a folder with one for each clip or recording."""
    if not isinstance(first_frame, int | float):
        raise InputError(f"data.first_frame must be a number, not {first_frame!r}.")
    parts = []
    for source, rows in _sources(clips, Path(str(video)).expanduser()).items():
        part = repair_boxes(source, clips[rows], first_frame=first_frame) if repair else clips[rows]
        parts.append(describe_boxes(source, part, descriptor, first_frame))
    return Clips.cat(parts)[clips.names]


def _sources(clips: Clips, video: Path) -> dict[Path, list[int]]:
    """Each video with its clips. A folder that is named for none of them is a folder of frames."""
    entries = sorted(video.iterdir()) if video.is_dir() else []
    named = {
        path.name if path.is_dir() else path.stem: path
        for path in entries
        if path.suffix.lower() not in _NOT_VIDEOS
    }
    recordings = clips.attributes.get("recording", clips.names)
    found = [
        named.get(name, named.get(str(recording)))
        for name, recording in zip(clips.names, recordings, strict=True)
    ]
    if any(found) and None in found:
        raise InputError(
            f"{video} has no video named {clips.names[found.index(None)]!r}. Add one for each clip."
        )
    sources = defaultdict(list)
    for row, source in enumerate(found):
        sources[source or video].append(row)
    return sources
