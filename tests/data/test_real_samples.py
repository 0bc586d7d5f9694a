"""Real files against counts made with the standard library alone."""

import csv
import io
import json
import re
import tarfile

import pytest

import gmm_torch as gm
from gmm_torch.data.normalise import masked_mean


@pytest.fixture
def samples(shared):
    return shared / "samples"


def left_out(log):
    return sum(int(n.replace(",", "")) for n in re.findall(r"Left out, rows .*: ([\d,]+)", log))


def test_highlights(samples, said):
    total, windows = 0, {}
    with tarfile.open(samples / "ngs-highlights.tar.xz") as archive:
        for member in archive:
            if member.isfile() and "index" not in member.name:
                head, *rows = csv.reader(io.TextIOWrapper(archive.extractfile(member)), delimiter="\t")
                name, time, event = map(head.index, ("displayName", "time", "event"))
                snap = min(row[time] for row in rows if row[event] in ("ball_snap", "snap_direct", "kickoff"))
                times = set(sorted({row[time] for row in rows if row[time] >= snap})[:41])
                seen = {(row[name], row[time]) for row in rows if row[time] in times and row[name] != "ball"}
                total, windows[f"{rows[0][0]}_{rows[0][1]}"] = total + len(rows), len(seen)
    clips = gm.read(samples / "ngs-highlights.tar.xz")
    assert dict(zip(clips.names, clips.mask.sum((1, 2)).tolist(), strict=True)) == windows
    assert clips.mask.sum() + left_out(said()) == total
    offence, defence = (masked_mean(clips.positions[:, :, 0], clips.participants == n, 1) for n in (1, 0))
    assert (offence[:, 0] < defence[:, 0]).all()


@pytest.mark.parametrize(
    "name",
    [
        *(f"mot/TUD-{place}/{kind}.txt" for place in ("Campus", "Stadtmitte") for kind in ("gt", "test")),
        "eth-hotel/obsmat.txt",
    ],
)
def test_pedestrians(name, samples):
    rows = [
        list(map(float, line.replace(",", " ").split())) for line in (samples / name).read_text().splitlines()
    ]
    clips = gm.read(samples / name)
    assert clips.mask.sum() == len(rows)
    assert set(clips.track_ids[0]) == {str(int(row[1])) for row in rows}
    centres = [(r[2], r[4]) if "eth" in name else (r[2] + r[4] / 2, r[3] + r[5] / 2) for r in rows]
    assert clips.positions.double().sum((0, 1, 2)).tolist() == pytest.approx(
        [sum(axis) for axis in zip(*centres, strict=True)]
    )


def test_last_row(samples, said):
    rows = list(csv.DictReader((samples / "soccer/last-row.csv").read_text().splitlines()))
    clips = gm.read(samples / "soccer/last-row.csv")
    assert clips.mask.sum() == sum(row["player"] != "0" for row in rows) == len(rows) - left_out(said())
    assert clips.participants.sum() == len({row["player"] for row in rows if row["team"] == "attack"})


def in_metrica(line):
    return sum(cell != "NaN" for cell in line.split(",")[3:-2]) // 2 if line[0].isdigit() else 0


def in_tracab(line):
    frame, players, *_ = line.split(":")
    in_play = 1848508 <= int(frame) <= 1916408 or 1942114 <= int(frame) <= 2017933  # the two periods
    return in_play * sum(player[:2] in ("0,", "1,") for player in players.split(";"))


@pytest.mark.parametrize(
    ("provider", "files", "count"),
    [
        ("metrica", ["metrica_home.csv", "metrica_away.csv"], in_metrica),
        ("tracab", ["tracab_meta.xml", "tracab_raw.dat"], in_tracab),
        (
            "skillcorner",
            ["skillcorner_meta_data.json", "skillcorner_v3_raw_data.jsonl"],
            lambda line: len(json.loads(line)["player_data"]),
        ),
    ],
)
def test_soccer_providers(provider, files, count, samples):
    paths = [samples / "soccer" / name for name in files]
    lines = [line for path in paths if "meta" not in path.name for line in path.read_text().splitlines()]
    assert gm.read(paths, provider=provider).mask.sum() == sum(map(count, filter(None, lines)))
