"""How well the generative model flags a class that it never saw.

    python experiments/generative_novelty.py [CLASS TRACKS LABELS]

The model is fitted on half of the clips, less that class, and asked about all the others.
"""

import sys

from sklearn.metrics import roc_auc_score

import gmm_torch as gm
from gmm_torch.training.validation import split


def main(unseen: str | None = None, tracks: str | None = None, labels: str | None = None) -> None:
    clips = gm.read(tracks, labels=labels) if tracks else gm.simulate(offence_only=True)
    unseen = unseen or clips.classes[0]
    half = split(clips, 2, "game" if "game" in clips.attributes else None, 0)[0][0]
    train = {n for n in half if unseen not in (clips.labels[n], clips.mirrored[n])}
    asked = clips[[n for n in range(len(clips)) if n not in train]]
    evidence = gm.fit(gm.Generative(), clips[sorted(train)]).predict(asked).evidence
    new = [label == unseen for label in asked.labels]
    flagged = evidence["novel"]
    print(
        f"{unseen}: AUROC {roc_auc_score(new, evidence['novelty']):.3f}. Flagged {flagged[new].sum()} of "
        f"{sum(new)}, and {flagged.sum() - flagged[new].sum()} of the {len(new) - sum(new)} others."
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
