"""A few numbers that say what kind of data clips are, to notice when a model is shown another kind."""

import torch
from torch import Tensor

from gmm_torch.clips import Clips
from gmm_torch.data.normalise import masked_mean, radius

# For each habit: its name in a message, the factor by which it may pass the training range, and the cure.
_HABITS = {
    "size": ("size", 3.0, "Convert the coordinates to the training data's units"),
    "frames": ("count of frames", 1.6, "Cut clips to the same duration and frame rate as the training data"),
    "pace": ("movement a frame for its size", 1.5, "Resample to the training data's frame rate"),
    "tracks": ("count of tracks", 1.4, "Keep the same kinds of object as in training, or fit on such clips"),
}


def _measure(clips: Clips) -> dict[str, Tensor]:
    size, steps = radius(clips), clips.positions.diff(dim=2).norm(dim=-1, keepdim=True)
    pace = masked_mean(steps, clips.mask[..., 1:] & clips.mask[..., :-1], (1, 2))[:, 0] / size
    return {"size": size, "frames": clips.lengths, "pace": pace, "tracks": clips.mask.sum(1).amax(-1)}


@torch.no_grad()
def measure_habits(clips: Clips) -> dict[str, list[float]]:
    """The least and greatest value of each habit over the clips."""
    return {name: [float(values.min()), float(values.max())] for name, values in _measure(clips).items()}


@torch.no_grad()
def find_strangers(clips: Clips, habits: dict[str, list[float]]) -> list[str]:
    """For each clip, how it lies far outside the given habits and what to do; empty if it does not."""
    reasons = [""] * len(clips)
    for name, values in _measure(clips).items():
        if name in habits:
            (what, slack, cure), (low, high) = _HABITS[name], habits[name]
            for n in ((values < low / slack) | (values > high * slack)).nonzero()[:, 0].tolist():
                found = f"its {what} is {float(values[n]):.3g}, against {low:.3g} to {high:.3g} in training"
                reasons[n] = reasons[n] or f"{found}. {cure}."
    return reasons
