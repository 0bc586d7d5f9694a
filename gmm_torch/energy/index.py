"""Clips with their descriptors, computed once and kept for many searches."""

from dataclasses import fields
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from gmm_torch.clips import Clips
from gmm_torch.energy.method import Search, describe
from gmm_torch.energy.pathways import Pathway
from gmm_torch.energy.ruler import Descriptors
from gmm_torch.energy.spans import whole_spans
from gmm_torch.errors import InputError
from gmm_torch.files import retrieve, store

_FORMAT = 1
_KEPT = ("positions", "mask", "sizes", "features", "names", "track_ids", "first_frames", "frame_steps")


class Index:
    """What :func:`search` needs of a collection. The tracks are kept too, to look inside long clips.

    ``settings`` are those of :class:`Search`, or ``method`` is one.
    """

    def __init__(self, clips: Clips, method: Search | None = None, **settings: Any) -> None:
        if not len(clips) or not clips.mask.any():
            raise InputError("There is nothing to search: the clips hold no positions.")
        self.clips = clips
        self.method = Search(**(vars(method.settings) if method else {}) | settings)
        self._described: list[tuple[bool, dict[str, Pathway], Tensor, Descriptors]] = []

    def __len__(self) -> int:
        return len(self.clips)

    def __repr__(self) -> str:
        return f"Index({self.clips})"

    def with_settings(self, **settings: Any) -> Self:
        """The same clips under other settings. Descriptors that those do not change are shared."""
        other = type(self)(self.clips, self.method, **settings)
        other._described = self._described
        return other

    @torch.no_grad()
    def described(self, single: bool, pathways: dict[str, Pathway]) -> tuple[Tensor, Descriptors]:
        """The spans and descriptors of the whole clips or, with ``single``, of their tracks."""
        for kind, ways, spans, descriptors in self._described:
            if kind == single and ways == pathways:
                return spans, descriptors
        spans = whole_spans(self.clips, single)
        self._described.append((single, pathways, spans, describe(pathways, self.clips, spans)))
        return self._described[-1][2:]

    def _own_kind(self) -> tuple[bool, dict[str, Pathway]]:
        single = bool(self.clips.present.sum(1).max() == 1)
        return single, self.method.pathways(single, self.clips.features is not None)

    def save(self, path: str | Path) -> None:
        """Write one file. A pathway or potential of your own is not stored: give it again to :meth:`load`."""
        settings = {
            each.name: getattr(self.method.settings, each.name) for each in fields(self.method.settings)
        }
        plain = {name: v for name, v in settings.items() if isinstance(v, str | int | float | None)}
        clips = {name: getattr(self.clips, name) for name in _KEPT}
        clips |= {name: tuple(map(float, clips[name])) for name in ("first_frames", "frame_steps")}
        content = {"settings": plain, "own": sorted(settings.keys() - plain.keys()), "clips": clips}
        store(path, "index", _FORMAT, content | {"descriptors": self.described(*self._own_kind())[1]})

    @classmethod
    def load(cls, path: str | Path, device: str | torch.device = "cpu", **settings: Any) -> Self:
        """Open a saved index. ``settings`` replace the stored ones, which may mean describing again."""
        content = retrieve(path, "index", _FORMAT)
        if missing := [name for name in content["own"] if name not in settings]:
            raise InputError(f"{path} was made with a {missing[0]} of your own. Pass it as {missing[0]}=.")
        own = {name: settings[name] for name in content["own"]}
        index = cls(Clips(**content["clips"]).to(device), **content["settings"], **own)
        single, pathways = index._own_kind()
        descriptors = {name: each.to(device) for name, each in content["descriptors"].items()}
        index._described.append((single, pathways, whole_spans(index.clips, single), descriptors))
        return index.with_settings(**settings)
