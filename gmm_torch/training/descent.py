"""A model's gradient steps as a Lightning module."""

import hashlib
import logging
import math
import signal
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from inspect import signature
from pathlib import Path
from typing import Any

import torch
from lightning.fabric.plugins.environments import LightningEnvironment
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.utilities.exceptions import SIGTERMException
from lightning.pytorch.utilities.warnings import PossibleUserWarning
from torch import Tensor
from tqdm.auto import tqdm

from gmm_torch.clips import Clips
from gmm_torch.errors import InputError
from gmm_torch.files import atomic
from gmm_torch.model import Model

log = logging.getLogger(__name__)
CHECKPOINT_SECONDS = 10


class Descent(LightningModule):
    """AdamW on ``model.loss(draw())``, warming up for a tenth of the steps and then falling as a cosine.

    Each batch is seeded by its step and its place in that step. So a resumed fit repeats the uninterrupted
    one, and N processes repeat one process that has ``accumulate_grad_batches=N``.
    """

    def __init__(self, model: Model, draw: Callable[[], Any], seed: int = 0) -> None:
        super().__init__()
        self.model, self.draw, self.seed = model, draw, seed

    def train_dataloader(self) -> range:
        return range(self.model.steps * self.trainer.accumulate_grad_batches)

    def training_step(self, _: int, batch_idx: int) -> Tensor:
        each = self.trainer.accumulate_grad_batches
        seed = hash((self.seed, self.global_step, self.global_rank * each + batch_idx % each)) % 2**32
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)
        return self.model.loss(self.draw())

    def configure_optimizers(self) -> Any:
        settings, steps = self.model.settings, self.model.steps
        trained = [p for p in self.parameters() if p.requires_grad]
        groups = [
            {"params": [p for p in trained if p.ndim > 1], "weight_decay": settings.weight_decay},
            {"params": [p for p in trained if p.ndim <= 1], "weight_decay": 0},
        ]
        optimiser = torch.optim.AdamW(groups, settings.learning_rate, fused=True)

        def rate(step: int) -> float:
            return min(10 * (step + 1) / steps, (1 + math.cos(math.pi * step / steps)) / 2)

        schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, rate)
        return {"optimizer": optimiser, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}


class Watch(Callback):
    """Show progress, and keep a checkpoint no older than a few seconds."""

    def __init__(self, name: str, progress: bool, checkpoint: Path | None, fingerprint: str) -> None:
        self.name, self.progress, self.checkpoint, self.fingerprint = name, progress, checkpoint, fingerprint

    def on_train_start(self, trainer: Trainer, _: LightningModule) -> None:
        hidden = not (self.progress and trainer.is_global_zero)
        total, done = trainer.max_steps, trainer.global_step
        self.bar = tqdm(
            desc=f"fitting {self.name}", total=total, initial=done, disable=hidden, mininterval=0.5
        )
        self.step, self.saved = done, time.monotonic()

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:  # type: ignore[override]
        if trainer.global_step == self.step:  # gradients are still being added up
            return
        self.step = trainer.global_step
        self.bar.update()
        if self.checkpoint and trainer.strategy.broadcast(time.monotonic() - self.saved > CHECKPOINT_SECONDS):
            with atomic(self.checkpoint) if trainer.is_global_zero else nullcontext(self.checkpoint) as path:
                trainer.save_checkpoint(path)  # every process must call it, and the first writes
            self.saved = time.monotonic()

    def on_save_checkpoint(self, _: Trainer, __: LightningModule, checkpoint: dict[str, Any]) -> None:
        checkpoint["fingerprint"] = self.fingerprint

    def on_train_end(self, *_: Any) -> None:  # type: ignore[override]
        self.bar.close()


def _fingerprint(model: Model, clips: Clips, seed: int) -> str:
    """What must agree for a checkpoint to belong to this fit: settings, seed and data."""
    digest = hashlib.sha256(
        repr((model.settings, model.learned, seed, clips.labels, clips.mirrored)).encode()
    )
    for tensor in (each for each in vars(clips).values() if isinstance(each, Tensor)):
        digest.update(tensor.detach().cpu().numpy().tobytes())
    return digest.hexdigest()


def _resumable(path: Path, fingerprint: str) -> bool:
    if not path.exists():
        return False
    try:
        saved = torch.load(path, "cpu", weights_only=True)
        is_ours, step = saved["fingerprint"] == fingerprint, saved["global_step"]
    except Exception as error:  # torch raises half a dozen types for damaged files
        raise InputError(f"{path} is not the checkpoint of a fit. Move it away to start afresh.") from error
    if is_ours:
        log.info("Resuming from step %d of %s.", step, path)
    else:
        log.warning("%s was made with other data or settings, so the fit starts afresh.", path)
    return is_ours


def descend(
    model: Model,
    draw: Callable[[], Any],
    clips: Clips,
    seed: int,
    progress: bool,
    checkpoint: str | Path | None,
    options: dict[str, Any],
) -> None:
    """Take the model's gradient steps; the arguments are those of :func:`gmm_torch.fit`."""
    if unknown := sorted(set(options) - set(signature(Trainer).parameters)):
        raise InputError(f"Lightning's Trainer has no argument {unknown[0]!r}.")
    path = Path(checkpoint) if checkpoint else None
    fingerprint = _fingerprint(model, clips, seed) if path else ""
    resumed = path if path and _resumable(path, fingerprint) else None
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    defaults: dict[str, Any] = {
        "accelerator": clips.device.type,
        "devices": [clips.device.index or 0] if clips.device.type == "cuda" else 1,
        # Left to itself, Lightning would take a lone fit inside a Slurm job for one of several processes.
        "plugins": None if "devices" in options else LightningEnvironment(),
        "max_steps": model.steps,
        "logger": False,
        "enable_checkpointing": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
    }
    arguments = defaults | options
    arguments["callbacks"] = [Watch(model.name, progress, path, fingerprint), *options.get("callbacks", [])]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", PossibleUserWarning)
        warnings.filterwarnings("ignore", module="lightning")
        trainer = Trainer(**arguments)
        try:
            trainer.fit(Descent(model, draw, seed), ckpt_path=resumed, weights_only=True)
        except SIGTERMException:  # it would end the program with the status of success
            sys.exit(128 + signal.SIGTERM)
    if path:
        path.unlink(missing_ok=True)
