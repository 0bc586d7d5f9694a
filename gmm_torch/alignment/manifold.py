"""The alignment manifold of section 5.3: a spatial factor times a temporal one."""

import torch
from torch import Tensor

from gmm_torch.alignment.clocks import knot_widths
from gmm_torch.geometry.manifolds import MatrixGroup, Sphere, geoopt

SPACES = ("rigid", "similarity", "affine", "homography", "fundamental")


class AlignmentManifold(geoopt.ProductManifold):
    """Space x (offset, log span) x warp, with the points packed along the last axis as geoopt does.

    Space is a matrix group, or for fundamental matrices ``U diag(s) V'`` Stiefel x circle x Stiefel: keeping
    ``s`` on the circle rules out the zero matrix. The warp is ``psi``, the root of each knot's share of the
    span, on the sphere; affine time has one knot and no such factor.

    Args:
        space: rigid, similarity, affine, homography or fundamental.
        knots: how many rates the warp has.
    """

    def __init__(self, space: str = "homography", knots: int = 1) -> None:
        spatial: list[tuple[geoopt.Manifold, tuple[int, ...]]]
        if space == "fundamental":
            spatial = [
                (geoopt.EuclideanStiefel(), (3, 2)),
                (Sphere(), (2,)),
                (geoopt.EuclideanStiefel(), (3, 2)),
            ]
        else:
            spatial = [(MatrixGroup(space), (3, 3))]
        super().__init__(*spatial, (geoopt.Euclidean(1), (2,)), *[(Sphere(), (knots,))] * (knots > 1))
        self.space, self.knots = space, knots

    def split(self, point: Tensor) -> tuple[Tensor, Tensor]:
        """The (..., 3, 3) matrices and the (..., 1 + knots) clocks of packed points."""
        parts = list(self.unpack_tensor(point))
        psi = parts.pop() if self.knots > 1 else torch.ones_like(point[..., :1])
        middle, span = parts.pop().split(1, -1)
        rates = span + (psi.square().clamp(min=1e-6) / knot_widths(self.knots, point)).log()
        matrix = parts[0] if len(parts) == 1 else parts[0] * parts[1][..., None, :] @ parts[2].mT
        return matrix, torch.cat([middle, rates], -1)

    def join(self, matrix: Tensor, clock: Tensor) -> Tensor:
        """The packed points of matrices and clocks: the inverse of :meth:`split`."""
        parts = [matrix]
        if self.space == "fundamental":
            left, scales, right = torch.linalg.svd(matrix)
            parts = [left[..., :2], torch.nn.functional.normalize(scales[..., :2], dim=-1), right.mT[..., :2]]
        shares = clock[..., 1:] + knot_widths(self.knots, clock).log()
        parts.append(torch.stack([clock[..., 0], shares.logsumexp(-1)], -1))
        return self.pack_point(*parts, *[shares.softmax(-1).sqrt()] * (self.knots > 1))
