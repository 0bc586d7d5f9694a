"""One way to fit every method."""

from pathlib import Path
from typing import Any

import torch

from gmm_torch.clips import Clips
from gmm_torch.data.habits import measure_habits
from gmm_torch.model import Model


def fit[M: Model](
    model: M,
    clips: Clips,
    seed: int = 0,
    progress: bool = True,
    checkpoint: str | Path | None = None,
    **trainer: Any,
) -> M:
    """Fit ``model`` afresh on the clips' device, and return it ready to predict.

    Args:
        seed: one seed gives one result; the caller's random state is left as it was.
        progress: show a progress bar.
        checkpoint: a file that holds the gradient steps' state until they end. An interrupted fit that
            is run again with the same data and settings resumes from it.
        trainer: passed to Lightning's ``Trainer``.
    """
    with torch.random.fork_rng([clips.device] if clips.device.type == "cuda" else []), torch.enable_grad():
        torch.manual_seed(seed)
        draw = model.train().prepare(clips)
        model.habits = measure_habits(clips)
        if model.steps:
            from gmm_torch.training.descent import descend  # Lightning takes seconds to import

            descend(model, draw, clips, seed, progress, checkpoint, trainer)
        model.to(clips.device).eval().finish(clips)
    return model
