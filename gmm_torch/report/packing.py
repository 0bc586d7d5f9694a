"""Clips as compact text that a page can decode one clip at a time."""

from base64 import b64encode
from typing import Any

import torch
from torch import Tensor

from gmm_torch.clips import Clips

POINTS = 3_000_000  # positions kept of a batch; beyond this, frames are thinned evenly
_FEWEST_KEYS = 6
_UNSEEN = 65535


@torch.no_grad()
def pack(clips: Clips, participation: Tensor | None = None) -> dict[str, Any]:
    """A JSON-ready record of the clips, with positions as 16-bit shares of each clip's bounding box.

    ``points`` holds, clip after clip, (tracks, keys, 2) numbers. Key k of a clip is its instant
    ``round(k (length - 1) / (keys - 1))``. ``shades`` holds a byte a track, the (N, P) ``participation`` or
    else the clips' own flags, in hundredths, and ``flags`` those flags; 255 is unknown.
    """
    counts = torch.tensor([len(ids) for ids in clips.track_ids], dtype=torch.long, device=clips.device)
    lengths = clips.lengths.clamp_min(1)
    most = min(clips.mask.shape[2], max(_FEWEST_KEYS, POINTS // max(int(counts.sum()), 1)))
    keys, key = lengths.clamp_max(most), torch.arange(most, device=clips.device)
    instants = (key * (lengths - 1)[:, None].double() / (keys - 1).clamp_min(1)[:, None] + 0.5).long()
    instants = instants.minimum(lengths[:, None] - 1)[:, None].expand(-1, clips.mask.shape[1], -1)
    seen = clips.mask.gather(2, instants)
    xy = torch.stack([axis.gather(2, instants) for axis in clips.positions.unbind(-1)])

    low = xy.where(seen, torch.inf).amin((2, 3), keepdim=True).nan_to_num(posinf=0)
    high = xy.where(seen, -torch.inf).amax((2, 3), keepdim=True).nan_to_num(neginf=0)
    levels = ((xy - low) / (high - low).where(high > low, 1) * (_UNSEEN - 1)).round().where(seen, _UNSEEN)
    real = torch.arange(clips.mask.shape[1], device=clips.device) < counts[:, None]
    kept = (real[..., None] & (key < keys[:, None])[:, None]).cpu().numpy()
    x, y = levels.cpu().numpy().astype("<u4")

    flags = torch.full_like(real, -1, dtype=torch.long) if clips.participants is None else clips.participants
    shades = flags if participation is None else participation.to(clips.device)
    names = {ids: n for n, ids in enumerate(dict.fromkeys(clips.track_ids))}
    return {
        "names": clips.names,
        "labels": clips.labels,
        "boxes": clips.sizes is not None,
        "idLists": list(names),
        "ids": [names[ids] for ids in clips.track_ids],
        "lengths": lengths.tolist(),
        "keys": keys.tolist(),
        "first": [float(frame) for frame in clips.first_frames],
        "step": [float(step) for step in clips.frame_steps],
        "bounds": [float(f"{v:.12g}") for v in torch.cat([low, high]).flatten(1).T.flatten().tolist()],
        "points": b64encode((x | y << 16)[kept].astype("<u4")).decode(),
        "shades": _hundredths(shades[real]),
        "flags": _hundredths(flags[real]),
    }


def _hundredths(values: Tensor) -> str:
    return b64encode((100.0 * values).round().where(values >= 0, 255).byte().cpu().numpy().tobytes()).decode()
