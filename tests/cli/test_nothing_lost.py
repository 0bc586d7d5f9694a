import signal
import subprocess
import sys

import pytest
import torch
from lightning.pytorch.callbacks import LambdaCallback

import gmm_torch as gm
from gmm_torch.cli import main
from gmm_torch.training import descent

FIT = ["fit", "data.simulate.count=10", "method.steps=8", "method.batch_size=4"]
# The program, killed outright half way through writing its fourth checkpoint.
KILLED = """
import os, signal, sys
from lightning.pytorch import Trainer
from gmm_torch.cli import main
from gmm_torch.training import descent

def save(trainer, path, whole=Trainer.save_checkpoint):
    whole(trainer, path)
    if trainer.global_step == 4:
        os.truncate(path, os.path.getsize(path) // 2)
        os.kill(os.getpid(), signal.SIGKILL)

descent.CHECKPOINT_SECONDS, Trainer.save_checkpoint = 0, save
main(sys.argv[1:])
"""


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_results_are_replaced_only_when_asked(tmp_path):
    main(["inspect", "data.simulate.count=1", "out=o"])
    with pytest.raises(SystemExit, match=r"exists already.*overwrite=true"):
        main(["inspect", "data.simulate.count=2", "out=o"])
    assert len(gm.read("o/tidy.parquet")) == 1
    main(["inspect", "data.simulate.count=2", "out=o", "overwrite=true"])
    assert len(gm.read("o/tidy.parquet")) == 2


def test_the_input_is_never_replaced(tmp_path):
    (tmp_path / "tracks.csv").write_text("mine")
    with pytest.raises(SystemExit, match="is the input"):
        main(["predict", "model=m.ckpt", "data.tracks=tracks.csv", "out=.", "overwrite=true"])


def test_a_killed_fit_resumes_to_the_same_model(tmp_path, capsys):
    killed = subprocess.run([sys.executable, "-c", KILLED, *FIT, "out=cut"], capture_output=True, text=True)
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    assert [name for name in names(tmp_path / "cut") if not name.startswith(".")] == ["unfinished.ckpt"]
    main([*FIT, "out=cut"])
    assert "Resuming from step 3" in capsys.readouterr().err
    assert names(tmp_path / "cut") == ["fit.yaml", "model.ckpt"]
    main([*FIT, "out=whole"])
    resumed, whole = (gm.load(f"{out}/model.ckpt").state_dict() for out in ("cut", "whole"))
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)


def test_a_terminated_fit_fails_and_its_checkpoint_serves_no_other_data(tmp_path, monkeypatch):
    def fit(clips, **options):
        model = gm.DTIM(steps=4, batch_size=4)
        return gm.fit(model, clips, progress=False, accumulate_grad_batches=2, **options).state_dict()

    def terminate(trainer, *_):
        if trainer.global_step == 2:
            signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(descent, "CHECKPOINT_SECONDS", 0)
    clips, path = gm.simulate(10), tmp_path / "unfinished.ckpt"
    with pytest.raises(SystemExit, match="143"):
        fit(clips, checkpoint=path, callbacks=[LambdaCallback(on_train_batch_start=terminate)])
    saved = path.read_bytes()
    for data in (clips, clips.replace(labels=clips.labels[::-1], mirrored=clips.mirrored[::-1])):
        path.write_bytes(saved)
        torch.testing.assert_close(fit(data, checkpoint=path), fit(data), rtol=0, atol=0)
    path.write_bytes(saved[:100])
    with pytest.raises(gm.InputError, match="not the checkpoint of a fit"):
        fit(clips, checkpoint=path)
