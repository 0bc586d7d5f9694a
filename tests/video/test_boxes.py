import numpy as np
import pandas as pd
import pytest
import torch
from skimage.feature import hog

from gmm_torch.cli import main
from gmm_torch.clips import Clips
from gmm_torch.data import to_table
from gmm_torch.errors import InputError
from gmm_torch.video import describe_boxes, repair_boxes, silhouette_boxes, silhouette_contour, write_video
from gmm_torch.video.histograms import colour_histograms, gradient_histograms

RED, BLUE = (255, 0, 0), (0, 0, 255)
NOISE = np.random.default_rng(0).integers(0, 256, (8, 4, 1)).repeat(3, 0).repeat(3, 1)


def film(centres, looks, shape=(64, 96)):
    """A video of 12 x 24 boxes at (P, T, 2) whole-numbered centres, and those boxes as a clip."""
    frames = np.full((centres.shape[1], *shape, 3), 90, np.uint8)
    for track, look in zip(centres.astype(int), looks, strict=True):
        for frame, (x, y) in zip(frames, track, strict=True):
            frame[y - 12 : y + 12, x - 6 : x + 6] = look
    positions = torch.tensor(centres, dtype=torch.float32)[None]
    return frames, Clips(positions, sizes=torch.tensor([12.0, 24]).expand_as(positions))


def line(start, step, count=8):
    return np.array(start) + np.arange(count)[:, None] * np.array(step)


def test_gradient_histograms_equal_scikit_images():
    patches = torch.rand(3, 1, 50, 26, dtype=torch.float64)
    expected = [hog(each[0].numpy(), cells_per_block=(2, 2)) for each in patches]
    np.testing.assert_allclose(gradient_histograms(patches), expected, atol=1e-6)


def test_colours_fall_in_their_bins_and_halves():
    patch = torch.zeros(1, 3, 16, 8)
    patch[0, 0, :8], patch[0, 2, 8:] = 1, 0.5
    expected = torch.zeros(2, 4, 4, 4)
    expected[0, 3, 0, 0], expected[1, 0, 0, 1:3] = 0.5, 0.25
    torch.testing.assert_close(colour_histograms(patch)[0], expected.flatten())


def test_each_box_gets_its_own_histograms_in_the_users_frames():
    frames, clips = film(np.stack([line((20, 16), (3, 0)), line((70, 46), (-3, 0))]), [RED, BLUE])
    frames[5:] = frames[5:, ..., ::-1]
    late = clips.replace(first_frames=(101,), mask=clips.mask & (torch.arange(8) != 2))
    with torch.device("meta"):
        features = describe_boxes(frames, late, "colour", first_frame=101).features[0]
    assert (features[..., 48] > 0.4).int().tolist() == [[1, 1, 0, 1, 1, 0, 0, 0], [0, 0, 0, 0, 0, 1, 1, 1]]
    torch.testing.assert_close(features.sum(-1), late.mask[0].float())


def test_flow_histograms_point_the_way_a_box_moves():
    frames, clips = film(np.stack([line((20, 16), (2, 0)), line((70, 50), (0, -2))]), [NOISE, NOISE])
    features = describe_boxes(frames, clips, "flow+gradients").features[0]
    assert features[..., :72].unflatten(-1, (8, 9)).sum(-2).argmax(-1).tolist() == [[0] * 8, [6] * 8]


def test_boxes_that_the_video_cannot_serve_are_refused():
    frames, clips = film(line((20, 16), (1, 0))[None], [RED])
    for arguments, message in [
        ((frames[:7], clips), "first_frame=1"),
        ((frames, clips, "colour", 1), "before the video's first"),
        ((frames, clips.replace(sizes=None)), "width and height"),
        ((frames, clips, "sift"), "no descriptor"),
    ]:
        with pytest.raises(InputError, match=message):
            describe_boxes(*arguments)
    astray = clips.replace(positions=clips.positions + 1e9, sizes=clips.sizes * 0)
    assert describe_boxes(frames[:8], astray, "gradients+flow+colour+silhouette").features.isfinite().all()


def test_repair_joins_by_colour_and_finds_a_detour():
    # While unseen, each steps towards the other's lane, so that proximity alone would swap them.
    lane = np.clip((np.arange(20) - 7) * 4, 0, 16)
    red, blue = line((10, 14), (2, 0), 20), line((24, 30), (2, 0), 20)
    red[:, 1], blue[:, 1] = 14 + lane, 30 - lane
    frames, truth = film(np.stack([red, blue]), [RED, BLUE])
    time = torch.arange(20)
    pieces = Clips(
        truth.positions[:, [0, 1, 1, 0]],
        torch.stack([time < 5, time < 5, time > 15, time > 15])[None],
        truth.sizes[:, [0, 1, 1, 0]],
    )
    repaired = repair_boxes(frames, pieces)
    assert repaired.mask[0].sum(1).tolist() == [20, 20, 0, 0]
    straight = torch.lerp(truth.positions[:, :, 4], truth.positions[:, :, 16], 7 / 12)
    assert (straight - truth.positions[:, :, 11]).abs().max() > 6
    assert (repaired.positions[:, :2] - truth.positions).abs().max() <= 3
    assert repair_boxes(frames, pieces, longest_gap=3).mask.equal(pieces.mask)


def test_a_sliding_silhouette_gives_its_centroid_and_a_rigid_contour():
    frames, truth = film(line((20, 30), (3, 1))[None], [255])
    frames[3] = 0
    seen = torch.arange(8) != 3
    boxes, contour = silhouette_boxes(frames), silhouette_contour(frames, 8)
    assert boxes.mask[0, 0].equal(seen) and boxes.positions[0, 0, seen].equal(truth.positions[0, 0, seen])
    about = (contour.positions - truth.positions)[0][:, seen]
    torch.testing.assert_close(about, about[:, :1].expand_as(about))
    torch.testing.assert_close((about.abs() / torch.tensor([5.5, 11.5])).amax(-1), torch.ones(8, 7))
    with pytest.raises(InputError, match="No frame shows"):
        silhouette_contour(frames * 0)


@pytest.fixture(scope="module")
def stripes(tmp_path_factory):
    """Twenty clips in one video. They come in pairs that move alike, and differ in how their stripes run."""
    folder, random = tmp_path_factory.mktemp("stripes"), np.random.default_rng(0)
    y, x, _ = np.indices((24, 12, 1))
    videos, clips = [], []
    for n in range(20):
        if n % 2 == 0:
            paths = np.stack([line((20 + 28 * p, 32), random.integers(-1, 2, 2)) for p in range(3)])
        looks = [
            128 + 100 * np.sin((y, x)[n % 2] + random.uniform(0, 6)) + random.normal(0, 8, x.shape)
            for _ in paths
        ]
        frames, clip = film(paths, np.clip(looks, 0, 255))
        videos.append(frames)
        clips.append(clip.replace(names=(f"c{n:02}",), first_frames=(8 * n,)))
    write_video(np.concatenate(videos), folder / "all.mkv")
    to_table(Clips.cat(clips[:12])).to_csv(folder / "train.csv", index=False)
    to_table(Clips.cat(clips[12:])).to_csv(folder / "test.csv", index=False)
    labels = {"clip": [f"c{n:02}" for n in range(12)], "label": ["level", "upright"] * 6}
    pd.DataFrame(labels).to_csv(folder / "labels.csv", index=False)
    return folder


def test_dtim_separates_classes_that_differ_only_in_appearance(stripes, tmp_path):
    video = f"data.video={stripes / 'all.mkv'}"
    train = f"data.tracks={stripes / 'train.csv'}", f"data.labels={stripes / 'labels.csv'}"
    small = "method.members=2", "method.slots=4", "method.batch_size=12", "method.steps=60"
    main(["fit", "method=dtim", *small, *train, video, f"out={tmp_path}"])
    test = ["predict", f"model={tmp_path / 'model.ckpt'}", f"data.tracks={stripes / 'test.csv'}"]
    main([*test, video, f"out={tmp_path}"])
    assert pd.read_csv(tmp_path / "clips.csv").label.tolist() == ["level", "upright"] * 4
    with pytest.raises(SystemExit, match=r"data\.video"):
        main([*test, f"out={tmp_path / 'blind'}"])


def test_search_uses_appearance_given_a_video(stripes, tmp_path):
    files = f"data.tracks={stripes / 'train.csv'}", f"query={stripes / 'test.csv'}"
    main(["search", *files, f"data.video={stripes / 'all.mkv'}", "top=6", f"out={tmp_path}"])
    found = pd.read_csv(tmp_path / "matches.csv")
    assert len(found) == 48
    assert (found["query"].str[1:].astype(int) % 2 == found["clip"].str[1:].astype(int) % 2).all()


def test_a_folder_holds_a_video_for_each_clip(tmp_path):
    (tmp_path / "videos").mkdir()
    clips = []
    for name, look in {"a": RED, "b": BLUE, "c": RED}.items():
        frames, clip = film(line((20, 16), (1, 0))[None], [look])
        write_video(frames, tmp_path / f"videos/{name}.mkv")
        clips.append(clip.replace(names=(name,)))
    to_table(Clips.cat(clips)).to_csv(tmp_path / "boxes.csv", index=False)
    words = [
        "search",
        f"data.tracks={tmp_path / 'boxes.csv'}",
        f"data.video={tmp_path / 'videos'}",
        "query=a",
    ]
    main([*words, "data.descriptor=colour", "data.repair_boxes=true", f"out={tmp_path}"])
    assert pd.read_csv(tmp_path / "matches.csv")["clip"].tolist() == ["c", "b"]
    (tmp_path / "videos/b.mkv").unlink()
    with pytest.raises(SystemExit, match="no video named 'b'"):
        main([*words, f"out={tmp_path / 'again'}"])


def test_track_writes_the_corners_of_a_video(tmp_path):
    frames, _ = film(line((20, 30), (2, 1))[None], [NOISE])
    write_video(frames, tmp_path / "box.mkv")
    main(["track", f"video={tmp_path / 'box.mkv'}", "tracker.min_frames=8", f"out={tmp_path}"])
    steps = pd.read_csv(tmp_path / "tracks.csv").groupby(["clip", "track"])[["x", "y"]].diff().dropna()
    np.testing.assert_allclose(steps.median(), [2, 1], atol=0.05)
    with pytest.raises(SystemExit, match="no setting 'size'"):
        main(["track", f"video={tmp_path / 'box.mkv'}", "tracker.size=8", f"out={tmp_path / 'again'}"])
