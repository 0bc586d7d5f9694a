"""Two CPU processes under Lightning's DDP against one."""

import pandas as pd
import pytest
import torch

import gmm_torch as gm
from gmm_torch.cli import main
from gmm_torch.data import to_table

FIT = ["fit", "device=cpu", "data.simulate.count=10", "method.steps=6", "method.batch_size=4"]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_two_processes_fit_what_one_does_with_both_their_batches(tmp_path):
    runs = {"two": "devices=2", "both": "trainer.accumulate_grad_batches=2", "half": "devices=1"}
    for out, word in runs.items():
        main([*FIT, word, f"out={out}"])
    two, both, half = (gm.load(f"{out}/model.ckpt")(gm.simulate(5, seed=1)).detach() for out in runs)
    torch.testing.assert_close(two, both, atol=1e-4, rtol=0)
    assert (two - half).abs().max() > 1e-2
    assert sorted(path.name for path in (tmp_path / "two").iterdir()) == ["fit.yaml", "model.ckpt"]


def test_two_processes_answer_for_every_clip_once():
    main([*FIT, "out=."])
    tracks = to_table(gm.simulate(7, seed=1))
    tracks.loc[tracks["clip"] == "play005", ["x", "y"]] *= 100  # a caution from the second process alone
    tracks.to_parquet("new.parquet")
    for devices in (1, 2):
        main(
            [
                "predict",
                "device=cpu",
                "model=model.ckpt",
                "data.tracks=new.parquet",
                f"devices={devices}",
                f"out={devices}",
            ]
        )
    one, two = (pd.read_csv(f"{devices}/clips.csv") for devices in (1, 2))
    assert two["clip"].tolist() == [f"play00{n}" for n in range(7)]
    assert two["clip"][two.caution.notna()].tolist() == ["play005"]
    pd.testing.assert_frame_equal(one, two, atol=1e-5)
