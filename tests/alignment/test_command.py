import numpy as np
import pandas as pd
import pytest

import gmm_torch as gm
from gmm_torch.cli import main
from gmm_torch.cli.entry import CONF
from gmm_torch.data import to_table


@pytest.fixture
def files(plant, tmp_path):
    pair = plant(noise=0.1)
    sides = pair.source.replace(names=("left",), first_frames=(50,)), pair.target.replace(names=("right",))
    to_table(gm.Clips.cat(sides)).to_csv(tmp_path / "tracks.csv", index=False)
    return pair, ["align", f"data.tracks={tmp_path / 'tracks.csv'}", f"out={tmp_path / 'out'}"]


def test_the_files_hold_the_planted_alignment(files, tmp_path):
    pair, words = files
    (tmp_path / "pairs.csv").write_text("Target,Source\nright,left\nleft,right\nright,left\n")
    main([*words, f"pairs={tmp_path / 'pairs.csv'}"])
    found, warps, matches = (
        pd.read_csv(tmp_path / f"out/{n}.csv") for n in ("alignments", "warps", "matches")
    )
    assert found.source.tolist() == ["left", "right"] and set(found.verdict) == {"reliable"}
    matrix = found.loc[0, "h11":"h33"].to_numpy(float).reshape(3, 3)
    np.testing.assert_allclose(matrix / matrix[2, 2], pair.matrix, rtol=0.02)
    np.testing.assert_allclose(warps.query("source == 'left'").source_frame, pair.warp + 50, atol=0.1)
    assert (matches.source_track == matches.target_track).all() and len(matches) == 24
    aligned = gm.read(tmp_path / "out/aligned.parquet")["left on right"].trim()
    assert (aligned.positions - pair.after).norm(dim=-1).mean() < 0.2
    assert "right" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("preset", sorted(path.stem for path in CONF.glob("experiment/alignment_*.yaml")))
def test_every_preset_aligns_two_clips_without_a_pairs_file(files, tmp_path, preset):
    main([*files[1], f"experiment={preset}"])
    assert pd.read_csv(tmp_path / "out/alignments.csv").residual[0] < 5


@pytest.mark.parametrize(
    ("pairs", "word", "message"),
    [
        ("source,target\nleft,middle\n", "seed=0", "row 2: target is 'middle'"),
        ("a,b\nleft,right\n", "seed=0", "columns source and target"),
        ("source,target\nleft,right\n", "correspondence=names", "correspondence cannot be"),
        ("source,target\nleft,right\n", "method.knot=3", "no setting 'knot'"),
        ("source,target\nleft,right\n", "source=a.mp4", "two videos"),
    ],
)
def test_mistakes_get_plain_messages(files, tmp_path, pairs, word, message):
    (tmp_path / "pairs.csv").write_text(pairs)
    with pytest.raises(SystemExit, match=message):
        main([*files[1], f"pairs={tmp_path / 'pairs.csv'}", word])
