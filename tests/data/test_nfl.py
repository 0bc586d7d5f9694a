"""Fixtures written from the published headers: two games that both have a play 75, going opposite ways."""

import csv
import itertools

import pandas as pd
import pytest
import torch

import gmm_torch as gm

Y2021 = "time x y s a dis o dir event nflId displayName jerseyNumber position frameId team gameId playId"
Y2023 = "gameId playId nflId frameId time jerseyNumber team playDirection x y s a dis o dir event"
Y2024 = Y2023.replace("nflId", "nflId displayName").replace("team", "club")
HEADERS = {
    2019: "time x y s dis dir event nflId displayName jerseyNumber team frame.id gameId playId",
    2021: f"{Y2021} playDirection route",
    2022: f"{Y2021} playDirection".replace("frameId team", "team frameId"),
    2023: Y2023,
    2024: Y2024,
    2025: Y2024.replace("frameId", "frameId frameType"),
}
HIGHLIGHT = "gameId playId playType season week playDirection possessionFlag frame displayName nflId time x y"
# Each track's team and, with the offence attacking +x, where it stands at the snap.
TRACKS = {"101": ("KC", 48, 20), "102": ("KC", 45, 30), "201": ("SF", 52, 21), None: (None, 50, 25)}
GAMES = {"2020090100": ("right", "KC", "SF"), "2020090101": ("left", "SF", "KC")}  # direction, home, away
SNAP = 4
EXPECTED = torch.tensor([[[x + t / 2, y + t / 4] for t in range(41)] for _, x, y in TRACKS.values()])


def tracking(year, columns=None):
    rows = []
    for game, track, frame in itertools.product(GAMES, TRACKS, range(1, 50)):
        (direction, home, _), (team, x, y), t = GAMES[game], TRACKS[track], frame - SNAP
        x, y = x + t / 2, y + t / 4
        x, y = (120 - x, 160 / 3 - y) if direction == "left" else (x, y)
        side = team if year > 2022 else "home" if team == home else "away"
        side = side if track else "ball" if year == 2019 else "football"
        rows.append(
            dict.fromkeys(["frame", "frameId", "frame.id"], frame)
            | {"gameId": game, "playId": 75, "nflId": track, "team": side, "club": side, "x": x, "y": y}
            | {"playDirection": direction, "displayName": f"P. Layer{track}" if track else "ball"}
            | {"event": None if t else "ball_snap", "frameType": "SNAP" if not t else "OTHER"}
            | {
                "time": f"2020-09-01 18:00:{frame / 10:06.3f}",
                "possessionFlag": track and float(team == "KC"),
            }
        )
    return pd.DataFrame(rows).reindex(columns=(columns or HEADERS[year]).split())


@pytest.fixture
def season(saved, tmp_path):
    """A folder with plays.csv and games.csv."""
    plays = {
        "gameId": list(GAMES),
        "playId": 75,
        "possessionTeam": "KC",
        "offenseFormation": ["PISTOL", "NA"],
    }
    saved(pd.DataFrame(plays), "plays.csv")
    games = [(game, home, away) for game, (_, home, away) in GAMES.items()]
    saved(pd.DataFrame(games, columns=["gameId", "homeTeamAbbr", "visitorTeamAbbr"]), "games.csv")
    return tmp_path


def assert_plays(clips):
    assert clips.names == ("2020090100_75", "2020090101_75")
    assert clips.track_ids == (("101", "102", "201"),) * 2
    assert clips.participants.tolist() == [[1, 1, 0]] * 2
    assert clips.first_frames == (SNAP, SNAP)
    assert clips.attributes["game"] == tuple(GAMES)
    torch.testing.assert_close(clips.positions, EXPECTED[:3].expand(2, -1, -1, -1))


@pytest.mark.parametrize("year", HEADERS)
def test_every_year_gives_the_same_plays(year, season, saved, said):
    saved(tracking(year), "week1.csv")
    clips = gm.read(season, label="offenseFormation")
    assert_plays(clips)
    assert clips.labels == ("PISTOL", None)
    assert "rows of the ball: 98" in said()
    assert "rows outside the 41 frames from the snap: 48" in said()


COPIES = {
    "NA": lambda t: t.to_csv(index=False, na_rep="NA"),
    "None": lambda t: t.fillna({"event": "None"}).to_csv(index=False),
    "float ids and an index": lambda t: t.astype({"nflId": float}).to_csv(),
    "quoted after a mark": lambda t: "\ufeff" + t.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "times cut to the minute": lambda t: t.assign(time="9/1/2020 18:00").to_csv(index=False),
    "decimal commas, reversed": lambda t: t[::-1].to_csv(index=False, sep=";", decimal=","),
    "the snap in frameType alone": lambda t: t.assign(event=None).to_csv(index=False),
}


@pytest.mark.parametrize("copy", COPIES)
def test_users_copies(copy, season, saved):
    assert_plays(gm.read(saved(COPIES[copy](tracking(2025)), "week1.csv")))


def test_plays_may_be_given_as_labels(season):
    clips = gm.read(tracking(2022), labels=season / "plays.csv", label="offenseFormation")
    assert_plays(clips)
    assert clips.labels == ("PISTOL", None)


def test_the_window_the_ball_and_the_offence_can_be_chosen(season, saved):
    path = saved(tracking(2024), "week1.csv")
    later = gm.read(path, offset=15, window=10, ball=True)
    torch.testing.assert_close(later.positions[1], EXPECTED[:, 15:25])
    assert (later.track_ids[1][3], later.participants[1].tolist()) == ("ball", [1, 1, 0, 0])
    assert gm.read(path, participants_only=True).track_ids == (("101", "102"),) * 2


def test_a_play_that_begins_after_the_snap_is_counted(season, saved, said):
    path = saved(tracking(2024).query("playDirection == 'left' or frameId > 10"), "week1.csv")
    assert gm.read(path).names == ("2020090101_75",)
    assert "plays without a snap (data.event=first starts at the first frame): 1" in said()
    assert gm.read(path, event="first").first_frames == (11, 1)


def test_without_plays_nothing_is_guessed(saved, said):
    assert gm.read(saved(tracking(2021))).participants is None
    assert "Plays whose offence is not known" in said()
    with pytest.raises(gm.InputError, match="direction is not known"):
        gm.read(saved(tracking(2019)))


@pytest.mark.parametrize(
    ("kind", "description", "label", "mirrored"),
    [
        ("rush", "(1:00) A.Back left tackle for 9 yards.", "run_left", "run_right"),
        ("rush", "A.Back right end, pushed out.", "run_right", "run_left"),
        ("rush", "A.Back left guard for 2 yards.", "run_inside", "run_inside"),
        ("rush", "Q.Back scrambles left end.", "pass", "pass"),
        ("pass", "Q.Back pass deep left to W.Out.", "pass", "pass"),
        ("rush", "A.Back to SF 10.", None, None),
    ],
)
def test_highlights_carry_their_own_labels(kind, description, label, mirrored, saved):
    rows = tracking(2019, f"{HIGHLIGHT} event").assign(
        playType=f"play_type_{kind}", playDescription=description
    )
    rows.loc[rows.nflId == "102", "frame"] += 3  # a track that was seen earlier counts its own frames
    clips = gm.read(saved(rows.to_csv(sep="\t", index=False), "play.tsv"))
    assert_plays(clips)
    assert (clips.labels[0], clips.mirrored[0], clips.attributes["play_type"][0]) == (label, mirrored, kind)
