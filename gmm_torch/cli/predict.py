"""``gmm-torch predict``: a model and tracks to ``clips.csv`` and ``tracks.csv``."""

from pathlib import Path

from omegaconf import DictConfig

from gmm_torch import report
from gmm_torch.cli.inputs import read_clips
from gmm_torch.data.tables import write_table
from gmm_torch.errors import InputError
from gmm_torch.storage import load
from gmm_torch.training import parallel


def run(cfg: DictConfig, out: Path) -> None:
    if cfg.model is None:
        raise InputError("Name the model that fit wrote, as model=FOLDER/model.ckpt.")
    prediction = parallel.predict(load(cfg.model, cfg.device), read_clips(cfg.data))
    if not parallel.leads():
        return
    for name, table in prediction.tables().items():
        write_table(table, out / f"{name}.csv")
    report.write(out / "report.html", report.predictions(prediction))
