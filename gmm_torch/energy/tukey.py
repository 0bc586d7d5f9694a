"""Tukey's honestly significant difference, which gates the matches (Algorithm 1, step 3)."""

from functools import cache

import numpy as np
import torch
from torch import Tensor


@cache
def studentised_range(significance: float, groups: int, freedom: int) -> float:
    """The q that the range of ``groups`` normal means, over their standard error, passes with that chance.

    P(range < w) = n Int phi(z) (Phi(z) - Phi(z - w))^(n - 1) dz, averaged over w = q s with s^2 distributed
    as chi-square over its degrees of freedom.
    """
    z = torch.linspace(-8, 8, 321, dtype=torch.float64, device="cpu")
    widths = torch.linspace(0, 16, 641, dtype=torch.float64, device="cpu")
    inside = (torch.special.ndtr(z) - torch.special.ndtr(z - widths[:, None])) ** (groups - 1)
    below = (inside @ (-z.square() / 2).exp()).numpy()
    s = np.exp(np.linspace(-14, 6, 400) / np.sqrt(2 * freedom))
    weights = np.exp(freedom * (np.log(s) - (s**2 - 1) / 2))
    q = np.geomspace(0.1, 200, 600)
    chance = np.interp(q[:, None] * s, widths.numpy(), below / below[-1]) @ weights / weights.sum()
    return float(np.interp(1 - significance, chance, q))


def threshold(whole: Tensor, stretches: Tensor, count: int, significance: float) -> Tensor:
    """(Q,) the squared distance below which a clip is significantly nearer the query than the median clip.

    The design is one of randomised blocks on log squared distances: clips are the treatments and K stretches
    of time the blocks. HSD = q(significance, count, df) sqrt(MSE / K), with MSE the residual mean square.

    Args:
        whole: (Q, R) squared distances to a sample of the clips.
        stretches: (Q, R, K) the same for each stretch of time.
        count: the number of clips that are compared, which the level of the test allows for.
    """
    _, sample, blocks = stretches.shape
    freedom = (sample - 1) * (blocks - 1)
    if freedom < 1:
        return torch.zeros_like(whole[:, 0])
    # The floor keeps a stretch that agrees almost exactly from counting as a wild observation.
    floor = 0.05 * stretches.mean(1, keepdim=True) + 0.05 * stretches.mean((1, 2), keepdim=True)
    logs = (stretches + floor).clamp(min=torch.finfo(whole.dtype).tiny).log()
    logs = logs - logs.mean(1, keepdim=True)
    error = (logs - logs.mean(2, keepdim=True)).square().sum((1, 2)) / freedom
    honest = studentised_range(significance, max(count, 2), freedom) * (error / blocks).sqrt()
    return whole.quantile(0.5, 1) * (-honest).exp()
