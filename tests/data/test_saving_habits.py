"""A file as people save it gives the clean file's result, or a message that names the cause."""

import csv
import shutil

import pandas as pd
import pytest

import gmm_torch as gm
from gmm_torch.data import to_table
from gmm_torch.data.tables import read_table, write_table


def text(table, **options):
    return table.to_csv(**{"index": False, "lineterminator": "\n"} | options)


HABITS = {
    "clean": text,
    "semicolons": lambda t: text(t, sep=";"),
    "tabs": lambda t: text(t, sep="\t"),
    "bars": lambda t: text(t, sep="|"),
    "runs of spaces": lambda t: t.to_string(index=False),
    "space after commas": lambda t: text(t).replace(",", ", "),
    "trailing commas": lambda t: text(t).replace("\n", ",\n"),
    "decimal commas": lambda t: text(t, sep=";", decimal=","),
    "quoted decimal commas": lambda t: text(t, decimal=","),
    "all quoted": lambda t: text(t, quoting=csv.QUOTE_ALL),
    "capitals and spaces": lambda t: text(t.rename(columns=lambda name: f" {name.upper()} ")),
    "usual names": lambda t: text(t.set_axis(["Clip ID", "player_id", "frameId", "X (m)", "Y (m)"], axis=1)),
    "columns reversed": lambda t: text(t.iloc[:, ::-1]),
    "byte-order mark": lambda t: "\ufeff" + text(t),
    "Windows line ends": lambda t: text(t, lineterminator="\r\n"),
    "blank rows": lambda t: "\n" + text(t).replace("\n", "\n\n,,,,\n", 2),
    "title": lambda t: "Track export, by frame\nMade on 4 May\n\n" + text(t),
    "spreadsheet's hint": lambda t: "sep=;\n" + text(t, sep=";"),
    "index column": lambda t: text(t, index=True),
    "R's row names": lambda t: text(t, index=True, index_label=False, sep=" ", quoting=csv.QUOTE_NONNUMERIC),
    "ids as floats": lambda t: text(t.astype({"track": float, "frame": float})),
    "exponents": lambda t: text(t.astype({"track": float}), float_format="%.7e"),
    "typographic minus": lambda t: text(t).replace("-", "\N{MINUS SIGN}"),
    "shuffled": lambda t: text(t.sample(frac=1, random_state=0)),
    "reversed": lambda t: text(t[::-1]),
    "repeated rows": lambda t: text(pd.concat([t, t[2:5]])),
}


def assert_holds(clips, tidy):
    assert to_table(clips)[list(tidy)].to_numpy().tolist() == tidy.to_numpy().tolist()


@pytest.mark.parametrize("habit", HABITS)
def test_a_habit_of_saving_changes_nothing(habit, tidy, saved):
    assert_holds(gm.read(saved(HABITS[habit](tidy))), tidy)


@pytest.mark.parametrize("ending", ["csv.gz", "csv.bz2", "csv.xz", "csv.zip", "tsv", "parquet"])
def test_compressed_and_binary_files(ending, tidy, tmp_path):
    write_table(tidy, path := tmp_path / f"week 1, [copy]=2.{ending}")
    assert_holds(gm.read(path), tidy)


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archive_reads_as_its_folder(kind, tidy, saved, tmp_path):
    for name, rows in tidy.groupby("clip"):
        saved(rows, f"all/{name}.csv")
    assert_holds(gm.read(shutil.make_archive(tmp_path / "download", kind, tmp_path / "all")), tidy)


@pytest.mark.parametrize(("first", "step"), [(1, 1), (0, 10), (-3, 1), (10**9 + 7, 25)])
def test_frame_numbers_stay_the_users(first, step, tidy, saved):
    renumbered = tidy.assign(frame=first + step * tidy.frame)
    clips = gm.read(saved(renumbered))
    assert clips.positions.equal(gm.read(tidy).positions)
    assert_holds(clips, renumbered)


def test_ids_that_differ_as_text_stay_apart(saved):
    ids = ["1", "01", "NA", "None", "1,000", "9007199254740992", "9007199254740993"]
    clips = gm.read(saved(pd.DataFrame({"track": ids, "frame": 0, "x": range(7), "y": 0})))
    assert sorted(clips.track_ids[0]) == sorted(ids)


def test_ids_that_a_spreadsheet_has_rounded_are_refused(saved):
    with pytest.raises(gm.InputError, match=r"row 2: clip .* lost digits"):
        gm.read(saved("clip,track,frame,x,y\n2.01812E+09,1,0,1,1\n"))


def test_labels_keep_accents_and_na_and_find_clips_whose_zeros_were_lost(tidy, saved):
    labels = saved("Clip;Label\n7;pe\N{COMBINING ACUTE ACCENT}nalité\n12.0;NA\n", "labels.csv")
    assert gm.read(tidy, labels).labels == ("pénalité", "NA")


@pytest.mark.parametrize(
    ("cells", "decimal", "values"),
    [
        (["1,234", "2,5"], None, [1.234, 2.5]),
        (["1,234", "2.5"], None, [1234, 2.5]),
        (["1.234,5", "2,5"], None, [1234.5, 2.5]),
        (["1,234.5", "2"], None, [1234.5, 2]),
        (["1.234", "2"], None, [1.234, 2]),
        (["1,234", "2"], ",", [1.234, 2]),
        (["1,234", "2"], ".", [1234, 2]),
        (["1.234", "2"], ",", [1234, 2]),
        (["1.100", "0.100"], ",", [1.1, 0.1]),
    ],
)
def test_decimal_marks(cells, decimal, values, saved):
    path = saved("track;frame;x;y\n" + "".join(f"1;{n};{x};0\n" for n, x in enumerate(cells)))
    assert gm.read(path, decimal=decimal).positions[0, 0, :, 0].tolist() == pytest.approx(values)


@pytest.mark.parametrize("cells", [["1,234", "2"], ["2,5", "3.25"], ["2,5", "3.125"]])
def test_doubtful_marks_are_not_guessed(cells, saved):
    path = saved("track;frame;x;y\n" + "".join(f"1;{n};{x};0\n" for n, x in enumerate(cells)))
    with pytest.raises(gm.InputError, match=r"row 2: x .* data.decimal"):
        gm.read(path)


def test_other_columns_settle_a_doubtful_mark(saved):
    clips = gm.read(saved("track;frame;x;y\n1;999;74,364;0,5\n1;1.000;75;1,5\n"))
    assert to_table(clips).frame.tolist() == [999, 1000]
    assert clips.positions[0, 0, :, 0].tolist() == pytest.approx([74.364, 75])


@pytest.mark.parametrize("ending", ["csv", "tsv"])
def test_names_stay_text_in_a_spreadsheet_and_come_back(ending, tmp_path):
    names = ["=1+1", "+A1", "-A1", "@SUM(A1)", "'=quoted", "'plain", 'a,"b"\nc', "<b>é</b>", "-3"]
    rows = pd.DataFrame({"clip": names, "track": names, "frame": 0, "x": -1.5, "y": 0, "label": names})
    write_table(rows.assign(**{"=note": "a"}), path := tmp_path / f"names.{ending}")
    with path.open(newline="", encoding="utf-8") as file:
        cells = {c for row in csv.reader(file, delimiter="," if ending == "csv" else "\t") for c in row}
    assert {cell for cell in cells if cell[0] in "=+-@"} == {"-1.5", "-3"}
    assert read_table(path)["clip"].tolist() == names
    clips = gm.read(path)
    assert sorted(clips.names) == sorted(names)
    assert clips.names == clips.labels == tuple(ids[0] for ids in clips.track_ids)
    assert list(clips.attributes) == ["=note"]


def test_a_failed_write_leaves_the_earlier_file_and_no_other(tidy, saved, tmp_path):
    class Unwritable:
        def __str__(self):
            raise OSError("disk full")

    path = saved("earlier")
    with pytest.raises(OSError, match="disk full"):
        write_table(tidy.assign(note=Unwritable()), path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["earlier"]
