"""The cost of tracks without ids: every source track against every target track, in one matrix product."""

import torch
from torch import Tensor

from gmm_torch.alignment.newton import gram_of
from gmm_torch.alignment.scenes import Scene, stretches, transfer
from gmm_torch.geometry import MatrixGroup
from gmm_torch.geometry.fitting import generator_flows

_MOTION = 2.0  # the weight of a track's steps against its positions
_REACH = 0.7  # in radii of a clip: tracks further apart than this say next to nothing
_SHARPNESS = 0.5  # how strongly a step prefers the best partner of each track
_FARTHEST = 30.0  # in radii: keeps the squares of points near the horizon within float32's precision


class AnonymousCost:
    """Minus the gain of the best partners, for each point of the target.

    Two tracks that share n instants at a mean squared distance d^2 gain ``n log(1 + reach^2 / (d^2 +
    grain^2))``, so a far track, a missing one and a shorter overlap all just gain less. The distance is the
    symmetric transfer error to first order. The best gains are summed over the source's tracks and over the
    target's, and the lower sum counts, so heaping tracks on one partner does not pay.

    Args:
        grain: in radii of a clip, the distance below which nothing more is gained.
    """

    def __init__(self, scene: Scene, space: str, grain: float) -> None:
        self.scene, self.space, self.grain = scene, space, grain
        self.times, self.size = scene.times, scene.size
        values, squares, masks = _features(*scene.target)
        self._columns = torch.cat([-2 * values, masks, squares], 2).mT

    def __call__(self, matrix: Tensor, when: Tensor) -> Tensor:
        x, y, seen = self.scene.source(when)
        gain = self._compare(matrix, *transfer(matrix, x, y), seen)[1]
        return -gain.amax(2).sum(-1).minimum(gain.amax(3).sum(-1)) / self.scene.points

    def linearise(self, matrix: Tensor, when: Tensor) -> Tensor:
        """Each source point is drawn to the target's points, weighted by how well their tracks suit."""
        x, y, seen, vx, vy = self.scene.source(when, moving=True)
        x, y, nearness = transfer(matrix, x, y)
        squared, gain, shrinkage = self._compare(matrix, x, y, nearness, seen)
        regret = gain.amax(2, keepdim=True) + gain.amax(3, keepdim=True) - 2 * gain
        pull = (-_SHARPNESS * regret).clamp(min=-20).exp() * _REACH**2 / (squared * (squared + _REACH**2))
        tx, ty, weight = (torch.cat(list(self.scene.target), 2) @ pull).chunk(3, 2)
        weight = weight + 1e-12
        a, b, c, d = stretches(matrix, x, y, nearness)
        own = torch.stack([a * vx + b * vy, c * vx + d * vy, tx / weight - x, ty / weight - y])
        rows = torch.cat([generator_flows(MatrixGroup(self.space).basis(x), x, y), own.unflatten(0, (2, 2))])
        return gram_of(rows.mul_((weight * seen * shrinkage).sqrt()))

    def _compare(
        self, matrix: Tensor, x: Tensor, y: Tensor, nearness: Tensor, seen: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """(N, K, Q, P) mean squared distances and gains, and the (N, K, 1, P) factor for symmetry."""
        total = self._columns @ torch.cat(_features(x, y, seen), 2)
        common = self.scene.target[2].mT @ seen
        count = seen.sum(2, keepdim=True) + 1e-6
        a, b, c, d = stretches(matrix, *((v * seen).sum(2, keepdim=True) / count for v in (x, y, nearness)))
        shrinkage = 0.5 + (a * a + b * b + c * c + d * d) / (4 * (a * d - b * c).square() + 1e-9)
        squared = (total * shrinkage / (common + 1e-6)).clamp(min=0) + self.grain**2
        return squared, common * (1 + _REACH**2 / squared).log(), shrinkage


def _features(x: Tensor, y: Tensor, seen: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Positions and steps along axis 2: their masked values, their masked squares, and their masks."""
    x, y = x.clamp(-_FARTHEST, _FARTHEST), y.clamp(-_FARTHEST, _FARTHEST)
    x, y = (torch.cat([each, _MOTION * each.diff(dim=2)], 2) for each in (x, y))
    masks = torch.cat([seen, seen[:, :, 1:] * seen[:, :, :-1]], 2)
    return torch.cat([x * masks, y * masks], 2), (x * x).addcmul(y, y) * masks, masks
