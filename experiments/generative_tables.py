"""Recognition and segmentation through unknown cameras (Li, Tables 6.1 and 6.2, Figure 6.3).

    python experiments/generative_tables.py [TRACKS LABELS VIEWS]

Without files, plays are simulated. A fifth of the clips are held out and shown through their own cameras,
with all, half or none of their bystanders.
"""

import sys

import pandas as pd
import torch

import gmm_torch as gm
from gmm_torch.data.augment import project
from gmm_torch.training.validation import split, summarise

FORMS = {
    "Printed": {"inference": "monte_carlo"},
    "Random view": {"inference": "monte_carlo", "view_source": "training"},
    "Nearest player": {"inference": "monte_carlo", "matching": "nearest"},
    "Default": {},
}


def thinned(clips: gm.Clips, share: float) -> gm.Clips:
    """The clips with about this share of their bystanders."""
    kept = (clips.participants != 0) | (torch.rand(clips.present.shape) < share)
    return clips.replace(mask=clips.mask & kept[..., None])


def main(tracks: str | None = None, labels: str | None = None, views: str | None = None) -> None:
    torch.manual_seed(0)
    clips = gm.read(tracks, labels=labels, views=views) if tracks else gm.simulate(views=True)
    train, test = (
        clips[rows] for rows in split(clips, 5, "game" if "game" in clips.attributes else None, 0)[0]
    )
    shown = {share: thinned(project(test, test.views), share) for share in (0, 0.5, 1)}
    rows: dict[str, dict[str, str]] = {}
    for name, settings in FORMS.items():
        model = gm.fit(gm.Generative(**settings), train, progress=False)
        for share, pictures in shown.items():
            prediction = model.predict(pictures)
            found = summarise([prediction], clips.classes)
            rows.setdefault(name, {})[f"{share:.0%} of bystanders"] = (
                f"{found['balanced_accuracy']:.2f} / {found['segmentation']:.3f}"
            )
        table = pd.DataFrame(found["confusion"], found["classes"], found["classes"])
        group = (pictures.participants == 1) & pictures.present
        kept = ((prediction.participation > 0.5) & group).sum(1) / group.sum(1)
        table["participants found"] = pd.Series(kept).groupby(list(pictures.labels)).mean().round(3)
        print(f"{name}: rows are the true classes\n{table.to_string()}\n", flush=True)
    print(f"Recognition / segmentation of {len(test)} clips\n{pd.DataFrame(rows).T.to_string()}")


if __name__ == "__main__":
    main(*sys.argv[1:])
