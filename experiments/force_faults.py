"""Segmentation of football plays with dropped and interrupted tracks (Li, section 4.5.2).

    python experiments/force_faults.py [TRACKS]

TRACKS has participant flags; without it, plays are simulated. A quarter of the clips are held out. As in the
thesis, one to three tracks are dropped from each training clip, and every track comes and goes, seen five
times as long as it is hidden.
"""

import sys

import torch

import gmm_torch as gm
from gmm_torch.data.augment import break_tracks, drop_tracks

REPEATS = 3
HIDDEN_FRAMES, RATIO = 3, 5


def interrupt(clips: gm.Clips) -> gm.Clips:
    """Hide each track by a birth-death process."""
    seen = [torch.rand(clips.present.shape) < RATIO / (RATIO + 1)]
    for draws in torch.rand(clips.mask.shape[-1] - 1, *clips.present.shape):
        seen.append(seen[-1] ^ (draws < torch.where(seen[-1], 1 / RATIO, 1) / HIDDEN_FRAMES))
    return clips.replace(mask=clips.mask & torch.stack(seen, -1))


def accuracy(model: gm.DrivingForce, clips: gm.Clips) -> float:
    right = (model.predict(clips).participation > 0.5) == clips.participants
    return float(right[clips.present].float().mean())


def main(tracks: str | None = None) -> None:
    torch.manual_seed(0)
    clips = gm.read(tracks) if tracks else gm.simulate()
    held = torch.randperm(len(clips)) < len(clips) // 4
    model = gm.fit(gm.DrivingForce(), interrupt(drop_tracks(clips[~held], 3, least=1)))
    test = gm.Clips.cat([clips[held]] * REPEATS)
    print("| Dropped | Whole | Interrupted | Interrupted, a third under new ids |\n|---|---|---|---|")
    for lost in range(6):
        whole = drop_tracks(test, lost, least=lost)
        forms = (whole, interrupt(whole), interrupt(break_tracks(whole, 1 / 3)))
        print(f"| {lost} |", " | ".join(f"{accuracy(model, each):.3f}" for each in forms), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
