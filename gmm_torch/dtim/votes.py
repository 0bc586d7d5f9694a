"""A clip's prior over the classes, from its boxes taken one at a time."""

import torch
from torch import Tensor, nn

from gmm_torch.clips import Clips
from gmm_torch.data.normalise import masked_mean

MANNERS = 7
_WIDTH = 64
_DOUBT = 0.03  # added to a track's probabilities, so that no one track can rule a class out
_NOISE = 0.5
_DEPTH = 3  # a typical camera's distance in box heights, which turns a ratio of heights into a distance


def manners(places: Tensor, heights: Tensor, clips: Clips) -> Tensor:
    """(N, P, MANNERS) each box's pace and company, measured in its own height.

    Args:
        places: (N, P, T, 2) centres.
        heights: (N, P, T, 1) in the same unit.
    """
    seen, present = clips.mask, clips.present
    moving = seen[..., 1:] & seen[..., :-1]
    steps = torch.cat([places.diff(dim=2) / heights[:, :, 1:], 2.5 * heights.log().diff(dim=2)], -1)
    pace = (200 * masked_mean(steps, moving, 2).abs()).asinh()
    across, height = masked_mean(torch.cat([places[..., :1], heights], -1), seen, 2).unbind(-1)
    height = height.where(present, 1)
    ours, theirs = height[:, :, None], height[:, None]
    offsets = [2 * (across[:, :, None] - across[:, None]) / (ours + theirs), _DEPTH * (ours / theirs).log()]
    others = present[:, None] & ~torch.eye(present.shape[1], dtype=torch.bool, device=present.device)
    distances = torch.stack(offsets, -1).norm(dim=-1).masked_fill(~others, 20)
    crowds = [(-(distances / reach).square()).exp().sum(-1).log1p() for reach in (0.6, 1.2)]
    count = seen.to(places).sum(1, keepdim=True).mean(-1).clamp(min=1).expand_as(present)
    return torch.cat(
        [pace, torch.stack([distances.amin(-1).clamp(0.1, 4).log(), *crowds, count.log()], -1)], -1
    )


class Votes(nn.Module):
    """Each track votes from its few manners alone, which carry over to new scenes better than layouts do."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.network = nn.Sequential(nn.Linear(MANNERS, _WIDTH), nn.GELU(), nn.Linear(_WIDTH, classes))

    def loss(self, manners: Tensor, weights: Tensor, targets: Tensor, prior: Tensor) -> Tensor:
        each = (self.network(manners + _NOISE * torch.randn_like(manners)) + prior).log_softmax(-1)
        return nn.functional.nll_loss(_pool(each, weights), targets)

    def forward(self, manners: Tensor, weights: Tensor) -> Tensor:
        """(N, C) log scores from the standardised manners of tracks with (N, P) weights."""
        return _pool((self.network(manners).softmax(-1) + _DOUBT).log(), weights)


def _pool(each: Tensor, weights: Tensor) -> Tensor:
    return (nn.functional.normalize(weights, p=1)[:, None] @ each)[:, 0]
