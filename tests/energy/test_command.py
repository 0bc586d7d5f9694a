from pathlib import Path

import pandas as pd
import pytest

import gmm_torch as gm
from gmm_torch.cli import main
from gmm_torch.cli.entry import CONF
from gmm_torch.data import to_table
from gmm_torch.energy import Index, retrieval_metrics
from gmm_torch.energy.examples import MANOEUVRES, drive


@pytest.fixture
def cars(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    clips = drive([[name] for name in MANOEUVRES] * 6)[0]
    clips = clips.replace(names=tuple(f"{label} {n}" for n, label in enumerate(clips.labels)))
    to_table(clips).to_csv("cars.csv", index=False)
    to_table(drive([["u_turn"]], seed=1)[0].replace(names=("mine",))).to_csv("query.csv", index=False)


def test_an_index_answers_as_the_tracks_do(cars):
    main(["search", "data.tracks=cars.csv", "save_index=true", "method.mirroring=false", "out=index"])
    main(["search", "index=index/index.pt", "query=query.csv", "top=9", "out=a"])
    main(["search", "data.tracks=cars.csv", "method.mirroring=false", "query=query.csv", "top=9", "out=b"])
    table = pd.read_csv("a/matches.csv")
    pd.testing.assert_frame_equal(table, pd.read_csv("b/matches.csv"))
    assert list(table)[:7] == ["query", "clip", "rank", "score", "accepted", "start", "end"]
    assert table["rank"].tolist() == list(range(1, 10)) and table.score.is_monotonic_decreasing
    assert table.accepted.tolist() == table["clip"].str.startswith("u_turn").tolist()
    assert "u_turn 3" in Path("a/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("preset", sorted(path.stem for path in CONF.glob("experiment/energy_*")))
def test_a_named_clip_finds_the_others_under_each_preset(cars, preset):
    main(["search", "data.tracks=cars.csv", "query=u_turn 3", f"experiment={preset}", "out=a"])
    assert set(pd.read_csv("a/matches.csv")["clip"]) == set(pd.read_csv("cars.csv")["clip"]) - {"u_turn 3"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["data.tracks=cars.csv"], "Give query"),
        (["data.tracks=cars.csv", "query=absent.csv"], "neither a file nor a clip"),
        (["index=cars.csv", "query=query.csv"], "not a gmm-torch index"),
        (["index=cars.csv", "data.tracks=cars.csv", "query=query.csv"], "not both"),
    ],
)
def test_mistakes_are_explained(cars, words, message):
    with pytest.raises(SystemExit, match=message):
        main(["search", *words, "out=a"])


def test_an_index_of_the_first_format_still_answers():
    """The file is Index(drive([[name] for name in MANOEUVRES])[0]).save(...)."""
    index = Index.load(Path(__file__).with_name("index-1.pt"))
    found = gm.search(drive([[name] for name in MANOEUVRES])[0], index, top=1)
    assert found.clip.tolist() == list(range(5)) and (found.score > 0.99).all()


def test_real_u_turns_find_each_other(shared):
    folder = shared / "bench/data/vehicles"
    clips = gm.read([folder / "tracks.parquet", folder / "queries.parquet"], folder / "truth-labels.csv")
    assert retrieval_metrics(clips[::3], gm.energy.Search(within=False))["top5"] > 0.95
