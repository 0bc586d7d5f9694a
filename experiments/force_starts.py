"""Find the snap in longer recordings by the driving-force fields (Li, section 4.7).

    python experiments/force_starts.py MODEL NFL_FOLDER

MODEL was fitted on plays that begin at the snap. Each recording begins three seconds before it.
"""

import sys

import torch

import gmm_torch as gm
from gmm_torch.driving_force import find_starts

LEAD = 30


def main(path: str, folder: str) -> None:
    model = gm.load(path)
    recordings = gm.read(folder, offset=-LEAD, window=model.learned["frames"] + LEAD + 20)
    snaps = torch.tensor(gm.read(folder, window=2)[list(recordings.names)].first_frames)
    errors = (find_starts(model, recordings).frames - snaps).abs()
    print(
        f"{len(errors)} plays: median error {errors.median():g} frames, {(errors <= 5).sum()} within 5 frames"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
