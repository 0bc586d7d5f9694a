"""Typed words reach the verb as they were typed."""

import subprocess
import sys

import pandas as pd
import pytest

from gmm_torch.cli import main

TRACKS = "clip,track,frame,x,y\na,1,0,1,2\na,1,2,2,2\na,1,2,2,2\na,1,3,3,2\nb,1,0,NA,2\nb,2,0,5,5\n"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "name", ["week 1, (copy) a=b", "[2024]", '{it\'s} "é" #1 ${x}', "007", "1e3", "true", "back\\slash\\"]
)
def test_awkward_paths(name, tmp_path):
    (tmp_path / name).mkdir()
    (tmp_path / name / "tracks.csv").write_text(TRACKS)
    (tmp_path / f"{name}.csv").write_text("clip,label\na,run\n")
    main(["inspect", f"data.tracks={name}", f"data.labels={name}.csv", f"out={name}"])
    assert pd.read_parquet(tmp_path / name / "tidy.parquet").label.tolist()[:3] == ["run"] * 3


def test_a_missing_awkward_path_is_named():
    with pytest.raises(SystemExit, match=r"^error: a, \[b\]=c.csv: there is no such file"):
        main(["inspect", "data.tracks=a, [b]=c.csv"])


def test_a_folder_named_like_a_number_does_not_make_numbers_text(tmp_path):
    (tmp_path / "3").mkdir()
    main(["inspect", "data.simulate.count=3", "seed=3", "out=o"])
    assert pd.read_parquet("o/tidy.parquet")["clip"].nunique() == 3


def test_lists_columns_and_the_decimal_comma(tmp_path):
    for name in "ab":
        (tmp_path / f"{name} 1.csv").write_text("team;no;frame;Ost (m);y\nred;7;0;1,250;2\n")
    columns = ["data.columns.track=[team,no]", "data.columns.x=Ost (m)"]
    main(["inspect", "data.tracks=[a 1.csv,b 1.csv]", *columns, "data.decimal=,", "out=o"])
    rows = pd.read_parquet("o/tidy.parquet")[["clip", "track", "x"]]
    assert rows.to_numpy().tolist() == [["a 1", "red_7", 1.25], ["b 1", "red_7", 1.25]]


def test_inspect_says_what_it_read_and_left_out(tmp_path, capsys):
    (tmp_path / "tracks.csv").write_text(TRACKS)
    main(["inspect", "data.tracks=tracks.csv"])
    said = " ".join("".join(capsys.readouterr()).split())
    for fact in ("clips 2: a, b", "rows 4, and 1 missing", "without a position: 1", "repeat another: 1"):
        assert fact in said
    assert len(list(tmp_path.glob("outputs/inspect/*/tidy.parquet"))) == 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("fti", "no command 'fti'"),
        ("inspect seed=one", "seed=one: give a whole number"),
        ("inspect device=tpu", "device=tpu cannot be used"),
        ("inspect data.labels=a.csv", "Give data.tracks=FILE too"),
        ("fit devices=0", "devices=0"),
        ("fit trainer.devices=2", "give devices=N"),
        ("fit trainer.speed=2 data.simulate.count=5", "no argument 'speed'"),
    ],
)
def test_wrong_words_get_a_plain_error(words, message):
    with pytest.raises(SystemExit, match=f"^error: .*{message}"):
        main(words.split())


@pytest.mark.parametrize(
    ("words", "shown"), [(["--help"], "gmm-torch fit"), (["fit", "--help"], "driving_force")]
)
def test_help_does_not_import_torch(words, shown):
    command = [sys.executable, "-X", "importtime", "-m", "gmm_torch", *words]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert shown in done.stdout
    assert "gmm_torch.cli" in imported
    assert not imported & {"torch", "pandas", "lightning"}
