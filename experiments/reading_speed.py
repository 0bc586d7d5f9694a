"""Time and peak memory of reading a generated Big Data Bowl week, against ``pandas.read_csv``.

    python experiments/reading_speed.py FOLDER [MILLIONS_OF_ROWS ...]

Each reading runs in a fresh process. Times leave out imports; memory is the peak above them.
"""

import logging
import multiprocessing
import resource
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

PLAYS, TRACKS, FRAMES, SNAP = 100, 23, 58, 6  # a game; short plays, so that most rows are kept


def game(number: int, random: np.random.Generator) -> pd.DataFrame:
    """The tracking of one game in the layout of 2024."""
    play, track, frame = np.indices((PLAYS, TRACKS, FRAMES)).reshape(3, -1)
    ball, stamps = track == TRACKS - 1, pd.date_range("2022-09-08 20:24", periods=PLAYS * 400, freq="100ms")
    rows = {
        "gameId": 2022090800 + number,
        "playId": 50 + 21 * play,
        "nflId": np.where(ball, "NA", (35000 + 100 * (number % 16) + track).astype(str)),
        "displayName": np.where(ball, "football", np.char.add("Player Number", track.astype(str))),
        "frameId": frame + 1,
        "time": stamps.astype(str)[play * 400 + frame],
        "jerseyNumber": np.where(ball, "NA", (track + 1).astype(str)),
        "club": np.where(ball, "football", np.where(track < 11, "BUF", "LA")),
        "playDirection": np.where(play % 2, "left", "right"),
    }
    spans = {"x": 120, "y": 53, "s": 9, "a": 5, "dis": 1, "o": 360, "dir": 360}
    rows |= {name: random.uniform(0, span, len(play)).round(2) for name, span in spans.items()}
    return pd.DataFrame(rows | {"event": np.where(frame + 1 == SNAP, "ball_snap", "NA")})


def write_week(path: Path, millions: float) -> None:
    games, random = round(millions * 1e6 / (PLAYS * TRACKS * FRAMES)), np.random.default_rng(0)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        for number in range(games):
            options = pyarrow.csv.WriteOptions(include_header=number == 0, quoting_style="none")
            pyarrow.csv.write_csv(pa.Table.from_pandas(game(number, random)), file, options)
    plays = pd.MultiIndex.from_product([2022090800 + np.arange(games), 50 + 21 * np.arange(PLAYS)])
    facts = {f"column{n}": random.integers(20, size=len(plays)) for n in range(32)}
    table = plays.to_frame(name=["gameId", "playId"]).assign(possessionTeam="BUF", **facts)
    table.to_csv(path.with_name("plays.csv"), index=False)


def measure(reader: str, path: Path) -> tuple[float, float, float]:
    from gmm_torch.data import read

    logging.disable()
    wall, cpu, held = (
        time.perf_counter(),
        time.process_time(),
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
    )
    (read if reader == "gmm_torch" else pd.read_csv)(path)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    return wall, cpu, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - held) / 2**10


def main(folder: str, *sizes: str) -> None:
    for millions in map(float, sizes or (2, 20)):
        path = Path(folder) / f"{millions:g}" / "tracking_week_1.csv"
        if not path.exists():
            write_week(path, millions)
        for reader in ("pandas", "gmm_torch"):
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                wall, cpu, megabytes = pool.apply(measure, (reader, path))
            print(
                f"{millions:4g} million rows  {reader:10}{wall:6.2f} s {cpu:6.2f} CPU s {megabytes:7.0f} MB"
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
