"""Class densities on a product of spheres (eq. 3.18 and 3.24), and the boosting that builds them (3.4)."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from gmm_torch.geometry.normal import SphereNormal, log_normaliser

ABSENT = -1e9  # the log weight of a component that does not exist
_TRIES = 6
_LEAST_SHARE = 0.1  # of a class's clips, that a new component must rest on


def squared_angles(a: Tensor, b: Tensor) -> Tensor:
    """(..., N, M) squared distances between (..., N, D) and (..., M, D) unit vectors, by one product."""
    edge = 1 - torch.finfo(a.dtype).eps
    return (a @ b.mT).clamp(-edge, edge).acos().square()


class Densities(nn.Module):
    """For each of E members and C classes, a mixture of M exponential densities on J spheres in D dimensions.

    With ``tied``, the classes share each sphere's spread, and so its normaliser. Otherwise ``log_weights``
    has the normalisers folded in.
    """

    def __init__(
        self, members: int, classes: int, spheres: int, dim: int, components: int, tied: bool
    ) -> None:
        super().__init__()
        self.means = nn.Parameter(0.1 * torch.randn(members, spheres, components * classes, dim))
        self.log_weights = nn.Parameter(torch.zeros(members * components * classes))
        self.log_scales = nn.Parameter(torch.full((members * spheres * (1 if tied else classes),), -0.2))
        self.classes = classes

    def forward(self, matrices: Tensor) -> Tensor:
        """(E, N, J, D) unit vectors -> (E, N, C) log densities, up to a constant."""
        members, count, spheres, _ = matrices.shape
        squares = squared_angles(matrices.transpose(1, 2), normalize(self.means, dim=-1))
        squares = squares.view(members, spheres, count, -1, self.classes)
        precision = (-2 * self.log_scales).exp().view(members, spheres, 1, 1, -1)
        weights = self.log_weights.view(members, 1, -1, self.classes)
        return (weights - (squares * precision).sum(1) / 2).logsumexp(-2)

    @torch.no_grad()
    def fit(self, matrices: Tensor, targets: Tensor) -> None:
        """Boost one untied member on (N, J, D) matrices: add components while the posterior gains (eq. 3.26).

        A new component has its class's first spread, as its own would shrink onto a single clip. Its centre
        comes from the weights of eq. 3.28 and 3.30, tempered to rest on enough clips.
        """
        from gmm_torch.geometry import Sphere, karcher_mean  # geoopt is slow to import

        points, dim = matrices.double().transpose(0, 1), matrices.shape[-1] - 1
        member = nn.functional.one_hot(targets, self.classes).T.double()
        known, balance = member.any(1), (1 / member.sum(1).clamp(min=1))[targets]
        member[~known] = 1
        base = SphereNormal.fit(points[:, None], member)
        pooled = (base.scale * member.sum(1) * known).sum(1, keepdim=True) / len(targets)
        scales = base.scale.where(base.scale > pooled / 4, pooled).clamp(min=1e-2)
        offsets = -log_normaliser(dim, scales).sum(0)

        def log_density(centres: Tensor) -> Tensor:
            exponents = squared_angles(points, centres) / (2 * scales[:, None] ** 2)
            return (offsets - exponents.sum(0)).masked_fill(~known, ABSENT)

        def posterior(joint: Tensor) -> Tensor:
            return joint.log_softmax(-1).gather(-1, targets.expand(joint.shape[:-1])[..., None])[..., 0]

        centres, log_shares, joint = [base.loc], [0.0], log_density(base.loc)
        shares = torch.linspace(-12, 3, 31, dtype=joint.dtype, device=joint.device)
        for _ in range(self.means.shape[2] // self.classes - 1):
            need = (1 - posterior(joint).exp()).clamp(min=1e-12).log() - joint.gather(1, targets[:, None])[
                :, 0
            ]
            best: tuple[float, Tensor, Tensor, float] | None = None
            for _ in range(_TRIES):
                seeds = torch.multinomial(_tempered(need, member), 1)[:, 0]
                trial = points[:, seeds]
                for _ in range(3):
                    own = log_density(trial).gather(1, targets[:, None])[:, 0]
                    weights = _tempered(need + 2 * own, member)
                    trial = karcher_mean(Sphere(), points[:, None], weights, steps=4, tolerance=0)
                mixed = joint.logaddexp(log_density(trial) + shares[:, None, None])
                gain, at = ((posterior(mixed) - posterior(joint)) @ balance).max(0)
                if gain > (best[0] if best else 1e-3):
                    best = float(gain), trial, mixed[at], float(shares[at])
            if best is None:
                break
            centres, joint, log_shares = [*centres, best[1]], best[2], [*log_shares, best[3]]
        weights = self.log_weights.fill_(ABSENT).view(-1, self.classes)
        found = joint.new_tensor(log_shares)[:, None] + offsets - offsets[known].max()
        weights[: len(centres)] = found.masked_fill(~known, ABSENT)
        self.means[0, :, : len(centres) * self.classes] = torch.cat(centres, 1)
        self.log_scales.copy_(scales.log().flatten())


def _tempered(log_weights: Tensor, member: Tensor) -> Tensor:
    """(C, N) weights within each class, flattened just enough for an effective share of its clips."""
    powers = torch.logspace(0, -4, 17, dtype=member.dtype, device=member.device)[:, None, None]
    weights = (powers * log_weights).masked_fill(member == 0, -math.inf).softmax(-1)
    enough = 1 / weights.square().sum(-1) >= _LEAST_SHARE * member.sum(1)
    enough[-1] = True
    return weights[enough.int().argmax(0), torch.arange(len(member), device=member.device)]
