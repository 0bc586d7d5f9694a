"""The one batch type: padded tracks, a mask, and the user's own names."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import torch
from torch import Tensor

from gmm_torch.errors import InputError

# Each tensor's count of leading (clip, track, time) axes, and its padding.
_TENSORS = {
    "positions": (3, 0),
    "mask": (3, False),
    "sizes": (3, 0),
    "features": (3, 0),
    "participants": (2, -1),
    "roles": (2, -1),
    "views": (1, 0),
}
_RECORDS = ("names", "track_ids", "labels", "mirrored", "first_frames", "frame_steps")


@dataclass(frozen=True, eq=False, repr=False)
class Clips:
    """N clips of up to P tracks and T instants. Whatever is unseen is finite and has ``mask`` false.

    Only ``positions`` is required; what is left out of the records is filled in. Index by name, number,
    slice, list or boolean tensor: the result is again a batch.

    Attributes:
        positions: (N, P, T, 2) x and y; for boxes, the centre.
        mask: (N, P, T) true where the track was seen.
        sizes: (N, P, T, 2) width and height of boxes.
        features: (N, P, T, F) a vector for each track and instant, such as a histogram.
        participants: (N, P) integers: 1 takes part, 0 does not, -1 is not known.
        roles: (N, P) integer codes shared by the clips, -1 where not known.
        views: (N, 3, 3) homography from the clip's ground plane to a camera; zero where there is none.
        names: a name for each clip.
        track_ids: for each clip, the ids of its tracks, which come before its padding.
        labels: each clip's class, or None.
        mirrored: the class of each clip's mirror image (y to -y), or None where mirroring is not permitted.
        first_frames, frame_steps: instant t of clip n is the user's frame first_frames[n] + t frame_steps[n].
        attributes: further columns with one value a clip, such as the game.
    """

    positions: Tensor
    mask: Tensor = None  # type: ignore[assignment]
    sizes: Tensor | None = None
    features: Tensor | None = None
    participants: Tensor | None = None
    roles: Tensor | None = None
    views: Tensor | None = None
    names: tuple[str, ...] = ()
    track_ids: tuple[tuple[str, ...], ...] = ()
    labels: tuple[str | None, ...] = ()
    mirrored: tuple[str | None, ...] = ()
    first_frames: tuple[float, ...] = ()
    frame_steps: tuple[float, ...] = ()
    attributes: dict[str, tuple[str | None, ...]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        shape = self.positions.shape
        if len(shape) != 4 or shape[-1] != 2:
            raise InputError(f"positions must have shape (clip, track, time, 2), not {tuple(shape)}.")
        if self.mask is None:
            seen = self.positions.isfinite().all(-1)
            object.__setattr__(self, "mask", seen)
            object.__setattr__(self, "positions", self.positions.where(seen[..., None], 0))
        for name, tensor in self._tensors().items():
            axes = _TENSORS[name][0]
            if tensor.shape[:axes] != shape[:axes]:
                raise InputError(
                    f"{name} has shape {tuple(tensor.shape)}; it must begin {tuple(shape[:axes])}."
                )
        for name in _RECORDS:
            values = tuple(getattr(self, name)) or self._default(name)
            if len(values) != shape[0]:
                raise InputError(f"{name} has {len(values)} entries for {shape[0]} clips.")
            object.__setattr__(self, name, values)

    def _default(self, record: str) -> tuple[Any, ...]:
        if record == "names":
            return tuple(map(str, range(len(self))))
        ids = tuple(map(str, range(self.positions.shape[1])))
        return ({"track_ids": ids, "first_frames": 0, "frame_steps": 1}.get(record),) * len(self)

    def _tensors(self) -> dict[str, Tensor]:
        return {name: tensor for name in _TENSORS if (tensor := getattr(self, name)) is not None}

    def __len__(self) -> int:
        return self.positions.shape[0]

    def __iter__(self) -> Iterator[Self]:
        return (self[n] for n in range(len(self)))

    def __repr__(self) -> str:
        count, tracks, instants, _ = self.positions.shape
        return (
            f"Clips({count} clips, up to {tracks} tracks and {instants} frames, {self.dtype}, {self.device})"
        )

    def __getitem__(self, key: int | str | slice | Sequence[int] | Sequence[str] | Tensor) -> Self:
        rows = self._rows(key)
        index = torch.tensor(rows, dtype=torch.long, device=self.device)
        changes: dict[str, Any] = {name: t.index_select(0, index) for name, t in self._tensors().items()}
        changes |= {name: tuple(getattr(self, name)[n] for n in rows) for name in _RECORDS}
        attributes = {name: tuple(values[n] for n in rows) for name, values in self.attributes.items()}
        return replace(self, attributes=attributes, **changes)

    def _rows(self, key: Any) -> list[int]:
        if isinstance(key, slice):
            return list(range(len(self))[key])
        key = key.tolist() if hasattr(key, "tolist") else key
        keys: list[Any] = [key] if isinstance(key, int | str) else list(key)
        if keys and isinstance(keys[0], bool):
            return [n for n, kept in zip(range(len(self)), keys, strict=True) if kept]
        if keys and isinstance(keys[0], str):
            row_of = {name: n for n, name in enumerate(self.names)}
            if unknown := [name for name in keys if name not in row_of]:
                raise InputError(f"No clip is named {unknown[0]!r}. The names begin {list(self.names[:3])}.")
            return [row_of[name] for name in keys]
        return [range(len(self))[n] for n in keys]

    @property
    def device(self) -> torch.device:
        return self.positions.device

    @property
    def dtype(self) -> torch.dtype:
        return self.positions.dtype

    @property
    def present(self) -> Tensor:
        """(N, P) true for the tracks that are seen at least once."""
        return self.mask.any(-1)

    @property
    def lengths(self) -> Tensor:
        """(N,) instants up to and including the last at which any track is seen."""
        return _extent(self.mask.any(1))

    @property
    def classes(self) -> list[str]:
        """The labels that occur, those of mirror images included, sorted."""
        return sorted({label for label in (*self.labels, *self.mirrored) if label is not None})

    def frames(self, instants: Tensor) -> Tensor:
        """The user's frame numbers, in float64, of (N, K) instants, which may be fractional."""
        first, step = torch.tensor(
            [self.first_frames, self.frame_steps], dtype=torch.float64, device=self.device
        )
        return first[:, None] + step[:, None] * instants

    def replace(self, **changes: Any) -> Self:
        """A batch that shares everything but the given attributes."""
        return replace(self, **changes)

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """Move or cast as :meth:`torch.Tensor.to` does; masks and codes keep their types."""
        like = self.positions.to(*args, **kwargs)
        others = {name: tensor for name, tensor in self._tensors().items() if name != "positions"}
        moved = {
            name: t.to(like) if t.is_floating_point() else t.to(like.device) for name, t in others.items()
        }
        return self.replace(positions=like, **moved)

    def trim(self) -> Self:
        """Drop the padding that no clip of this batch needs."""
        return self._sized(int(_extent(self.present.any(0))), int(_extent(self.mask.any(1).any(0))))

    def _sized(self, tracks: int, instants: int) -> Self:
        changes: dict[str, Any] = {"track_ids": tuple(ids[:tracks] for ids in self.track_ids)}
        for name, tensor in self._tensors().items():
            axes, padding = _TENSORS[name]
            for axis, size in zip(range(1, axes), (tracks, instants), strict=False):
                if size > tensor.shape[axis]:
                    widths = (0, 0) * (tensor.ndim - axis - 1) + (0, size - tensor.shape[axis])
                    tensor = torch.nn.functional.pad(tensor, widths, value=padding)
                tensor = tensor.narrow(axis, 0, size)
            changes[name] = tensor
        return self.replace(**changes)

    def batches(self, size: int) -> Iterator[Self]:
        """Consecutive trimmed batches of at most ``size`` clips."""
        return (self[start : start + size].trim() for start in range(0, len(self), size))

    @classmethod
    def cat(cls, batches: Sequence[Self]) -> Self:
        """Join batches, padding as needed. An optional tensor or attribute is kept if every batch has it."""
        tracks, instants = (max(batch.mask.shape[axis] for batch in batches) for axis in (1, 2))
        tensors = [batch._sized(tracks, instants)._tensors() for batch in batches]
        joined: dict[str, Any] = {
            name: torch.cat([each[name] for each in tensors])
            for name in _TENSORS
            if all(name in each for each in tensors)
        }
        joined |= {name: tuple(v for batch in batches for v in getattr(batch, name)) for name in _RECORDS}
        attributes = {
            name: tuple(value for batch in batches for value in batch.attributes[name])
            for name in batches[0].attributes
            if all(name in batch.attributes for batch in batches)
        }
        return cls(attributes=attributes, **joined)


def _extent(seen: Tensor) -> Tensor:
    """One past the last true entry along the last axis."""
    return (seen * torch.arange(1, seen.shape[-1] + 1, device=seen.device)).amax(-1)
