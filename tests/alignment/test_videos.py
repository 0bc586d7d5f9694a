import numpy as np
import pandas as pd
import pytest
import torch

import gmm_torch as gm
from gmm_torch.alignment import align_videos
from gmm_torch.cli import main
from gmm_torch.video import read_frames, write_video

MATRICES = {
    "rigid": [[np.cos(0.1), -np.sin(0.1), 4], [np.sin(0.1), np.cos(0.1), -5], [0, 0, 1]],
    "similarity": [[1.1, 0.1, -6], [-0.1, 1.1, 2], [0, 0, 1]],
    "affine": [[1.1, 0.08, -3], [-0.04, 0.92, 4], [0, 0, 1]],
    "homography": [[1.1, 0.08, -3], [-0.04, 1.05, 2], [1e-3, 1e-3, 1]],
    "mirror": [[-1, 0.05, 58], [0, 1.1, -3], [0, 0, 1]],
}
WARP = 1.5 + np.arange(14) * 1.1 + np.sin(np.linspace(0, np.pi, 14))
PLACES = np.stack([*np.indices((48, 64))[::-1], np.ones((48, 64))], -1)


def film(times, matrix=None, silhouette=False, seed=0):
    """A patterned disc that crosses a patterned ground, drawn exactly at each pixel and time."""
    ground = PLACES if matrix is None else PLACES @ np.linalg.inv(matrix).T
    ground, times = ground[..., :2] / ground[..., 2:], np.asarray(times, float)[:, None, None]
    waves = np.random.default_rng(seed).normal(size=(2, 2, 3, 5))
    relative = ground - np.stack([16 + 1.6 * times, 24 + 8 * np.sin(times / 4 + 2 * seed)], -1)
    inside = (10.5 - np.hypot(relative[..., 0], relative[..., 1] / 1.3)).clip(0, 1)[..., None]

    def pattern(points, wave):
        return 0.5 + 0.09 * np.sin(np.tensordot(points, wave, 1) + np.arange(5)).sum(-1)

    picture = inside * pattern(relative, 0.4 * waves[0]) + (1 - inside) * pattern(ground, 0.15 * waves[1])
    return inside[..., 0] if silhouette else picture


def errors(found, matrix):
    """Mean errors in pixels, over the middle of the picture, and in frames."""
    ours, true = (PLACES[12:36, 16:48] @ np.transpose(each) for each in (found.matrix.numpy(), matrix))
    gaps = ours[..., :2] / ours[..., 2:] - true[..., :2] / true[..., 2:]
    return np.linalg.norm(gaps, axis=-1).mean(), np.abs(found.warp.numpy() - WARP).mean()


@pytest.mark.parametrize(
    ("pixels", "space", "within"),
    [
        ("grey", "rigid", 0.1),
        ("grey", "similarity", 0.1),
        ("grey", "affine", 0.1),
        ("colour", "homography", 0.1),
        ("silhouette", "affine", 0.3),
        ("silhouette", "mirror", 0.3),
        ("flow", "affine", 1),
    ],
)
def test_planted_maps_and_warps_are_recovered(pixels, space, within):
    outline = pixels == "silhouette"
    source, target = film(range(20), silhouette=outline), film(WARP, MATRICES[space], outline)
    target = target if outline else 0.1 + 0.7 * target  # another exposure
    found = align_videos(source, target, pixels=pixels, space=space.replace("mirror", "affine"))
    distance, frames = errors(found, MATRICES[space])
    assert distance < within and frames < max(within / 2, 0.1) and found.reliable


def test_colour_sees_what_grey_cannot():
    def tinted(frames):  # Red and green vary against each other, at one luma.
        return 0.5 + (frames[..., :1] - 0.5) * [1, -0.299 / 0.587, 0]

    source, target = tinted(film(range(20))), tinted(film(WARP, MATRICES["affine"]))
    by_colour, by_grey = (align_videos(source, target, pixels=p, space="affine") for p in ("colour", "grey"))
    assert errors(by_colour, MATRICES["affine"])[0] < 0.1 and not by_grey.reliable


def test_pictures_of_another_size_and_the_dtw_baseline():
    source, target = film(range(1, 17)), film(WARP, MATRICES["affine"])
    with torch.device("meta"):
        found = align_videos(
            source, target.repeat(2, 1).repeat(2, 2), space="affine", finish="dtw", robust=False
        )
        moved = torch.stack(list(found.aligned()))
    doubled = np.array([[2, 0, 0.5], [0, 2, 0.5], [0, 0, 1]]) @ MATRICES["affine"]
    assert errors(found, doubled)[0] < 0.4 and np.abs(found.warp.numpy() + 1 - WARP).max() < 1
    assert (moved.float() - found.target)[:, 20:80, 20:100].abs().mean() < 5


@pytest.mark.parametrize("kind", ["unrelated", "still", "blank"])
def test_what_cannot_be_aligned_is_unreliable_and_finite(kind):
    source = {"unrelated": film(range(8), seed=1), "still": film([3] * 8), "blank": np.zeros((8, 9, 9))}[kind]
    found = align_videos(source, film(range(8)) if kind == "unrelated" else source)
    assert not found.reliable
    assert all(each.isfinite().all() for each in (found.matrix, found.warp, found.residual, found.confidence))


def test_refusals_name_the_cause():
    with pytest.raises(gm.InputError, match="two frames"):
        align_videos(film([0]), film(range(3)))
    with pytest.raises(gm.InputError, match="fundamental"):
        align_videos(film(range(3)), film(range(3)), space="fundamental")


def test_the_command_writes_tables_in_the_files_frames_and_an_overlay(tmp_path):
    write_video(film(range(-5, 20)), tmp_path / "a.mkv")
    write_video(film(WARP, MATRICES["affine"]), tmp_path / "b.mkv")
    files = [f"source={tmp_path / 'a.mkv'}", f"target={tmp_path / 'b.mkv'}", f"out={tmp_path}"]
    main(
        [
            "align",
            *files,
            "source_frames=[5,25]",
            "target_frames=[2,14]",
            "overlay=mkv",
            "method.space=affine",
        ]
    )
    warps = pd.read_csv(tmp_path / "warps.csv")
    assert warps.frame.tolist() == list(range(2, 14))
    np.testing.assert_allclose(warps.source_frame, WARP[2:] + 5, atol=0.2)
    assert pd.read_csv(tmp_path / "alignments.csv").verdict.tolist() == ["reliable"]
    red, green, _ = read_frames(tmp_path / "overlay.mkv").float()[:, 10:40, 10:50].unbind(-1)
    assert (red - green).abs().mean() < 2 < green.std()
