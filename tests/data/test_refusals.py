"""What cannot be read is refused with the file, the row and the cure, and in little memory."""

import gzip
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import gmm_torch as gm

HEAD = "clip,track,frame,x,y\na,1,0,1.5,2\n\na,1,1,2.5,2\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("clip,track,frame,x,east\na,1,0,1,2\n", "no column for y.*east.*data.columns.y=NAME"),
        ("clip,track,frame,x,X,y\na,1,0,1,2,3\n".replace("x,", "X ,", 1), "could each be x"),
        (HEAD + "a,1,2,abc,2\n", "tracks.csv, row 5: x is 'abc', which is not a number. Correct"),
        ("Title\n" + HEAD + "a,1,2,1,-inf\n", "row 6: y is '-inf', which is not finite"),
        (HEAD + "a,1,2,1e300,2\n", "row 5: x is '1e.300'.* large"),
        (HEAD + "a,1,1,9,2\n", "row 5: track '1' of clip 'a' is in two places at frame 1.*row 4. Delete"),
        (HEAD + "a,,2,1,2\n", "row 5: track is empty"),
        (HEAD + "a,1,,1,2\n", "row 5: frame is empty"),
        (HEAD + "a,1,2,1,5,2\n", "row 5 has more cells"),
        (HEAD + "Total,2,1,4,4\n", "row 5: clip is 'Total'"),
        (HEAD + "a,1,1000000000,1,2\n", "row 5: frame 1000000000 of clip 'a' is far from"),
        (HEAD + "a,1,-1000000000,1,2\n", "row 5: frame -1000000000 of clip 'a' is far from"),
        (HEAD + "a,1,1e30,1,2\n", "row 5: frame 1e.30 of clip 'a' is far from"),
        ("track,frame,x,y,participant\n1,0,1,2,maybe\n", "row 2: participant is 'maybe'.*1 or 0"),
        ("track,frame,x,y,width,height\n1,0,1,2,-3,4\n", "row 2: width .* negative"),
        ("track,time,x,y\n1,01/02/2024 10:00,1,2\n", "row 2: time .* not a time"),
        ("clip,track,frame,x,y\n", "no rows"),
        ("clip,track,frame,x,y\na,1,0,NA,NA\n", "no rows.*without a position: 1"),
        ("", "it is empty"),
    ],
)
def test_bad_tracks(content, message, saved):
    with pytest.raises(gm.InputError, match=message):
        gm.read(saved(content))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "track,frame,x,y\né,0,1,2\n".encode("cp1252"), "not UTF-8"),
        ("a.csv.gz", gzip.compress(HEAD.encode())[:-12], "cannot be read"),
        ("a.parquet", b"PAR1 cut short", "cannot be read"),
        ("a.zip", b"PK cut short", "cannot be unpacked"),
    ],
)
def test_damaged_files(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(gm.InputError, match=f"{name}.* {message}"):
        gm.read(tmp_path / name)


VIEWS = "clip,h11,h12,h13,h21,h22,h23,h31,h32,h33\n"


@pytest.mark.parametrize(
    ("kind", "content", "message"),
    [
        ("labels", "clip,label\n12,run\n13,pass\n", "other.csv, row 3: clip is '13', which is no clip"),
        ("labels", "clip,label\n12,run\n12,pass\n", "row 2: label .* same clip"),
        ("labels", "clip,kind\n12,run\n", "no column 'label'.*data.label=NAME from: kind"),
        ("labels", "name,label\n12,run\n", "needs a column named clip"),
        ("views", VIEWS + "12,1,0,0,0,1,0,0,0,\n", "row 2: h33 is empty"),
        ("views", VIEWS + "12,1,2,3,2,4,6,0,0,1\n", "row 2: .* singular"),
        ("views", VIEWS + "12,1,0,0,0,1,0,0,0,1\n12,2,0,0,0,1,0,0,0,1\n", "two views"),
        ("cuts", "recording,start,end\n12,3,1\n", "row 2: end .* does not follow"),
        ("cuts", "start,end\n0,1\n", "2 recordings"),
    ],
)
def test_bad_tables_beside_the_tracks(kind, content, message, tidy, saved):
    with pytest.raises(gm.InputError, match=message):
        gm.read(tidy, **{kind: saved(content, "other.csv")})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"windw": 3}, "no setting 'windw'"),
        ({"window": 0}, "positive"),
        ({"step": 1e-9}, "finer"),
        ({"columns": {"z": "x"}}, "has no 'z'"),
        ({"columns": {"x": "east"}}, "no column 'east', which data.columns.x names"),
        ({"labels": "absent.csv"}, "absent.csv: there is no such file"),
        ({"labels": {"12": "run"}}, "path or a pandas DataFrame, not dict"),
        ({"event": "snap"}, "for NFL plays"),
    ],
)
def test_bad_settings(options, message, tidy):
    with pytest.raises(gm.InputError, match=message):
        gm.read(tidy, **options)


def test_files_of_one_folder_must_agree(tidy, saved, tmp_path):
    saved(tidy[:6].assign(width=1, height=2), "a.csv")
    saved(tidy[6:], "b.csv")
    with pytest.raises(gm.InputError, match=r"b.csv, row 2: width is empty.*same columns"):
        gm.read(tmp_path)


def test_too_many_tracks_or_frames_are_refused():
    with pytest.raises(gm.InputError, match="20,001 tracks, and the limit is 20,000"):
        gm.read(pd.DataFrame({"track": range(20_001), "frame": 0, "x": 0, "y": 0}))
    with pytest.raises(gm.InputError, match="limit of 1,000,000 frames"):
        gm.read(pd.DataFrame({"track": 0, "frame": [1, *range(0, 2_000_000, 900)], "x": 0, "y": 0}))


def test_one_long_clip_among_thousands_is_refused_unpadded_and_can_be_cut():
    clip, track, frame = np.indices((3000, 2, 5)).reshape(3, -1)
    short = pd.DataFrame({"clip": clip, "track": track, "frame": frame})
    rows = pd.concat([short, pd.DataFrame({"clip": -1, "track": 0, "frame": range(50_000)})]).assign(x=1, y=2)
    tracemalloc.start()
    try:
        with pytest.raises(gm.InputError, match=r"50,000 frames of '-1'.*data.window"):
            gm.read(rows)
        assert tracemalloc.get_traced_memory()[1] < 50e6  # padded, it would take 2.7 GB
    finally:
        tracemalloc.stop()
    assert gm.read(rows, window=50).mask.sum() == len(rows)
