"""Play recognition by each kernel and classifier of the thesis (Li, Tables 3.1 to 3.8).

    python experiments/dtim_tables.py [TRACKS LABELS]

Without files, plays are simulated. Five folds keep each game whole, if the labels name one. "Tracked" stands
in for the thesis's tracker: jitter, exchanged ids, and a third of the tracks hidden for a while.
"""

import sys
from itertools import product

import pandas as pd
import torch

import gmm_torch as gm
from gmm_torch.data.augment import jitter, swap_tracks
from gmm_torch.data.normalise import radius


def tracked(clips: gm.Clips) -> gm.Clips:
    clips = swap_tracks(jitter(clips, 0.02 * radius(clips)), 0.5)
    middle = (0.2 + 0.6 * torch.rand(*clips.present.shape, 1)) * clips.lengths[:, None, None]
    hidden = (torch.arange(clips.mask.shape[-1]) - middle).abs() < 0.1 * clips.lengths[:, None, None]
    return clips.replace(mask=clips.mask & ~(hidden & (torch.rand_like(middle) < 1 / 3)))


def main(tracks: str | None = None, labels: str | None = None) -> None:
    torch.manual_seed(0)
    true = gm.read(tracks, labels=labels) if tracks else gm.simulate(100, offence_only=True)
    split_by = "game" if "game" in true.attributes else None
    rows: dict[str, dict[str, str]] = {}
    for (name, clips), interaction, classifier, kernel in product(
        {"True": true, "Tracked": tracked(true)}.items(),
        ("distance", "velocity"),
        ("nearest", "svm", "density"),
        ("identity", "learned"),
    ):
        model = gm.DTIM(roles="position", interactions=[interaction], classifier=classifier, kernel=kernel)
        found = gm.evaluate(model, clips, split_by=split_by, progress=False)
        figure = f"{found['balanced_accuracy']:.2f} ({found['balanced_accuracy_spread']:.2f})"
        rows.setdefault(f"{name}, {interaction}", {})[f"{classifier}, {kernel}"] = figure
        if (classifier, kernel) == ("density", "learned"):
            confusion = pd.DataFrame(found["confusion"], found["classes"], found["classes"])
            print(f"{name}, {interaction}: rows are the true classes\n{confusion.to_string()}\n", flush=True)
    print(f"Balanced accuracy (deviation between folds)\n{pd.DataFrame(rows).T.to_string()}")


if __name__ == "__main__":
    main(*sys.argv[1:])
