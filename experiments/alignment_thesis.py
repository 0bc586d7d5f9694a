"""Table 5.1 and Figure 5.6: the baselines, SIS and SG-SIS on pairs of football plays.

    python experiments/alignment_thesis.py [TRACKS LABELS] [--pairs 40] [--plot curves.png]

Clips must have the same count of tracks and frames; without files, plays are simulated. A real pair is two
plays of one type through two simulated cameras, with players matched by where they line up. A planted pair is
one play filmed twice.
"""

import argparse
import time
from pathlib import Path

import pandas as pd
import torch
from alignment_presets import preset
from torch import Tensor

import gmm_torch as gm
from gmm_torch.alignment import Aligner, Alignment, refilm
from gmm_torch.data import augment
from gmm_torch.data.resampling import interpolate


def real_pairs(plays: gm.Clips, count: int) -> tuple[gm.Clips, gm.Clips]:
    """Plays of one type, filmed, with track p of the one in the place of track p of the other."""
    order = sorted(torch.randperm(len(plays)).tolist(), key=lambda n: str(plays.labels[n]))
    pairs = [
        (a, b) for a, b in zip(order[::2], order[1::2], strict=False) if plays.labels[a] == plays.labels[b]
    ]
    first, second = (
        plays.positions[rows] for rows in torch.tensor(pairs)[torch.randperm(len(pairs))[:count]].T
    )
    formations = [each[:, :, 0] - each[:, :, 0].median(1, keepdim=True).values for each in (first, second)]
    second = second.take_along_dim(gm.kernels.assign(torch.cdist(*formations) ** 2)[..., None, None], 1)
    source, target = (gm.Clips(each) for each in (first, second))
    return tuple(augment.project(each, augment.random_views(each, turn=0.5)) for each in (source, target))


def residuals(found: Alignment) -> Tensor:
    """(N,) mean distance in the target's pixels over all its frames, with the source held beyond its ends."""
    moved = found.apply(interpolate(found.source.positions, found.source.mask, found.warp)[0])
    return (moved - found.target.positions).norm(dim=-1).mean((1, 2))


def compare(source: gm.Clips, target: gm.Clips, particles: int) -> dict[str, Tensor]:
    """Print the table and the iterations that SG-SIS needs; return the convergence curves."""
    rows, curves = {}, {}
    for name in ("affine_time", "dtw", "sis", "sg_sis", "default"):
        start = time.process_time()
        found = gm.align(source, target, preset(name, particles, correspondence="ids"))
        errors, curves[name] = residuals(found), found.curve
        figures = {"mean": errors.mean(), "deviation": errors.std(), "median": errors.median()}
        rows[name] = {k: float(v) for k, v in figures.items()} | {"cpu seconds": time.process_time() - start}
    print(pd.DataFrame(rows).T.round(2))
    needed = (curves["sg_sis"] > curves["sis"][:, -1:]).sum(1)
    last = curves["sis"].shape[1] - 1
    print(
        f"SG-SIS reaches the cost that SIS has after {last} iterations in a median of {needed.median()}, "
        f"and sooner than {last} for {(needed < last).sum()} of {len(needed)} pairs.\n"
    )
    return {name: curves[name].mean(0) for name in ("sis", "sg_sis")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="tracks and labels")
    parser.add_argument("--pairs", type=int, default=40)
    parser.add_argument("--particles", type=int, default=1000)
    parser.add_argument("--plot", type=Path, help="where to draw the mean convergence curves")
    args = parser.parse_args()
    torch.manual_seed(0)
    plays = gm.read(*args.files) if args.files else gm.simulate(offence_only=True)
    real = real_pairs(plays, args.pairs)
    filmed = refilm(plays[: args.pairs], Aligner())
    curves = {}
    for kind, pair in {"real": real, "planted": [augment.jitter(each, 1) for each in filmed]}.items():
        print(f"{kind} pairs")
        curves |= {f"{name}, {kind}": curve for name, curve in compare(*pair, args.particles).items()}
    table = pd.DataFrame(curves).rename_axis("iteration")
    print(table.round(4))
    if args.plot:
        table.plot(logy=True, ylabel="lowest cost so far").figure.savefig(args.plot)


if __name__ == "__main__":
    main()
