"""The settings of a search, and the pathways that follow from them."""

from dataclasses import dataclass, fields
from typing import Any

from torch import Tensor, nn
from torch.nn.functional import pad

from gmm_torch.clips import Clips
from gmm_torch.energy.pathways import Appearance, Motion, Pathway
from gmm_torch.energy.potentials import Potential, named_potential
from gmm_torch.energy.ruler import Descriptors, Ruler
from gmm_torch.energy.shapes import Formation, Path
from gmm_torch.energy.spans import cut, whole_spans
from gmm_torch.errors import InputError

_CHOICES = {
    "form": ("auto", "shape", "appearance", "none"),
    "motion": ("signature", "pieces", "action", "none"),
    "fusion": ("competition", "product"),
    "mass": ("one", "size"),
}


@dataclass(frozen=True)
class SearchSettings:
    """How clips are compared and accepted.

    Attributes:
        form: "shape", "appearance", "none" or a :class:`Pathway`; "auto" is appearance given features.
        motion: "signature", "pieces", "action", "none" or a :class:`Pathway`; see :class:`Motion`.
        potential, mass, window: as in :func:`energies`.
        heading, size, mirroring: whether each matters. Left open, heading and size matter for a group but
            not for the path of one track.
        fusion: "competition", or "product" for Algorithm 1 as printed.
        motion_weight: the most by which unlike motion raises a squared form distance, as a share of it.
        significance: the level of Tukey's test.
        pool: how many of the nearest clips compete.
        within: whether to look inside clips. Left open, those much longer than the query are looked into.
    """

    form: str | Pathway = "auto"
    motion: str | Pathway = "signature"
    potential: str | Potential = "none"
    mass: str = "one"
    window: int = 7
    heading: bool | None = None
    size: bool | None = None
    mirroring: bool = True
    fusion: str = "competition"
    motion_weight: float = 0.5
    significance: float = 0.05
    pool: int = 200
    within: bool | None = None

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            value = getattr(self, name)
            if value not in choices and not (name in ("form", "motion") and isinstance(value, Pathway)):
                raise InputError(f"{name}={value!r} is not known. Choose from {', '.join(choices)}.")
        for name in ("heading", "size", "mirroring", "within"):
            if getattr(self, name) not in (True, False, None):
                raise InputError(f"{name} must be true or false, not {getattr(self, name)!r}.")
        named_potential(self.potential)
        if self.form == self.motion == "none":
            raise InputError("A search needs a pathway: form and motion cannot both be 'none'.")
        for name, least, most in (("significance", 1e-6, 0.5), ("motion_weight", 0, 1e6)):
            if not isinstance(value := getattr(self, name), int | float) or not least <= value <= most:
                raise InputError(f"{name}={value!r}: give a number from {least:g} to {most:g}.")
        if not isinstance(self.pool, int) or self.pool < 1:
            raise InputError(f"pool={self.pool!r}: give a whole number of at least 1.")


class Search(nn.Module):
    """Comparison by a motion pathway and a form pathway, with no training. See :class:`SearchSettings`."""

    name = "energy"

    def __init__(self, **settings: Any) -> None:
        super().__init__()
        known = [each.name for each in fields(SearchSettings)]
        if unknown := sorted(set(settings) - set(known)):
            raise InputError(f"{self.name} has no setting {unknown[0]!r}. It has: {', '.join(known)}.")
        self.settings = SearchSettings(**settings)

    def pathways(self, single: bool, features: bool) -> dict[str, Pathway]:
        """The pathways in use, for one track or a group, with or without features."""
        given = self.settings
        form: Any = given.form
        motion: Any = given.motion
        pictured = form == "appearance" or (form == "auto" and features)
        heading = not single if given.heading is None else given.heading
        size = pictured or not single if given.size is None else given.size
        if pictured:
            form = Appearance()
        elif form in ("auto", "shape"):
            form = (Path if single else Formation)(heading, size, given.mirroring)
        if motion in ("signature", "pieces", "action"):
            motion = Motion(motion, given.potential, given.mass, given.window, size)
        return {name: each for name, each in (("form", form), ("motion", motion)) if each != "none"}

    def forward(self, queries: Clips, clips: Clips) -> Tensor:
        """(Q, N) fused squared distances between whole clips, differentiable in the tracks and features."""
        both = queries, clips
        if not all(len(each) and each.present.any(1).all() for each in both):
            raise InputError("Every query and clip needs at least one seen position.")
        single = all(each.present.sum(1).max() == 1 for each in both)
        pathways = self.pathways(single, all(each.features is not None for each in both))
        asked, held = (describe(pathways, each, whole_spans(each, single)) for each in both)
        return Ruler(pathways, held, self.settings.fusion, self.settings.motion_weight)(asked, held)


def describe(pathways: dict[str, Pathway], clips: Clips, spans: Tensor) -> Descriptors:
    """Each pathway's descriptors of the spans, padded to the most tracks."""
    described: Descriptors = {}
    for rows, part in cut(clips, spans):
        for name, way in pathways.items():
            values = way.describe(part)
            held = described[name] if name in described else values.new_zeros(len(spans), *values.shape[1:])
            if (more := values.shape[1] - held.shape[1]) > 0:
                held = pad(held, (0, 0, 0, 0, 0, more))
            held[rows, : values.shape[1]] = values
            described[name] = held
    return described
