import numpy as np
import pandas as pd
import pytest
import torch

import gmm_torch as gm
from gmm_torch.data import to_table
from gmm_torch.data.names import VIEW


def test_ragged_tracks_are_padded_and_masked(tidy):
    clips = gm.read(tidy)
    assert (clips.names, clips.track_ids) == (("007", "12"), (("2", "10"), ("2",)))
    assert clips.mask.int().tolist() == [[[0, 1, 1, 1], [1, 1, 0, 1]], [[1, 1, 0, 0], [0, 0, 0, 0]]]
    assert clips.positions[0, 1, 3].tolist() == [23.5, -7.5]
    assert not clips.positions[~clips.mask].any()


def test_a_data_frame_is_not_changed_and_may_be_indexed(tidy):
    before = tidy.copy()
    assert gm.read(tidy.set_index(["clip", "frame"])).positions.equal(gm.read(tidy).positions)
    pd.testing.assert_frame_equal(tidy, before)


def test_the_tidy_table_gives_the_clips_back(tmp_path):
    clips = gm.simulate(5, frames=4)
    clips = clips.replace(sizes=torch.rand(5, 22, 4, 2), features=torch.rand(5, 22, 4, 11))
    to_table(clips).to_parquet(tmp_path / "tidy.parquet")
    again = gm.read(tmp_path / "tidy.parquet")
    for name in ("positions", "mask", "sizes", "features", "participants", "roles"):
        assert getattr(again, name).equal(getattr(clips, name)), name
    for name in ("names", "track_ids", "labels", "mirrored", "attributes"):
        assert getattr(again, name) == getattr(clips, name), name


def test_a_folder_names_clips_after_files_and_counts_what_it_skips(tidy, saved, tmp_path, said):
    for name, rows in tidy.groupby("clip"):
        saved(rows.drop(columns="clip"), f"day/{name}.csv")
    saved("clip,label\nday/12,run\n", "labels.csv")
    saved("About these", "README.md")
    clips = gm.read(tmp_path, labels=tmp_path / "labels.csv")
    assert (clips.names, clips.labels) == (("day/007", "day/12"), (None, "run"))
    assert "files named labels.csv that hold no tracks: 1" in said()
    assert "files that are not tables: 1" in said()
    assert "without a label: 1 of 2" in said()


def test_a_mapping_names_columns_and_joins_ids():
    rows = pd.DataFrame({"side": ["a", "b"], "shirt": 7, "tick": 3, "east": [1.0, 2], "north": 5, "x": 99})
    clips = gm.read(rows, columns={"track": ["side", "shirt"], "frame": "tick", "x": "East", "y": "north"})
    assert clips.track_ids == (("a_7", "b_7"),)
    assert clips.positions.flatten().tolist() == [1, 5, 2, 5]


def test_plays_are_numbered_within_games():
    rows = pd.DataFrame({"game_id": [1, 2], "play_id": 5, "player_id": 1, "frame": 0, "x": [1, 2], "y": 0})
    assert gm.read(rows).names == ("1_5", "2_5")


@pytest.mark.parametrize(
    "times",
    [
        [0.0, 0.033, 0.067, 0.133],
        ["0:59.9", "1:00.0", "1:00.1", "1:00.3"],
        [f"2024-01-31T18:30:0{n}Z" for n in (0, 1, 2, 4)],
        [f"2024/01/31 18:30:0{n}" for n in (0, 1, 2, 4)],
        pd.to_datetime([0, 40, 80, 160], unit="ms"),
    ],
)
def test_times_stand_in_for_frames(times):
    clips = gm.read(pd.DataFrame({"id": 1, "time": times, "x": [0, 1, 2, 4], "y": 0}))
    assert clips.mask.flatten().tolist() == [True, True, True, False, True]


def test_irregular_times_are_interpolated_only_when_asked():
    time = np.array([0, 1, 2.6, 3.4, 4, 5, 15, 16])
    rows = pd.DataFrame({"track": 1, "time": time, "x": 2 * time, "y": 0})
    with pytest.raises(gm.InputError, match=r"out of step.*data.step"):
        gm.read(rows)
    table = to_table(gm.read(rows, step=1))
    assert table.frame.tolist() == [0, 1, 2, 3, 4, 5, 15, 16]
    assert table.x.tolist() == pytest.approx(2 * table.frame)


def test_map_coordinates_keep_their_precision(tidy):
    far = tidy.assign(x=tidy.x + 5_400_000.001)
    assert gm.read(tidy).dtype == torch.float32
    assert to_table(gm.read(far)).x.tolist() == far.x.tolist()


def test_one_sighting_is_a_clip():
    clips = gm.read(pd.DataFrame({"track": ["a"], "frame": 7, "x": 1, "y": 2}))
    assert to_table(clips).to_numpy().tolist() == [["clip", "a", 7, 1, 2]]


def test_what_is_left_out_is_counted(tidy, said):
    rows = pd.concat([tidy, tidy[:2]]).assign(participant=lambda t: t.track == "2").reset_index(drop=True)
    rows.loc[7, "x"] = np.nan
    assert gm.read(rows, participants_only=True).mask.sum() == 10 - 1 - 2 - 3
    assert "rows without a position: 1" in said()
    assert "rows that repeat another: 2" in said()
    assert "rows of tracks that do not take part: 3" in said()


def test_flags_and_roles(tidy):
    flags = ["yes", "Yes", "no", "FALSE", "0", "", "", "NA"]
    clips = gm.read(tidy.assign(participant=flags, role=["QB"] * 3 + ["WR"] * 3 + ["qb"] * 2))
    assert clips.participants.tolist() == [[1, 0], [-1, -1]]
    assert clips.roles[0, 0] == clips.roles[1, 0] != clips.roles[0, 1]


def test_labels_attributes_and_views(tidy):
    labels = pd.DataFrame({"clip": ["12"], "label": "left", "mirrored": "right", "Game": 3, "cover": "zone"})
    views = pd.DataFrame([["12", 1, 2, 3, 0, 1, 4, 0, 0, 1]], columns=["clip", *VIEW])
    clips = gm.read(tidy, labels, views)
    assert (clips.labels, clips.mirrored) == ((None, "left"), (None, "right"))
    assert clips.attributes["game"] == (None, "3")
    assert clips.views.tolist() == [[[0, 0, 0]] * 3, [[1, 2, 3], [0, 1, 4], [0, 0, 1]]]
    other = gm.read(tidy, labels, label="cover")
    assert (other.labels, other.mirrored) == ((None, "zone"), (None, None))


def test_windows_keep_every_row_and_take_their_recordings_label(tidy):
    clips = gm.read(tidy, pd.DataFrame({"clip": ["007"], "label": "run"}), window=2)
    assert (clips.names, clips.labels) == (("007@0", "007@2", "12@0"), ("run", "run", None))
    assert sorted(to_table(clips).x) == sorted(tidy.x)
    assert gm.read(tidy, pd.DataFrame({"clip": ["007@2"], "label": "run"}), window=2).labels[:2] == (
        None,
        "run",
    )


def test_cuts_may_overlap_and_carry_labels(tidy, said):
    cuts = pd.DataFrame({"recording": "007", "start": [0, 1, 50], "end": [1, 2, 60], "label": list("abc")})
    clips = gm.read(tidy, cuts=cuts)
    assert (clips.names, clips.labels, clips.first_frames) == (("007@0", "007@1"), ("a", "b"), (0, 1))
    assert clips.mask.sum((1, 2)).tolist() == [3, 3]
    assert "cuts in which nothing was tracked: 1" in said()
    assert "rows outside every cut: 4" in said()


def test_cuts_by_time_keep_frame_numbers():
    rows = pd.DataFrame({"track": 1, "frame": range(100, 200), "time": np.arange(100) / 25, "x": 1, "y": 0})
    cuts = pd.DataFrame({"clip": ["corner"], "start_time": "0:01", "end_time": "0:02"})
    clips = gm.read(rows, cuts=cuts)
    assert (clips.names, clips.first_frames, clips.lengths.tolist()) == (("corner",), (125,), [26])
