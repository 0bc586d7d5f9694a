"""``gmm-torch fit``: tracks and labels to ``model.ckpt``."""

from pathlib import Path

from omegaconf import DictConfig

from gmm_torch.cli.inputs import read_clips
from gmm_torch.cli.job import build
from gmm_torch.errors import InputError
from gmm_torch.model import Model
from gmm_torch.storage import save
from gmm_torch.training import fit, parallel


def run(cfg: DictConfig, out: Path) -> None:
    model = build(cfg.method)
    if not isinstance(model, Model):
        raise InputError("This method needs no fitting. Use `gmm-torch align` or `gmm-torch search`.")
    clips = read_clips(cfg.data).to(cfg.device)
    options = {**cfg.trainer, **parallel.trainer_options(cfg.devices)}
    fit(model, clips, cfg.seed, checkpoint=out / "unfinished.ckpt", **options)
    if parallel.leads():
        save(model, out / "model.ckpt")
