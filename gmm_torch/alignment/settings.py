"""The choices that an alignment offers."""

from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

from gmm_torch.alignment.manifold import SPACES
from gmm_torch.alignment.particles import PROPOSALS
from gmm_torch.errors import InputError

_CHOICES = {
    "space": SPACES,
    "time": ("affine", "warp"),
    "correspondence": ("unknown", "ids"),
    "pixels": ("grey", "colour", "silhouette", "flow"),
    "start": ("search", "first"),
    "proposal": PROPOSALS,
    "finish": ("newton", "dtw", "none"),
}
_LEAST = {"knots": 2, "instants": 2, "particles": 1, "iterations": 0, "rounds": 1}


@dataclass(frozen=True)
class Aligner:
    """The settings of :func:`align` and :func:`align_videos`.

    Attributes:
        space: rigid, similarity, affine, homography or fundamental.
        time: ``affine`` for an offset and a rate, or ``warp`` for a rate that varies smoothly.
        knots: how many rates a warp has.
        correspondence: ``ids`` if tracks with the same id are the same object, otherwise ``unknown``.
        pixels: what is compared in videos: grey, colour, silhouette or flow.
        robust: bound the cost of each matched point; if false, the cost is the mean distance. Clips with ids
            fall back on the mean distance if they prove to show different motions.
        start: ``search`` seeds the particles widely, and ``first`` around the fit to the first frames. Tracks
            without ids are always searched.
        instants: at how many of the target's frames the particles are judged, for tracks.
        proposal, particles, iterations, step: see :func:`particle_filter`.
        finish: ``newton`` for Gauss-Newton steps, ``dtw`` to alternate time warping with a spatial fit, or
            ``none``.
        rounds: how often the search of tracks is tried, with new seeds, until its verdict is sure.
    """

    name: ClassVar[str] = "alignment"

    space: str = "homography"
    time: str = "warp"
    knots: int = 12
    correspondence: str = "unknown"
    pixels: str = "grey"
    robust: bool = True
    start: str = "search"
    instants: int = 10
    proposal: str = "sg-sis"
    particles: int = 6
    iterations: int = 3
    step: float = 0.1
    finish: str = "newton"
    rounds: int = 12

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise InputError(f"{name} cannot be {value!r}. Choose from: {', '.join(choices)}.")
        for name, least in _LEAST.items():
            if not isinstance(value := getattr(self, name), int) or value < least:
                raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
        if not isinstance(self.step, int | float) or not self.step > 0:
            raise InputError(f"step must be a positive number, not {self.step!r}.")

    @classmethod
    def of(cls, **settings: Any) -> Self:
        """As the constructor, but a setting that does not exist is an :class:`InputError`."""
        return cls().amended(**settings)

    def amended(self, **settings: Any) -> Self:
        """A copy with some settings changed."""
        known = [each.name for each in fields(self)]
        if unknown := sorted(set(settings) - set(known)):
            raise InputError(f"alignment has no setting {unknown[0]!r}. It has: {', '.join(known)}.")
        return replace(self, **settings)

    @property
    def rates(self) -> int:
        """How many rates the finished warp has."""
        return self.knots if self.time == "warp" else 1
