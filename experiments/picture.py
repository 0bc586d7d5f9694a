"""Draw the README's picture from simulated plays: ``python experiments/picture.py docs/picture.png``."""

import sys

import torch
from matplotlib.figure import Figure

import gmm_torch as gm
from gmm_torch import report
from gmm_torch.alignment import Aligner, refilm


def main(path: str) -> None:
    torch.manual_seed(0)
    plays = gm.simulate(101, seed=3)
    known, play = plays[1:], plays[0]
    model = gm.fit(gm.DrivingForce(steps=100), known)
    label = gm.fit(gm.DTIM(steps=150), known).predict(play).labels[0]
    alignment = gm.align(*refilm(play, Aligner()))

    figure = Figure(figsize=(12, 3.7), layout="constrained")
    named, forces, aligned = figure.subplots(1, 3)
    report.plot_clip(named, play, "football", model.predict(play).participation)
    report.plot_forces(forces, model.field(play), 20, play, arrows=16)
    report.plot_alignment(aligned, alignment)
    low, high = play.positions.flatten(0, 2).aminmax(dim=0)
    (x, y), reach = ((low + high) / 2).tolist(), float((high - low)[1]) / 2 + 2
    for ax in (named, forces):
        ax.set(xlim=(x - 1.2 * reach, x + 1.2 * reach), ylim=(y - reach, y + reach))
    aligned.set(adjustable="datalim", box_aspect=1 / 1.2)
    aligned.invert_yaxis()
    titles = [
        f"What, and who: {label.replace('_', ' ')}",
        "The forces that drive them",
        "Two cameras, aligned",
    ]
    for ax, title in zip(figure.axes, titles, strict=True):
        ax.set(title=title, xticks=[], yticks=[])
    figure.savefig(path, dpi=90)


if __name__ == "__main__":
    main(*sys.argv[1:])
