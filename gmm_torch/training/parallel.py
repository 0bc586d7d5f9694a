"""One job in several processes of a machine, under Lightning's distributed data parallel."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import distributed

from gmm_torch.clips import Clips
from gmm_torch.errors import InputError
from gmm_torch.model import Model, Prediction


def launch(work: Callable[[str], Any], devices: int, accelerator: str = "cpu") -> Any:
    """Call ``work(device)`` in each of ``devices`` connected processes. Returns the first's result."""
    from lightning.fabric import Fabric
    from lightning.fabric.plugins.environments import LightningEnvironment

    if accelerator == "cuda" and devices > torch.cuda.device_count():
        raise InputError(f"devices={devices}, but this machine has {torch.cuda.device_count()} GPUs.")
    os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")  # or DDP warns if no parameter is unused
    fabric = Fabric(
        accelerator=accelerator, strategy="ddp_spawn", devices=devices, plugins=LightningEnvironment()
    )
    return fabric.launch(partial(_start, work, max(1, torch.get_num_threads() // devices)))


def _start(work: Callable[[str], Any], threads: int, fabric: Any) -> Any:
    torch.set_num_threads(threads)
    return work(str(fabric.device))


def leads() -> bool:
    """Whether this is the only process or the first, which is the one to write results."""
    return not distributed.is_initialized() or distributed.get_rank() == 0


def trainer_options(devices: int) -> dict[str, Any]:
    """The arguments with which :func:`gmm_torch.fit` joins the other processes of a :func:`launch`."""
    if devices == 1:
        return {}
    from lightning.fabric.plugins.environments import LightningEnvironment

    return {
        "devices": devices,
        "strategy": "ddp_find_unused_parameters_true",
        "plugins": LightningEnvironment(),
    }


def predict(model: Model, clips: Clips, **options: Any) -> Prediction:
    """``model.predict(clips)``, of which each connected process works out a share and gets the whole.

    The shares are consecutive and unpadded, so each clip is answered once and in its place.
    """
    if not distributed.is_initialized():
        return model.predict(clips, **options)
    rank, count = distributed.get_rank(), distributed.get_world_size()
    share = clips[rank * len(clips) // count : (rank + 1) * len(clips) // count]
    answer: Prediction | InputError | None
    try:
        answer = _on_cpu(model.predict(share, **options)) if len(share) else None
    except InputError as error:  # sent to the others, who would wait for ever
        answer = error
    answers: list[Any] = [None] * count
    distributed.all_gather_object(answers, answer)
    if errors := [each for each in answers if isinstance(each, InputError)]:
        raise errors[0]
    return Prediction.cat(clips, [each for each in answers if each is not None])


def _on_cpu(prediction: Prediction) -> Prediction:
    def moved(values: dict[str, Any]) -> dict[str, Any]:
        return {name: v.to("cpu") if isinstance(v, torch.Tensor | Clips) else v for name, v in values.items()}

    return replace(prediction, **moved({**vars(prediction), "evidence": moved(prediction.evidence)}))
