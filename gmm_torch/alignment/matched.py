"""The cost of tracks whose correspondence is given, by their ids or by an earlier matching."""

import torch
from torch import Tensor

from gmm_torch.alignment.epipolar import fit_fundamental, sampson, sampson_rows
from gmm_torch.alignment.newton import gram_of
from gmm_torch.alignment.scenes import HORIZON, Scene, stretches, transfer
from gmm_torch.geometry import MatrixGroup
from gmm_torch.geometry.fitting import fit_transform, generator_flows

FINEST = 1e-4  # in radii of a clip: errors below this count as equal
_GRAIN, _REACH = 0.01, 0.5  # in radii: the robust cost is nearly flat below the first and above the second
_OUTLIER = 7.0  # median errors: where a point has a quarter of its full weight


def squared_errors(space: str, matrix: Tensor, x: Tensor, y: Tensor, tx: Tensor, ty: Tensor) -> Tensor:
    """The symmetric transfer error ``(|h(p) - q|^2 + |h^-1(q) - p|^2) / 2``, or the squared Sampson error.

    A transform that shrinks the picture pays in the second term for what it saves in the first.
    """
    if space == "fundamental":
        return sampson(matrix, x, y, tx, ty)[0].square()
    there, back = transfer(matrix, x, y), transfer(torch.linalg.inv_ex(matrix).inverse, tx, ty)
    total = (there[0] - tx).square_()
    for gap in (there[1] - ty, back[0] - x, back[1] - y):
        total.addcmul_(gap, gap)
    return total.div_(2)


def median(values: Tensor, seen: Tensor) -> Tensor:
    """(N, K, 1, 1) the median of the seen among (N, K, U, P) values; 1 if there are none."""
    middle = values.where(seen > 0, torch.nan).flatten(2).nanmedian(-1).values
    return middle.where(middle.isfinite(), 1)[..., None, None]


class MatchedCost:
    """The mean error over the target's points, of which those that the source does not see cost the most.

    Args:
        partners: (3, N, 1, U, P) for each track of the source, the target's x, y, and 1 where it has one.
        robust: a point costs ``1 - log(1 + reach^2 / (d^2 + grain^2)) / log(1 + reach^2 / grain^2)``. If
            false it costs its distance d, as in section 5.6.1, and the source is held beyond its ends.
    """

    def __init__(self, scene: Scene, partners: Tensor, space: str, robust: bool = True) -> None:
        self.scene, self.partners, self.space, self.robust = scene, partners, space, robust
        self.times, self.size = scene.times, scene.size

    def __call__(self, matrix: Tensor, when: Tensor) -> Tensor:
        return self.by_time(matrix, when).sum(-1)

    def by_time(self, matrix: Tensor, when: Tensor) -> Tensor:
        """(N, K, U) each time's part of the cost."""
        x, y, seen = self.scene.source(when if self.robust else when.clamp(0, 1))
        tx, ty, wanted = self.partners
        squared = squared_errors(self.space, matrix, x, y, tx, ty)
        if self.robust:
            most = squared.new_full((), _REACH**2 / _GRAIN**2).log1p()
            gain = (_REACH**2 / (squared + _GRAIN**2)).log1p() / most
        else:
            gain = 1 - (squared + FINEST**2).sqrt()
        total = self.scene.target[2].sum(-1) - (wanted * seen * gain).sum(-1)
        return total / self.scene.points[..., None]

    def fit(self, when: Tensor, space: str | None = None) -> Tensor:
        """(N, K, 3, 3) the direct linear solution at the given times, perhaps within a smaller space."""
        x, y, seen = self.scene.source(when)
        source, target = (torch.stack(each, -1).flatten(2, 3) for each in ([x, y], list(self.partners[:2])))
        weights = (seen * self.partners[2]).flatten(2)
        if self.space == "fundamental":
            return fit_fundamental(source, target, weights)
        return fit_transform(source, target, weights, space or self.space)

    def linearise(self, matrix: Tensor, when: Tensor) -> Tensor:
        source = self.scene.source(when if self.robust else when.clamp(0, 1), moving=True)
        if not self.robust:
            source[3:] = [velocity * ((when > 0) & (when < 1))[..., None] for velocity in source[3:]]
        tx, ty, wanted = self.partners
        seen = source[2] * wanted
        if self.space == "fundamental":
            rows = sampson_rows(matrix, source, tx, ty)
        elif self.robust:
            rows, ahead = self._whitened_rows(matrix, source, tx, ty)
            seen = seen * ahead
        else:
            rows = self._symmetric_rows(matrix, source, tx, ty)
        squared = rows[-1].square().sum(0)
        typical = median(squared, seen) + FINEST**2
        root = (
            1 / (1 + squared / (_OUTLIER**2 * typical)) if self.robust else (1 + squared / typical) ** -0.25
        )
        return gram_of(rows * (root * (seen / typical).sqrt()))

    def _symmetric_rows(self, matrix: Tensor, source: list[Tensor], tx: Tensor, ty: Tensor) -> Tensor:
        """The errors there and back and their derivatives, which hold however large the errors are."""
        x, y, _, vx, vy = source
        basis, inverse = MatrixGroup(self.space).basis(x), torch.linalg.inv_ex(matrix).inverse
        there, back = transfer(matrix, x, y), transfer(inverse, tx, ty)
        a, b, c, d = stretches(matrix, *there)
        own = torch.stack([a * vx + b * vy, c * vx + d * vy, tx - there[0], ty - there[1]])
        forward = torch.cat([generator_flows(basis, *there[:2]), own.unflatten(0, (2, 2))])
        a, b, c, d = stretches(inverse, *back)
        across, along = generator_flows(basis, tx, ty).unbind(1)
        flows = torch.stack([a * across + b * along, c * across + d * along], 1)
        own = torch.stack([vx, vy, back[0] - x, back[1] - y])
        return torch.cat([forward, torch.cat([flows, own.unflatten(0, (2, 2))])], 1)

    def _whitened_rows(
        self, matrix: Tensor, source: list[Tensor], tx: Tensor, ty: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Errors and their derivatives when both clips are noisy (the Gauss-Helmert model).

        With A the local derivative of the transform, an error has covariance ``I + A A'``, by which it is
        whitened. Derivatives are taken at the likeliest true point; at the measured one they would shrink
        the picture.
        """
        x, y, _, vx, vy = source
        x, y, nearness = transfer(matrix, x, y)
        a, b, c, d = stretches(matrix, x, y, nearness)
        first = (1 + a * a + b * b).rsqrt()
        lean = (a * c + b * d) * first.square()
        second = (1 + (c - lean * a).square() + (d - lean * b).square() + lean.square()).rsqrt()
        ex, ey = tx - x, ty - y
        shift_y = (ey - lean * ex) * second.square()
        shift_x = ex * first.square() - lean * shift_y
        flows = generator_flows(MatrixGroup(self.space).basis(x), tx - shift_x, ty - shift_y)
        rows = torch.cat(
            [flows, torch.stack([a * vx + b * vy, c * vx + d * vy, ex, ey]).unflatten(0, (2, 2))]
        )
        rows[:, 1].addcmul_(rows[:, 0], lean, value=-1)
        return rows.mul_(torch.stack([first, second])), nearness < 0.1 / HORIZON
