"""A fitted model as one versioned file of tensors and primitives."""

from dataclasses import asdict
from importlib import import_module
from pathlib import Path

from gmm_torch.errors import InputError
from gmm_torch.files import retrieve, store
from gmm_torch.model import Model

VERSION = 1
_METHODS = {
    "dtim": ("dtim", "DTIM"),
    "driving_force": ("driving_force", "DrivingForce"),
    "generative": ("generative", "Generative"),
    "nacc": ("generative", "NACC"),
}


def save(model: Model, path: str | Path) -> None:
    """Write all that :meth:`Model.predict` needs. The file appears whole or not at all."""
    model.require_fitted()
    state = {name: tensor.cpu() for name, tensor in model.state_dict().items()}
    described = {"method": model.name, "settings": asdict(model.settings), "learned": model.learned}
    store(path, "model", VERSION, {**described, "habits": model.habits, "state": state})


def load(path: str | Path, device: str = "cpu") -> Model:
    """Open a stored model, ready to predict. No code from the file is run."""
    content = retrieve(path, "model", VERSION)
    if content["method"] not in _METHODS:
        raise InputError(f"{path} holds a {content['method']!r} model, which this release does not have.")
    package, name = _METHODS[content["method"]]
    model: Model = getattr(import_module(f"gmm_torch.{package}"), name)(**content["settings"])
    model.learned, model.habits = content["learned"], content["habits"]
    model.build()
    model.load_state_dict(content["state"], assign=True)
    return model.to(device).eval()
