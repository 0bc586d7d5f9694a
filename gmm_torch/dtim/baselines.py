"""The classifiers that the thesis compares its densities with (section 3.5.1)."""

from itertools import combinations

import torch
from torch import Tensor, nn

from gmm_torch.dtim.densities import ABSENT, squared_angles


class Nearest(nn.Module):
    """The class of the nearest training matrix. Chord and angle rank alike, so one rule serves both."""

    points: Tensor
    member: Tensor

    def __init__(self, stored: int, classes: int, dim: int) -> None:
        super().__init__()
        self.register_buffer("points", torch.zeros(stored, dim))
        self.register_buffer("member", torch.zeros(stored, classes, dtype=torch.bool))

    def fit(self, matrices: Tensor, targets: Tensor) -> None:
        self.points.copy_(nn.functional.normalize(matrices.flatten(1), dim=-1))
        self.member[torch.arange(len(targets), device=targets.device), targets] = True

    def forward(self, matrices: Tensor) -> Tensor:
        squares = squared_angles(nn.functional.normalize(matrices.flatten(2), dim=-1), self.points)
        least = torch.stack([squares.where(own, torch.inf).amin(-1) for own in self.member.T], -1)
        return (-least.log()).clamp(min=ABSENT)


class Machine(nn.Module):
    """Support vector machines with a Gaussian kernel, one for each pair of classes, which vote."""

    points: Tensor
    coefficients: Tensor
    sides: Tensor
    gamma: Tensor

    def __init__(self, stored: int, classes: int, dim: int) -> None:
        super().__init__()
        pairs = classes * (classes - 1) // 2
        self.register_buffer("points", torch.zeros(stored, dim))
        self.register_buffer("coefficients", torch.zeros(stored + 1, pairs))
        self.register_buffer("sides", torch.zeros(2, pairs, classes))
        self.register_buffer("gamma", torch.ones(()))

    def fit(self, matrices: Tensor, targets: Tensor) -> None:
        from sklearn.svm import SVC

        points = self.points.copy_(matrices.flatten(1))
        self.gamma.copy_(1 / (points.shape[1] * points.var()).clamp(min=1e-9))
        known = targets.unique().tolist()
        self.sides[:, 0, known[0]] = len(known) == 1
        for pair, (first, second) in enumerate(combinations(known, 2)):
            rows = ((targets == first) | (targets == second)).nonzero()[:, 0].cpu()
            machine = SVC(gamma=float(self.gamma), class_weight="balanced")
            machine.fit(points[rows].cpu().numpy(), (targets[rows] == first).cpu().numpy())
            self.coefficients[rows[machine.support_], pair] = points.new_tensor(machine.dual_coef_[0])
            self.coefficients[-1, pair] = float(machine.intercept_[0])
            self.sides[0, pair, first] = self.sides[1, pair, second] = 1

    def forward(self, matrices: Tensor) -> Tensor:
        similar = (-self.gamma * torch.cdist(matrices.flatten(2), self.points[None]).square()).exp()
        wins = (20 * (similar @ self.coefficients[:-1] + self.coefficients[-1])).sigmoid()
        return wins @ self.sides[0] + (1 - wins) @ self.sides[1]
