"""Hydra's sweeps, by each launcher, end in one table."""

import os
from pathlib import Path

import pandas as pd
import pytest

from gmm_torch.cli import main


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_failed_job_is_a_row_and_the_others_go_on():
    with pytest.raises(SystemExit, match=r"1 of 3 jobs failed. Job 1: Simulate at least one play"):
        main(["inspect", "data.simulate.count=2,0,3", "seed=1", "-m"])
    (path,) = Path("outputs/inspect").glob("*/results.csv")
    table = pd.read_csv(path)
    assert list(table) == ["job", "data.simulate.count", "seconds", "error"]
    assert table.error.notna().tolist() == [False, True, False]
    assert pd.read_parquet(path.parent / "2/tidy.parquet")["clip"].nunique() == 3


def test_a_sweep_is_replaced_only_when_asked_and_then_wholly():
    for name in ("a (1).csv", "007", "c=d.csv"):
        Path(name).write_text("track,frame,x,y\n1,0,1,2\n")
    main(["inspect", "-m", "data.tracks=a (1).csv,007,c=d.csv", "out=x, y"])
    assert pd.read_csv("x, y/results.csv")["data.tracks"].tolist() == ["a (1).csv", "007", "c=d.csv"]
    with pytest.raises(SystemExit, match="exists already"):
        main(["inspect", "-m", "seed=4,5", "data.tracks=007", "out=x, y"])
    main(["inspect", "-m", "seed=4,5", "data.tracks=007", "out=x, y", "overwrite=true"])
    assert pd.read_csv("x, y/results.csv").seed.tolist() == [4, 5]


def test_submitit_runs_jobs_in_processes_of_their_own():
    main(["inspect", "-m", "data.simulate.count=2,3", "hydra/launcher=submitit_local"])
    (out,) = Path("outputs/inspect").iterdir()
    assert pd.read_csv(out / "results.csv")["data.simulate.count"].tolist() == [2, 3]
    assert [pd.read_parquet(out / f"{n}/tidy.parquet")["clip"].nunique() for n in (0, 1)] == [2, 3]
    assert len(list(out.glob(".submitit/*/*_result.pkl"))) == 2


def test_the_slurm_preset_submits_one_array(tmp_path, monkeypatch):
    for name in ("sbatch", "srun"):  # stand-ins that keep the script and accept no job
        Path(name).write_text('#!/bin/sh\ncp "$1" submitted.sh\nexit 1\n')
        Path(name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    with pytest.raises(SystemExit):
        main(["evaluate", "-m", "seed=0,1,2", "hydra/launcher=slurm", "hydra.launcher.partition=gpu"])
    script = Path("submitted.sh").read_text()
    for line in ("array=0-2%3", "gpus-per-node=1", "partition=gpu", "time=60", "mem=16GB"):
        assert f"#SBATCH --{line}\n" in script
