"""The proposal's guess at the class: what each participant's own path on the ground suggests."""

import torch
from torch import Tensor, nn

_WIDTH = 96


class Hints(nn.Module):
    """Names the class from one track at a time, so a few labelled clips give it many examples."""

    def __init__(self, instants: int, classes: int) -> None:
        super().__init__()
        self.network = nn.Sequential(
            nn.Linear(4 * instants - 2, _WIDTH),
            nn.GELU(),
            nn.Linear(_WIDTH, _WIDTH),
            nn.GELU(),
            nn.Linear(_WIDTH, classes),
        )

    def _each(self, paths: Tensor, step: Tensor) -> Tensor:
        described = torch.cat([1.5 * paths, paths.diff(dim=2) / step], 2).asinh()
        return self.network(described.flatten(2)).log_softmax(-1)

    def loss(self, paths: Tensor, present: Tensor, step: Tensor, targets: Tensor) -> Tensor:
        """The mean log loss of (N, P, T, 2) paths, each clip a little skewed and each track shifted."""
        count, tracks = present.shape
        skew = torch.eye(2, device=paths.device) + 0.12 * paths.new_empty(count, 1, 2, 2).normal_()
        each = self._each(paths @ skew + 0.04 * paths.new_empty(count, tracks, 1, 2).normal_(), step)
        return -(each.take_along_dim(targets[:, None, None], 2)[..., 0] * present).sum() / present.sum()

    def forward(self, paths: Tensor, weights: Tensor, step: Tensor) -> Tensor:
        """(N, C) log scores. Tracks with (N, P) weights are not independent: n of them count as root n."""
        each = (self._each(paths, step).exp() + 0.01).log()
        return (weights[..., None] * each).sum(1) / weights.sum(1, keepdim=True).clamp(min=1).sqrt()
