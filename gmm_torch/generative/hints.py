"""The proposal's guess at the class: what each participant's own path on the ground suggests."""

import torch
from torch import Tensor, nn

from gmm_torch.data.resampling import interpolate

_WIDTH = 96
_DOUBT = 0.03  # added to a track's probabilities, so that no one track can rule a class out


class Hints(nn.Module):
    """Names the class from one track at a time, so a few labelled clips give it many examples.

    A further class stands for the tracks of a clip that faces the wrong way. Paths are (N, P, T, 2), and
    ``step`` is the usual distance between instants.
    """

    def __init__(self, instants: int, classes: int) -> None:
        super().__init__()
        self.classes = classes
        self.network = nn.Sequential(
            nn.Linear(4 * instants - 2, _WIDTH),
            nn.GELU(),
            nn.Linear(_WIDTH, _WIDTH),
            nn.GELU(),
            nn.Linear(_WIDTH, classes + 1),
        )

    def _each(self, paths: Tensor, step: Tensor) -> Tensor:
        start = paths[:, :, :1]
        described = torch.cat([6 * start, 1.5 * (paths[:, :, 1:] - start), paths.diff(dim=2) / step], 2)
        described = described.asinh().flatten(2)
        return self.network(described + 0.1 * torch.randn_like(described) if self.training else described)

    def loss(self, paths: Tensor, present: Tensor, step: Tensor, targets: Tensor) -> Tensor:
        """The tracks' mean log loss, with each clip skewed and retimed, and a fifth of them turned."""
        count, tracks, instants, _ = paths.shape
        pace, delay = 0.15 * paths.new_empty(2, count, 1).normal_()
        time = torch.arange(instants, device=paths.device)
        time = (time * (1 + pace) + delay * (time > 0) * instants / 4).clamp(0, instants - 1)
        paths = interpolate(paths, present[..., None].expand(-1, -1, instants), time)[0]
        turned = torch.arange(count, device=paths.device) % 5 == 4
        skew = torch.eye(2, device=paths.device) + 0.15 * paths.new_empty(count, 1, 2, 2).normal_()
        paths = paths @ skew.where(~turned[:, None, None, None], -skew)
        each = self._each(paths + 0.04 * paths.new_empty(count, tracks, 1, 2).normal_(), step)
        goals = targets.masked_fill(turned, self.classes)[:, None].where(present, -1)
        return nn.functional.cross_entropy(each.flatten(0, 1), goals.flatten(), ignore_index=-1)

    def forward(self, paths: Tensor, weights: Tensor, step: Tensor) -> Tensor:
        """(N, C) log scores from tracks with (N, P) weights."""
        return _pool((self._each(paths, step)[..., :-1].softmax(-1) + _DOUBT).log(), weights)

    def turned(self, paths: Tensor, weights: Tensor, step: Tensor) -> Tensor:
        """(N,) log odds that the clips need a half turn."""
        wrong, right = ((self._each(s * paths, step).softmax(-1)[..., -1:] + _DOUBT).log() for s in (1, -1))
        return _pool(wrong - right, weights)[:, 0]


def _pool(each: Tensor, weights: Tensor) -> Tensor:
    """Tracks are not independent: n of them count as root n."""
    return (weights[..., None] * each).sum(1) / weights.sum(1, keepdim=True).clamp(min=1).sqrt()
