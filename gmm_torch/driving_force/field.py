"""A driving-force field in the user's own coordinates and frames."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from gmm_torch.clips import Clips
from gmm_torch.data.normalise import radius, similarity
from gmm_torch.driving_force.components import evolve, forces, unpack
from gmm_torch.driving_force.estimation import estimate_fields
from gmm_torch.driving_force.motion import observe, typical_speed
from gmm_torch.errors import InputError
from gmm_torch.geometry import expm, transform_points


@dataclass(frozen=True, eq=False)
class Field:
    """The motion that a pattern asks for at any place and time. Outside its frames it stays as at their ends.

    Attributes:
        coefficients: (degree + 1, K, 14) the path of each component through time.
        placement: (3, 3) affine map from the user's coordinates to the field's own.
        start, end: the user's frames at which the pattern begins and ends.
        blend: mix the forces by the density of their areas, rather than take that of the nearest centre.
    """

    coefficients: Tensor
    placement: Tensor
    start: float
    end: float
    blend: bool = True

    @classmethod
    def of(cls, clip: Clips, coefficients: Tensor, placement: Tensor, blend: bool = True) -> Field:
        """The field that spans one clip's frames."""
        start, end = clip.frames(torch.stack([0 * clip.lengths, (clip.lengths - 1).clamp(min=1)], 1))[
            0
        ].tolist()
        return cls(coefficients.double(), placement.double(), start, end, blend)

    def __call__(self, t: Any, x: Any, y: Any) -> Tensor:
        """(..., 2) velocity, in the user's units a frame. The arguments broadcast."""
        t, points = self._broadcast(t, x, y)
        force = self.force(t, *points.unbind(-1))
        return (force[..., :2, :2] @ points[..., None])[..., 0] + force[..., :2, 2]

    def force(self, t: Any, x: Any, y: Any) -> Tensor:
        """(..., 3, 3) the element f of the affine Lie algebra for which X' = f X (equation 4.3)."""
        t, points = self._broadcast(t, x, y)
        components = self._components(t.flatten())
        centres, _, _, areas, _ = unpack(components)
        offsets = transform_points(self.placement, points.reshape(-1, 2))[:, None] - centres
        if self.blend:
            squares = (areas @ offsets[..., None]).square().sum((-2, -1))
            shares = (components[..., 8:10].sum(-1) - squares / 2).softmax(-1)
        else:
            shares = torch.nn.functional.one_hot(offsets.norm(dim=-1).argmin(-1), centres.shape[1])
        local = (shares[..., None, None] * forces(components)).sum(1) / (self.end - self.start)
        return (self.placement.inverse() @ local @ self.placement).view(*t.shape, 3, 3)

    def centres(self, t: float) -> Tensor:
        """(K, 2) the centre of each force's area at a frame."""
        local = self._components(self.placement.new_tensor([t]))[0, :, :2]
        return transform_points(self.placement.inverse(), local)

    def roll(self, points: Any, frames: Any) -> Tensor:
        """(..., F, 2) paths of (..., 2) points that start at the first of F frames and follow the field.

        Each step is the exponential of the force halfway along it (equation 4.1). Frames may run backward.
        """
        path, frames = [self._tensor(points)], self._tensor(frames)
        for now, step in zip(frames[:-1], frames.diff(), strict=True):
            halfway = path[-1] + step / 2 * self(now, *path[-1].unbind(-1))
            path.append(
                transform_points(expm(step * self.force(now + step / 2, *halfway.unbind(-1))), path[-1])
            )
        return torch.stack(path, -2)

    def _components(self, frames: Tensor) -> Tensor:
        return evolve(self.coefficients, (frames - self.start) / (self.end - self.start))

    def _tensor(self, values: Any) -> Tensor:
        return torch.as_tensor(values, dtype=self.placement.dtype, device=self.placement.device)

    def _broadcast(self, *values: Any) -> tuple[Tensor, Tensor]:
        t, x, y = torch.broadcast_tensors(*map(self._tensor, values))
        return t, torch.stack([x, y], -1)


def require_one(clip: Clips) -> None:
    if len(clip) != 1:
        raise InputError(
            f"A field belongs to one clip, not {len(clip)}. Pick it as clips[0] or clips['name']."
        )


def estimate_field(clip: Clips, components: int = 5, degree: int = 1, instants: int = 8) -> Field:
    """The field of one clip's participants, or of all its tracks if none is flagged (section 4.2)."""
    require_one(clip)
    unit = radius(clip)
    motion, origin = observe(clip.to(torch.float64), instants, float(unit))
    chosen = clip.present
    if clip.participants is not None and (clip.participants == 1).any():
        chosen = clip.participants == 1
    if not motion.coverage[chosen].any():
        raise InputError(f"In {clip.names[0]!r} no track to follow has two frames, so there is no motion.")
    fields = estimate_fields(motion, chosen, components, degree, typical_speed(motion))
    return Field.of(clip, fields[0], similarity(origin, unit.double())[0])
