"""MOTChallenge, ETH and UCY, Last Row and kloppy, on fixtures written from their layouts."""

import sys

import pytest

import gmm_torch as gm
from gmm_torch.data import to_table

TRUTH = "1,1,10,20,4,8,1,1,0.9\n2,1,12,20,4,8,1,1,1\n1,2,50,60,2,2,0,7,1\n"


def rows(clips):
    return to_table(clips).drop(columns="clip").to_numpy().tolist()


def test_mot_truth_gives_centres_and_honours_ignore_flags(saved, said):
    assert rows(gm.read(saved(TRUTH, "gt.txt"))) == [["1", 1, 12, 24, 4, 8], ["1", 2, 14, 24, 4, 8]]
    assert "flags to ignore: 1" in said()


@pytest.mark.parametrize("scores", [(-1, -1), (0.7, 0), (0, 0)])
def test_a_trackers_scores_are_no_flags(scores, saved):
    lines = [f"{n},3,1.5,2,4,8,{score},-1,-1,-1\n" for n, score in enumerate(scores)]
    assert gm.read(saved("".join(lines), "out.txt")).mask.sum() == 2


def test_a_mot_folder_gives_a_clip_a_sequence_and_no_detections(saved, tmp_path):
    for sequence in ("MOT17-02", "MOT17-04"):
        saved(TRUTH, f"{sequence}/gt/gt.txt")
        detections = saved("1,-1,10,20,4,8,0.9\n", f"{sequence}/det/det.txt")
    assert gm.read(tmp_path).names == ("MOT17-02", "MOT17-04")
    with pytest.raises(gm.InputError, match="Run a tracker"):
        gm.read(detections)


@pytest.mark.parametrize(
    "line", ["   {:.7e}   {:.7e}   {:.7e}   0.0e+00  {:.7e}  0.3   0.0  -1.6\n", "{:.1f}\t{:.1f}\t{}\t{}\n"]
)
def test_eth_and_ucy(line, saved):
    clips = gm.read(saved(line.format(781, 3, 1.5, -5.25) + line.format(791, 3, 2, -6), "obsmat.txt"))
    assert rows(clips) == [["3", 781, 1.5, -5.25], ["3", 791, 2, -6]]
    assert clips.frame_steps == (10,)


def test_another_table_without_a_header_is_mapped_by_position(saved):
    path = saved("1.5,2.5,7,0,9\n2.5,3.5,7,1,9\n")
    with pytest.raises(gm.InputError, match="no header, so its columns are called 1 to 5"):
        gm.read(path)
    clips = gm.read(path, columns={"x": 1, "y": 2, "track": 3, "frame": 4})
    assert [row[:4] for row in rows(clips)] == [["7", 0, 1.5, 2.5], ["7", 1, 2.5, 3.5]]


def test_last_row_is_in_metres_without_the_ball(saved):
    content = (
        "player,frame,x,y,team,edgecolor,bgcolor\n0,0,1,1,,,\n5,0,100,50,attack,w,r\n6,0,20,25,defense,w,b"
    )
    assert [row[:5] for row in rows(gm.read(saved(content)))] == [["5", 0, 105, 34, 1], ["6", 0, 21, 17, 0]]


@pytest.fixture
def metrica(saved):
    """Twelve seconds of one player a side, whose coordinates run from 0 to 1."""

    def side(name, shirt, y):
        head = f",,,{name},,,\n,,,{shirt},,,\nPeriod,Frame,Time [s],Player{shirt},,Ball,\n"
        return saved(head + "".join(f"1,{n},{n / 25},{n / 1000},{y},0.5,0.5\n" for n in range(1, 301)), name)

    return [side("Home", 11, 0.25), side("Away", 25, 0.5)]


def test_kloppy_files_are_cut_into_windows_in_metres(metrica, said):
    clips = gm.read(metrica, provider="metrica")
    assert (clips.names, clips.lengths.tolist()) == (("1@1", "1@251"), [250, 50])
    assert clips.track_ids[0] == ("away_25", "home_11")
    away, home = clips.positions[0, :, 199].tolist()
    assert away == pytest.approx([21, 34])
    assert [home[0], abs(home[1] - 34)] == pytest.approx([21, 17])
    assert "rows of the ball: 300" in said()


def test_a_kloppy_dataset_is_cut_by_a_table_of_times(metrica, saved):
    from kloppy import metrica as provider

    cuts = saved("period,start_time,end_time,label\n1,2,4,press\n", "cuts.csv")
    clips = gm.read(provider.load_tracking_csv(*metrica), cuts=cuts, ball=True)
    assert (clips.labels, clips.first_frames, clips.mask.shape) == (("press",), (50,), (1, 3, 51))


def test_kloppy_failures_are_plain(metrica, monkeypatch):
    with pytest.raises(gm.InputError, match=r"takes data.tracks=\[HOME,AWAY\]"):
        gm.read(metrica[0], provider="metrica")
    with pytest.raises(gm.InputError, match="kloppy cannot read"):
        gm.read(metrica, provider="tracab")
    monkeypatch.setitem(sys.modules, "kloppy.metrica", None)
    with pytest.raises(gm.InputError, match=r"gmm-torch\[soccer\]"):
        gm.read(metrica, provider="metrica")
