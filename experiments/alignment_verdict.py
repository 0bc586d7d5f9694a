"""How often the verdict is right, on the benchmark's pairs and on pairs that do not belong together.

    python experiments/alignment_verdict.py BENCHMARK_DATA_FOLDER [--mismatched 40]

A mismatched pair is a source with the next pair's target. The WILDTRACK clips are cut from one recording and
overlap, so there that target is also played backwards.
"""

import argparse
from pathlib import Path

import pandas as pd

import gmm_torch as gm
from gmm_torch.alignment import transfer_errors

# Each task's correspondence, and the error in pixels below which an alignment counts as right.
TASKS = {"align-known": ("ids", 10), "align-anonymous": ("unknown", 10), "align-wildtrack": ("unknown", 40)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--mismatched", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rows = []
    for task, (correspondence, within) in TASKS.items():
        clips, truth = (gm.read(args.folder / task / f"{name}.parquet") for name in ("tracks", "truth"))
        sources, targets = pd.read_csv(args.folder / task / "pairs.csv").to_numpy().T.tolist()
        found = gm.align(clips[sources], clips[targets], correspondence=correspondence, seed=args.seed)
        errors = transfer_errors(found, truth[sources], truth[targets])
        kinds = ["right" if error < within else "wrong" for error in errors]
        rows += [(task, *each) for each in zip(kinds, found.verdict, strict=True)]

        others = clips[[*targets[1:], targets[0]][: args.mismatched]].trim()
        if task == "align-wildtrack":
            others = others.replace(positions=others.positions.flip(2), mask=others.mask.flip(2))
        found = gm.align(clips[sources[: len(others)]], others, correspondence=correspondence, seed=args.seed)
        rows += [(task, "mismatched", verdict) for verdict in found.verdict]
    table = pd.DataFrame(rows, columns=["task", "alignment", "verdict"])
    print(pd.crosstab([table.task, table.alignment], table.verdict))
    print(
        f"The verdict is right for {((table.alignment == 'right') == (table.verdict == 'reliable')).sum()}",
        end="",
    )
    print(f" of {len(table)} pairs.")


if __name__ == "__main__":
    main()
