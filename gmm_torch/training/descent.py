"""A model's gradient steps as a Lightning module."""

import hashlib
import logging
import math
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.utilities.warnings import PossibleUserWarning
from torch import Tensor
from tqdm.auto import tqdm

from gmm_torch.files import atomic
from gmm_torch.model import Model

CHECKPOINT_SECONDS = 10


class Descent(LightningModule):
    """AdamW on ``model.loss(draw())``, warming up for a tenth of the steps and then falling as a cosine.

    Each step seeds its own draw, so a resumed fit repeats the uninterrupted one and processes differ.
    """

    def __init__(self, model: Model, draw: Callable[[], Any], seed: int = 0) -> None:
        super().__init__()
        self.model, self.draw, self.seed = model, draw, seed

    def train_dataloader(self) -> range:
        return range(self.model.settings.steps)

    def training_step(self, _: int) -> Tensor:
        seed = hash((self.seed, self.global_step, self.global_rank)) % 2**32
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)
        return self.model.loss(self.draw())

    def configure_optimizers(self) -> Any:
        settings = self.model.settings
        trained = [p for p in self.parameters() if p.requires_grad]
        groups = [
            {"params": [p for p in trained if p.ndim > 1], "weight_decay": settings.weight_decay},
            {"params": [p for p in trained if p.ndim <= 1], "weight_decay": 0},
        ]
        optimiser = torch.optim.AdamW(groups, settings.learning_rate, fused=True)

        def rate(step: int) -> float:
            return min(10 * (step + 1) / settings.steps, (1 + math.cos(math.pi * step / settings.steps)) / 2)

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
        self.saved = time.monotonic()

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:  # type: ignore[override]
        self.bar.update()
        due = time.monotonic() - self.saved > CHECKPOINT_SECONDS
        if self.checkpoint and trainer.strategy.broadcast(due):
            with atomic(trainer.strategy.broadcast(self.checkpoint)) as scratch:
                trainer.save_checkpoint(scratch)
            self.saved = time.monotonic()

    def on_save_checkpoint(self, _: Trainer, __: LightningModule, checkpoint: dict[str, Any]) -> None:
        checkpoint["fingerprint"] = self.fingerprint

    def on_train_end(self, *_: Any) -> None:  # type: ignore[override]
        self.bar.close()


def _fingerprint(model: Model, seed: int) -> str:
    """What must agree for a checkpoint to belong to this fit: settings, seed, data and starting point."""
    digest = hashlib.sha256(repr((model.settings, model.learned, model.habits, seed)).encode())
    for tensor in model.state_dict().values():
        digest.update(tensor.cpu().numpy().tobytes())
    return digest.hexdigest()


def descend(
    model: Model,
    draw: Callable[[], Any],
    device: torch.device,
    seed: int,
    progress: bool,
    checkpoint: str | Path | None,
    options: dict[str, Any],
) -> None:
    """Take the model's gradient steps; the arguments are those of :func:`gmm_torch.fit`."""
    path, fingerprint = Path(checkpoint) if checkpoint else None, _fingerprint(model, seed)
    resumable = (
        path and path.exists() and torch.load(path, "cpu", weights_only=True)["fingerprint"] == fingerprint
    )
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    defaults: dict[str, Any] = {
        "accelerator": device.type,
        "devices": [device.index or 0] if device.type == "cuda" else 1,
        "max_steps": model.settings.steps,
        "logger": False,
        "enable_checkpointing": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
    }
    callbacks = [Watch(model.name, progress, path, fingerprint), *options.get("callbacks", [])]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", PossibleUserWarning)
        warnings.filterwarnings("ignore", module="lightning")
        trainer = Trainer(**defaults | options | {"callbacks": callbacks})
        trainer.fit(Descent(model, draw, seed), ckpt_path=path if resumable else None, weights_only=True)
    if path:
        path.unlink(missing_ok=True)
