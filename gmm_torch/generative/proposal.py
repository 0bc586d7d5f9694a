"""A small network's first guess at who takes part and at the map from the picture to the ground."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from gmm_torch.clips import Clips
from gmm_torch.data.normalise import masked_mean, median_start, similarity
from gmm_torch.geometry import transform_points

_WIDTH = 64
_LAYERS = 3
_HEADS = 4
_NEIGHBOURS = 3


class Guess(NamedTuple):
    """(N, P) log odds of taking part, (N, 3, 3) maps to the ground, and (N,) log odds of a half turn."""

    odds: Tensor
    maps: Tensor
    turned: Tensor


class Attention(nn.Module):
    """A residual layer in which each track attends to the others, each head at its own range."""

    def __init__(self) -> None:
        super().__init__()
        self.ask = nn.Sequential(nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, 3 * _WIDTH))
        self.tell = nn.Linear(_WIDTH, _WIDTH)
        self.think = nn.Sequential(
            nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, 2 * _WIDTH), nn.ReLU(), nn.Linear(2 * _WIDTH, _WIDTH)
        )

    def forward(self, tokens: Tensor, bias: Tensor) -> Tensor:
        query, key, value = self.ask(tokens).unflatten(-1, (3, _HEADS, -1)).permute(2, 0, 3, 1, 4)
        heard = nn.functional.scaled_dot_product_attention(query, key, value, bias)
        tokens = tokens + self.tell(heard.transpose(1, 2).flatten(2))
        return tokens + self.think(tokens)


class Proposal(nn.Module):
    """Reads resampled clips at any place and scale. Track order does not matter."""

    def __init__(self, instants: int) -> None:
        super().__init__()
        inputs = 5 * instants - 2 + 3 * _NEIGHBOURS + 3
        self.embed = nn.Sequential(nn.Linear(inputs, _WIDTH), nn.GELU(), nn.Linear(_WIDTH, _WIDTH))
        self.layers = nn.ModuleList(Attention() for _ in range(_LAYERS))
        self.norm = nn.LayerNorm(_WIDTH)
        self.side, self.view = nn.Linear(_WIDTH, 1), nn.Linear(_WIDTH, 8)

    def forward(self, clips: Clips) -> Guess:
        present, origin = clips.present, median_start(clips)
        paths = clips.positions - origin[:, None, None]
        spread = masked_mean(paths[:, :, 0].norm(dim=-1, keepdim=True), present, 1)[:, 0]
        spread = spread + 0.05 * masked_mean(paths.norm(dim=-1, keepdim=True), clips.mask, (1, 2))[:, 0]
        spread = spread.where(spread > 0, 1)
        paths = (paths / spread[:, None, None, None]).where(present[..., None, None], 0).to(self.side.weight)
        starts = paths[:, :, 0]
        distances = (starts[:, :, None] - starts[:, None]).norm(dim=-1)
        described = [
            (2 * paths).asinh().flatten(2),
            (15 * paths.diff(dim=2)).asinh().flatten(2),
            clips.mask.to(paths),
            _neighbourhood(starts, distances, present),
        ]
        tokens = self.embed(torch.cat(described, -1))
        ranges = torch.arange(_HEADS, device=paths.device).square()[:, None, None]
        bias = (-ranges * distances[:, None]).masked_fill(~present[:, None, None], -1e4)
        for layer in self.layers:
            tokens = layer(tokens, bias)
        tokens = self.norm(tokens)
        linear, tilt, zoom, turned = self.view(masked_mean(tokens, present, 1)).split([4, 2, 1, 1], -1)
        plane = nn.functional.pad(linear.view(-1, 2, 2) * zoom[..., None].exp(), (0, 1))
        maps = torch.cat([plane, nn.functional.pad(0.1 * tilt.tanh(), (0, 1), value=1)[:, None]], 1)
        return Guess(
            3 * self.side(tokens)[..., 0], maps.to(origin) @ similarity(origin, spread), 3 * turned[:, 0]
        )


def _neighbourhood(starts: Tensor, distances: Tensor, present: Tensor) -> Tensor:
    """(N, P, .) where the few tracks that start nearest lie, and how the starts around are spread."""
    others = present[:, None] & ~torch.eye(present.shape[1], dtype=torch.bool, device=present.device)
    offsets = starts[:, None] - starts[:, :, None]
    ranges = 2.0 ** -torch.arange(_NEIGHBOURS, device=starts.device)[:, None, None, None]
    near = ((-(2 * distances / ranges).square()).exp() * others).movedim(0, 2)
    crowd = near.sum(-1, keepdim=True)
    pull = near @ offsets / (crowd + 0.1) * 4 / ranges[..., 0, 0]
    x, y = offsets.unbind(-1)
    shape = near[:, :, 1:2] @ torch.stack([x * x, y * y, x * y], -1) * 30 / (crowd[:, :, 1:2] + 0.1)
    return torch.cat([crowd.log1p().flatten(2), pull.flatten(2), shape[:, :, 0]], -1)


def view_loss(guess: Guess, pictures: Clips, ground: Tensor) -> Tensor:
    """How far the maps put tracks from their (N, P, T, 2) true places, up to a shift and a half turn.

    The better of the two turns is also the target for ``guess.turned``.
    """
    seen = pictures.mask[..., ::2]
    found, true = (
        points - masked_mean(points, seen, (1, 2))[:, None, None]
        for points in (transform_points(guess.maps, pictures.positions[:, :, ::2]), ground[:, :, ::2])
    )
    size = masked_mean(true.norm(dim=-1, keepdim=True), seen, (1, 2))[:, 0] + 0.1
    errors = [
        masked_mean((sign * found - true).norm(dim=-1, keepdim=True), seen, (1, 2))[:, 0] for sign in (1, -1)
    ]
    turned = nn.functional.binary_cross_entropy_with_logits(
        guess.turned, (errors[1] < errors[0]).to(guess.turned)
    )
    return (torch.minimum(*errors) / size).mean() + 0.1 * turned
