import tracemalloc

import cv2
import numpy as np
import pytest
import torch

from gmm_torch.errors import InputError
from gmm_torch.video import corner_table, optical_flow, read_frames, stream_frames, track_corners, write_video


def panning(count=12, height=48, width=64, step=(1.5, -0.5)):
    """A smooth texture that moves by `step` pixels a frame."""
    noise = np.random.default_rng(0).random((height + 80, width + 80, 3), np.float32)
    texture = cv2.normalize(cv2.GaussianBlur(noise, (0, 0), 2), None, 0, 255, cv2.NORM_MINMAX)
    shifts = [np.float32([[1, 0, step[0] * t - 40], [0, 1, step[1] * t - 40]]) for t in range(count)]
    return np.stack([cv2.warpAffine(texture, m, (width, height)) for m in shifts]).astype(np.uint8)


@pytest.mark.parametrize(("suffix", "error"), [("mkv", 0), ("mp4", 8), ("avi", 8), ("gif", 20)])
def test_a_written_video_reads_back(tmp_path, suffix, error):
    frames = panning(height=47, width=63)
    write_video(frames, tmp_path / f"a b:c.{suffix}")
    back = read_frames(tmp_path / f"a b:c.{suffix}")
    assert len(back) == len(frames)
    assert np.abs(back[:, :47, :63].numpy() - frames.astype(float)).mean() <= error


def test_a_folder_is_read_in_numeric_order(tmp_path):
    frames = panning()
    for number, frame in enumerate(frames):
        cv2.imwrite(str(tmp_path / f"frame{number}.png"), frame[..., ::-1])
    (tmp_path / "notes.txt").write_text("not a frame")
    assert np.array_equal(read_frames(tmp_path, 1, 11), frames[1:11])


def test_arrays_of_every_kind_give_the_same_frames():
    mask = np.random.default_rng(0).random((3, 5, 7)) > 0.5
    expected = torch.tensor(mask)[..., None].expand(-1, -1, -1, 3) * 255
    for source in (mask, mask * 1.0, mask * 255, list(torch.tensor(mask))):
        assert torch.equal(read_frames(source).long(), expected)


def test_streaming_holds_few_frames(tmp_path):
    write_video((np.full((96, 128), k % 256, np.uint8) for k in range(400)), tmp_path / "long.avi")
    tracemalloc.start()
    count = sum(1 for _ in stream_frames(tmp_path / "long.avi"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 400 and peak < 40 * 96 * 128 * 3


@pytest.mark.parametrize("suffix", ["mp4", "avi"])
@pytest.mark.parametrize("kept", [0, 0.7])
def test_an_empty_or_cut_video_is_refused(tmp_path, suffix, kept):
    path = tmp_path / f"a.{suffix}"
    write_video(panning(24, 96, 128), path)
    content = path.read_bytes()
    path.write_bytes(content[: int(kept * len(content))])
    with pytest.raises(InputError, match="damaged"):
        read_frames(path)


def test_other_bad_sources_are_refused(tmp_path):
    for source, message in [
        (tmp_path / "absent.mp4", "no such"),
        (tmp_path, "no frames"),
        (np.zeros((2, 3, 8, 8)), "shape"),
        (np.full((2, 8, 8), 200.0), "floats from 0 to 1"),
        ([np.zeros((8, 8)), np.zeros((9, 8))], "one size"),
    ]:
        with pytest.raises(InputError, match=message):
            read_frames(source)


@pytest.mark.parametrize("size", [(48, 64), (20, 100), (96, 128)])
def test_flow_recovers_a_pan(size):
    flow = optical_flow(panning(3, *size))
    assert flow.shape == (2, *size, 2)
    assert torch.allclose(flow.flatten(0, 2).median(0).values, torch.tensor([1.5, -0.5]), atol=0.3)


def test_corners_follow_a_pan():
    clips = track_corners(panning())
    steps = clips.positions.diff(dim=2)[clips.mask[..., 1:] & clips.mask[..., :-1]]
    assert len(steps) > 200
    assert (steps - torch.tensor([1.5, -0.5])).norm(dim=1).quantile(0.8) < 0.1


def test_the_count_of_corners_is_capped_and_still_ones_can_be_dropped():
    assert corner_table(panning(), corners=7).groupby("frame").size().max() == 7
    with pytest.raises(InputError, match="No corner"):
        corner_table(panning(step=(0, 0)), min_travel=1)
    with pytest.raises(InputError, match="No corner"):
        corner_table(np.zeros((6, 30, 30)))
    with pytest.raises(InputError, match="whole"):
        corner_table(panning(), corners=7.5)
