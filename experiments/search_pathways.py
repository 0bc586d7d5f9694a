"""The paper's Table 2 on vehicles and plays, then absent and planted events.

    python experiments/search_pathways.py [FOLDER_WITH_vehicles_AND_football]

Without a folder, both are simulated.
"""

import sys
from pathlib import Path

import pandas as pd
import torch
from omegaconf import OmegaConf

import gmm_torch as gm
from gmm_torch.cli.entry import CONF
from gmm_torch.energy.examples import MANOEUVRES, drive


def scores(queries: gm.Clips, clips: gm.Clips, **settings: object) -> pd.Series:
    """Means over the queries of each class, then over classes; ``error`` is the standard error of top5."""
    table = gm.search(queries, clips, top=len(clips), **settings).table().drop_duplicates(["query", "clip"])
    label = pd.Series(queries.labels + clips.labels, queries.names + clips.names)
    table["label"] = table["query"].map(label)
    table["hit"] = table.label == table["clip"].map(label)
    each = table.assign(kept=table.hit & table.accepted, top5=(table.hit & (table["rank"] <= 5)) / 5)
    each = each.groupby(["label", "query"])[["top5", "kept", "accepted", "hit"]].sum()
    each = each.assign(precision=each.kept / each.accepted, recall=each.kept / each.hit)
    classes = each.assign(f1=2 * each.kept / (each.accepted + each.hit)).groupby("label")
    error = (classes.top5.sem() ** 2).sum() ** 0.5 / classes.ngroups
    return pd.concat([classes.mean().mean(), pd.Series({"error": error})]).drop(["kept", "hit"])


def planted(recordings: int = 20, legs: int = 30) -> str:
    """Seek one simulated U-turn in long drives. A hit is right if it covers most of a U-turn."""
    kinds = torch.randint(len(MANOEUVRES), (recordings, legs), generator=torch.Generator().manual_seed(0))
    clips, bounds = drive([[list(MANOEUVRES)[k] for k in row] for row in kinds.tolist()])
    clip, leg = (kinds == list(MANOEUVRES).index("u_turn")).nonzero().T
    truth = torch.stack([bounds[clip, leg], bounds[clip, leg + 1]], 1)
    found = gm.search(drive([["u_turn"]], seed=1)[0], clips, top=2 * len(clip))
    hits = torch.stack([found.first, found.last], 1)[found.accepted, None]
    shared = hits[..., 1].minimum(truth[:, 1]) - hits[..., 0].maximum(truth[:, 0])
    right = (found.clip[found.accepted, None] == clip) & (2 * shared > truth.diff()[:, 0])
    return (
        f"{len(clip)} U-turns planted in {int(bounds[:, -1].sum())} frames: {len(hits)} hits accepted, "
        f"{int(right.any(1).sum())} of them right, {int(right.any(0).sum())} U-turns found; "
        f"the ends are off by {(hits - truth).abs()[right].float().mean():.1f} frames on average."
    )


def read_tasks(folder: Path) -> dict[str, list[gm.Clips]]:
    """The queries and the collection of each task."""
    cars, plays = folder / "vehicles", folder / "football"
    vehicles = gm.read([cars / "tracks.parquet", cars / "queries.parquet"], cars / "truth-labels.csv")
    return {
        "U-turns": [vehicles[gm.read(cars / f"{name}.parquet").names] for name in ("queries", "tracks")],
        "plays": [
            gm.read(plays / "test-offence.parquet", plays / "truth-labels.csv"),
            gm.read(plays / "train-offence.parquet", plays / "labels.csv"),
        ],
    }


def simulate_tasks() -> dict[str, list[gm.Clips]]:
    vehicles = drive([["u_turn"]] * 10 + [[name] for name in MANOEUVRES] * 100)[0]
    plays = gm.simulate(250, offence_only=True)
    return {"U-turns": [vehicles[:10], vehicles[10:]], "plays": [plays[:50], plays[50:]]}


def main(folder: str | None = None) -> None:
    tasks = read_tasks(Path(folder)) if folder else simulate_tasks()
    names = ("action", "motion", "form", "printed")
    presets = {name: OmegaConf.load(CONF / f"experiment/energy_{name}.yaml").method for name in names}
    for task, (queries, clips) in tasks.items():
        rows = {
            name: scores(queries, clips, **preset) for name, preset in (presets | {"default": {}}).items()
        }
        print(task, pd.DataFrame(rows).T.round(3).to_string(), sep="\n")
    for queries, clips in tasks.values():
        for kind in sorted(set(queries.labels)):
            asked = queries[[label == kind for label in queries.labels]]
            others = clips[[label != kind for label in clips.labels]]
            counts = gm.search(asked, others).table().groupby("query").accepted.sum()
            print(
                f"Without any {kind}, {(counts == 0).sum()} of {len(asked)} such queries accept nothing; "
                f"the mean is {counts.mean():.1f} of {len(others)} clips."
            )
    print(planted())


if __name__ == "__main__":
    main(*sys.argv[1:])
