"""Pick the corner tracks of a KTH action out of moving clutter (Li, section 4.6).

    python experiments/force_clutter.py KTH_FOLDER [SEED]

The fields are learned from the clean video of one person. Another person's action is pasted at a random place
in a larger picture, among wandering cut-outs of a third video, and corners are tracked in the result. A track
belongs to the action if it lies within the pasted part.
"""

import sys
from pathlib import Path

import torch
from omegaconf import OmegaConf
from torch import Tensor

import gmm_torch as gm
from gmm_torch.video import read_frames, track_corners

PAIRS = [
    ("person07_handwaving_d1", "person15_handwaving"),
    ("person15_handwaving", "person07_handwaving_d1"),
    ("person01_boxing_d1", "person04_boxing_d1"),
    ("person04_boxing_d1", "person01_boxing_d1"),
]
PRESET = Path(__file__).parents[1] / "conf/experiment/driving_force_clutter.yaml"
FRAMES, EXAMPLES, SCENES = 30, 10, 6
CANVAS, ACTION, SPRITE, SPRITES = torch.tensor([200, 280]), torch.tensor([120, 90]), 28, 10
TRACKING = {"min_travel": 3, "corners": 400}


def paste(picture: Tensor, part: Tensor, corner: Tensor) -> None:
    """Lay a part on the picture, with edges that fade so that they make no corners of their own."""
    (y, x), (height, width) = corner.tolist(), part.shape[:2]
    down, across = (
        (torch.arange(n).minimum(torch.arange(n).flip(0)) / 6).clamp(max=1) for n in (height, width)
    )
    picture[y : y + height, x : x + width].lerp_(part.float(), (down[:, None] * across)[..., None])


def wander(taken: Tensor) -> Tensor:
    """(FRAMES, 2) corners of a sprite that drifts and sways, clear of the action at ``taken``."""
    time = torch.linspace(0, 1, FRAMES)[:, None]
    while True:
        sway = 6 * torch.randn(2) * (15 * torch.rand(2) * time + 6 * torch.rand(2)).sin()
        path = (torch.rand(2) * CANVAS + 20 * torch.randn(2) * time + sway).long()
        overlaps = ((path + SPRITE > taken) & (path < taken + ACTION)).all(1)
        if (path >= 0).all() and (path + SPRITE <= CANVAS).all() and not overlaps.any():
            return path


def cluttered(action: Tensor, other: Tensor) -> gm.Clips:
    """The flagged corner tracks of one scene."""
    action, corner = action[:, :, 42 : 42 + ACTION[1]], (torch.rand(2) * (CANVAS - ACTION)).long()
    scene = torch.full((FRAMES, *CANVAS, 3), float(action.median()))
    other = (other.float() - other.median() + action.median()).clamp(0, 255)
    for _ in range(SPRITES):
        start, y, x = (int(torch.randint(*span, ())) for span in ((len(other) - FRAMES,), (10, 70), (55, 80)))
        for picture, frame, at in zip(scene, other[start:], wander(corner), strict=False):
            paste(picture, frame[y : y + SPRITE, x : x + SPRITE], at)
    for picture, frame in zip(scene, action, strict=True):
        paste(picture, frame, corner)
    clip = track_corners(scene.byte(), **TRACKING)
    at = clip.positions.flip(-1) - corner
    inside = ((at >= 0) & (at < ACTION)).all(-1) & clip.mask
    return clip.replace(participants=(2 * inside.sum(-1) > clip.mask.sum(-1)).long(), names=("scene",))


def main(folder: str, seed: str = "0") -> None:
    def windows(name: str, count: int) -> tuple[Tensor, ...]:
        return read_frames(next(Path(folder).glob(f"{name}*")), 0, count * FRAMES).split(FRAMES)

    torch.manual_seed(int(seed))
    other, rights = torch.cat(windows("person01_handclapping", 8)), []
    print("| Learned from | Found in | Tracks | Of the action | Right | Action kept | Clutter removed |")
    print("|---|---|---|---|---|---|---|")
    for taught, asked in PAIRS:
        clean = gm.Clips.cat([track_corners(each, **TRACKING) for each in windows(taught, EXAMPLES)])
        model = gm.DrivingForce(**OmegaConf.load(PRESET).method)
        gm.fit(model, clean.replace(participants=clean.present.long()))
        scenes = gm.Clips.cat([cluttered(each, other) for each in windows(asked, SCENES)])
        truth = scenes.participants[scenes.present] == 1
        rights.append((model.predict(scenes).participation[scenes.present] > 0.5) == truth)
        shares = [
            f"{each.float().mean():.3f}"
            for each in (truth, rights[-1], rights[-1][truth], rights[-1][~truth])
        ]
        print("|", " | ".join([taught, asked, str(len(truth)), *shares]), "|", flush=True)
    print(f"Classed rightly: {torch.cat(rights).float().mean():.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
