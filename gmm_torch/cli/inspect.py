"""``gmm-torch inspect``: say what was understood of the tracks, and write them as ``tidy.parquet``."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from omegaconf import DictConfig
from torch import Tensor

from gmm_torch.cli.inputs import read_clips
from gmm_torch.clips import Clips
from gmm_torch.data import to_table
from gmm_torch.data.tables import write_table


def run(cfg: DictConfig, out: Path) -> None:
    clips = read_clips(cfg.data)
    write_table(to_table(clips), out / "tidy.parquet")
    if cfg.data.tracks is None:
        print("No data.tracks was given, so these plays are simulated.")
    for name, value in describe(clips).items():
        print(f"{name:14}{value}")


def describe(clips: Clips) -> dict[str, str]:
    """Counts and ranges by which to check that the clips are what their owner thinks."""
    present, seen = clips.present, clips.positions[clips.mask]
    tracks = clips.mask[present].byte()
    gaps = int((tracks.shape[1] - tracks.argmax(1) - tracks.flip(1).argmax(1)).sum()) - len(seen)
    facts = {
        "clips": f"{len(clips):,}: {_some(clips.names)}",
        "tracks": f"{int(present.sum()):,}, {_range(present.sum(1))} a clip",
        "rows": f"{len(seen):,}, and {gaps:,} missing within tracks",
        "frames": f"{_range(clips.lengths)} a clip, in steps of {_range(clips.frame_steps)}",
        "x": _range(seen[:, 0]),
        "y": _range(seen[:, 1]),
        "precision": str(clips.dtype).removeprefix("torch."),
    }
    if clips.sizes is not None:
        sizes = clips.sizes[clips.mask]
        facts["boxes"] = f"{_range(sizes[:, 0])} wide, {_range(sizes[:, 1])} high"
    if clips.features is not None:
        facts["features"] = str(clips.features.shape[-1])
    if clips.participants is not None:
        yes, no, unknown = (int((clips.participants[present] == code).sum()) for code in (1, 0, -1))
        facts["participants"] = f"{yes:,} tracks take part, {no:,} do not, {unknown:,} are not marked"
    if clips.roles is not None:
        facts["roles"] = str(len(clips.roles[clips.roles >= 0].unique()))
    counts = Counter(clips.labels)
    unlabelled = counts.pop(None, 0)
    classes = _some([f"{label} {count:,}" for label, count in counts.most_common()], 20)
    facts["labels"] = f"{classes}; {unlabelled:,} unlabelled" if counts else "none"
    if mirrored := sum(label is not None for label in clips.mirrored):
        facts["mirrored"] = f"{mirrored:,} clips may be mirrored"
    if clips.views is not None:
        facts["views"] = f"{int(clips.views.flatten(1).any(1).sum()):,} clips have a camera"
    if clips.attributes:
        facts["attributes"] = ", ".join(clips.attributes)
    return facts


def _some(names: Sequence[str], most: int = 4) -> str:
    return ", ".join([*names[:most], *["..."] * (len(names) > most)])


def _range(values: Tensor | Sequence[float]) -> str:
    ends = (values.min(), values.max()) if isinstance(values, Tensor) else (min(values), max(values))
    low, high = (f"{round(float(end), 4):.7g}" for end in ends)
    return low if low == high else f"{low} to {high}"
