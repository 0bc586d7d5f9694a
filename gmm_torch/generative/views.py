"""The curved Gaussian mixture over cameras (eq. 6.15 to 6.17), on SL(3)."""

import torch
from torch import Tensor, nn

from gmm_torch.generative.vocabulary import dominant_sets
from gmm_torch.geometry import expm, logm_ex

_MOST = 400  # training views that are kept
_COMPONENTS = 8
_FLOOR = 1e-2  # the least spread in any direction of the algebra


class Views(nn.Module):
    """Homographies from a clip's centred ground plane, in units of its spread, to a picture."""

    training_views: Tensor
    shares: Tensor
    centres: Tensor
    factors: Tensor

    def __init__(self, count: int) -> None:
        super().__init__()
        self.register_buffer("training_views", torch.zeros(min(count, _MOST), 3, 3))
        self.register_buffer("shares", torch.zeros(_COMPONENTS))
        self.register_buffer("centres", torch.eye(3).repeat(_COMPONENTS, 1, 1))
        self.register_buffer("factors", torch.eye(8).repeat(_COMPONENTS, 1, 1))

    @torch.no_grad()
    def fit(self, views: Tensor) -> None:
        """Cluster by ``|log(a^-1 b)|``; each cluster gets a Karcher mean and a covariance in the algebra."""
        from gmm_torch.geometry import MatrixGroup, karcher_mean

        group = MatrixGroup("homography")
        views = group.projx(views[torch.randperm(len(views), device=views.device)[:_MOST]].double())
        self.training_views.copy_(views)
        distances = group.dist(views[:, None], views)
        clusters = dominant_sets(distances.where(distances < 2.5, torch.inf), reach=2, most=_COMPONENTS)
        for k in clusters.unique().tolist():
            rows = (clusters == k).nonzero()[:, 0]
            around = distances[rows][:, rows]
            members = views[rows[around[around.clamp(max=9).sum(1).argmin()] < 2.5]]
            self.centres[k] = centre = karcher_mean(group, members, steps=10, tolerance=0)
            tangents = group.vee(group.logmap(centre, members))
            covariance = tangents.T @ tangents / len(members) + _FLOOR**2 * torch.eye(8).to(tangents)
            self.shares[k], self.factors[k] = len(members), torch.linalg.cholesky(covariance)
        self.shares /= self.shares.sum()

    def log_prob(self, views: Tensor) -> Tensor:
        """(...) log density of (..., 3, 3) views, in each component's tangent coordinates."""
        from gmm_torch.geometry import MatrixGroup

        group = MatrixGroup("homography")
        logs, exists = logm_ex(self.centres.inverse() @ group.projx(views)[..., None, :, :])
        normal = torch.distributions.MultivariateNormal(self.shares.new_zeros(8), scale_tril=self.factors)
        each = normal.log_prob(group.vee(logs).where(exists[..., None], 0)).where(exists, -torch.inf)
        return (each + self.shares.log()).logsumexp(-1)

    def sample(self, count: int) -> Tensor:
        """(count, 3, 3) draws from the mixture."""
        from gmm_torch.geometry import MatrixGroup

        which = torch.multinomial(self.shares, count, replacement=True)
        tangents = self.factors[which] @ self.factors.new_empty(count, 8, 1).normal_()
        return self.centres[which] @ expm(MatrixGroup("homography").hat(tangents[..., 0]))

    def pick(self, count: int) -> Tensor:
        """(count, 3, 3) training views, chosen at random."""
        return self.training_views[
            torch.randint(len(self.training_views), (count,), device=self.shares.device)
        ]
