"""Files that are whole or absent, and that run no code when opened."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gmm_torch.errors import InputError


@contextmanager
def atomic(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path with the same ending, which replaces ``path`` once the block has succeeded."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial-{os.getpid()}-{path.name}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def store(path: str | Path, kind: str, version: int, content: dict[str, Any]) -> None:
    """Write tensors and primitives as one file that states its kind (model, index) and format version."""
    import torch

    with atomic(path) as scratch:
        torch.save({"format": f"gmm-torch {kind}", "version": version, **content}, scratch)


def retrieve(path: str | Path, kind: str, version: int) -> dict[str, Any]:
    """Read what :func:`store` wrote onto the CPU, refusing other kinds and formats newer than ``version``."""
    import torch

    if not Path(path).is_file():
        raise InputError(f"{path}: there is no such {kind} file.")
    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # torch raises half a dozen types for damaged files
        raise InputError(
            f"{path} is cut short or is not a gmm-torch {kind}. Copy or make it again."
        ) from error
    if not isinstance(content, dict) or content.get("format") != f"gmm-torch {kind}":
        raise InputError(f"{path} is not a gmm-torch {kind}.")
    if content["version"] > version:
        raise InputError(
            f"{path} has format {content['version']}; this release reads up to {version}. Upgrade gmm-torch."
        )
    return content
