"""Forces relative to neighbours, and the rounds in which tracks are inferred jointly.

Once the line-up has dissolved, a field says little: the evidence is in who leads and who follows.
"""

import torch
from torch import Tensor, nn

from gmm_torch.data.normalise import masked_mean
from gmm_torch.driving_force.motion import Motion

HEADS = 4
FIELD_EVIDENCE = 3


def nearest(motion: Motion, count: int) -> tuple[Tensor, Tensor]:
    """(N, P, k) each track's nearest others, early in their shared life, and which of them exist."""
    tracks, instants = motion.seen.shape[1:]
    early = torch.linspace(1, 0.2, instants, dtype=motion.seen.dtype, device=motion.seen.device) ** 1.5
    weights = (motion.seen + 0.01) * early
    positions = motion.positions.detach()
    weighted, squares = (positions * weights[..., None]).flatten(2), positions.square().sum(-1) * weights
    half = squares @ weights.mT - weighted @ weighted.mT
    distances = (half + half.mT) / (weights @ weights.mT)
    barred = ~motion.present[:, None] | torch.eye(tracks, dtype=torch.bool, device=weights.device)
    distances, index = distances.masked_fill(barred, torch.inf).topk(min(count, tracks), largest=False)
    return index, distances.isfinite()


def _length(vectors: Tensor) -> Tensor:
    """Lengths of (..., 2, T) vectors, smooth at zero."""
    x, y = vectors.split(1, -2)
    return (x * x + y * y + 1e-8).sqrt()


def _of_neighbours(values: Tensor, rows: Tensor) -> Tensor:
    """(N, P, k, ...) of (N, P, ...) values, for (N, P, k) rows of the flattened batch."""
    return values.flatten(0, 1).index_select(0, rows.flatten()).unflatten(0, rows.shape)


def describe(motion: Motion, speed: float, rows: Tensor) -> tuple[Tensor, Tensor]:
    """(N, P, F) how each track moves, and (N, P, k, G) how each neighbour moves relative to it."""
    seen, instants = motion.seen[:, :, None], motion.seen.shape[-1]
    ends = [motion.positions + side * motion.velocities * (seen.mT / instants / 2) for side in (-1, 1)]
    stride = max(instants // 4, 1)
    where = torch.cat([ends[0][:, :, ::stride], ends[1][:, :, -1:]], 2).mT.contiguous()
    velocity = motion.velocities.mT.contiguous() / speed
    change = velocity.diff(dim=-1) * (seen[..., 1:] * seen[..., :-1] * (instants / 3))
    distance = _length(where)
    parts = [where, 2 * where / (distance + 0.3), distance - 1, velocity, _length(velocity) - 1]
    parts += [change, _length(change) - 0.5, 1 - seen]
    tracks = torch.cat([part.flatten(2) for part in parts], -1)

    offset = _of_neighbours(where, rows) - where[:, :, None]
    theirs, their_change, both = (_of_neighbours(each, rows) for each in (velocity, change, seen))
    velocity, change, both = velocity[:, :, None], change[:, :, None], both * seen[:, :, None]
    relative, distance = 2 * (theirs - velocity) * both, _length(offset)
    follows = their_change[..., 1:] * change[..., :-1] - their_change[..., :-1] * change[..., 1:]
    ahead = relative[..., 1:] * (their_change + change)
    leads = torch.stack([6 * follows.flatten(3).mean(-1), ahead.flatten(3).mean(-1)], -1).tanh()
    parts = [
        1.5 * offset / (distance + 0.2),
        (distance + 0.05).log() + 0.5,
        (theirs + velocity)[..., ::stride] / 2,
    ]
    parts += [relative * (1 + _length(relative)).rsqrt(), leads, 1 - both[..., ::stride]]
    parts += [where[:, :, None, :, :: where.shape[-1] - 1].expand(-1, -1, rows.shape[-1], -1, -1)]
    return tracks, torch.cat([part.flatten(3) for part in parts], -1)


class Round(nn.Module):
    """One update of every track's state, from its neighbours' states and the forces between them."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.normalise = nn.Sequential(nn.LayerNorm(width, elementwise_affine=False), nn.Dropout(dropout))
        self.own, self.other = nn.Linear(width, width // 2), nn.Linear(width, width // 2, bias=False)
        self.update = nn.Sequential(nn.Linear(width + width // 2, width), nn.SiLU(), nn.Linear(width, width))

    def forward(self, states: Tensor, pairs: Tensor, attention: Tensor, rows: Tensor) -> Tensor:
        normal = self.normalise(states)
        messages = (
            (_of_neighbours(self.other(normal), rows) + pairs).add_(self.own(normal)[:, :, None]).relu_()
        )
        return states + self.update(torch.cat([normal, (messages * attention).sum(2)], -1))


class Neighbours(nn.Module):
    """Corrects the fields' log odds, round by round, by a small network over each track's neighbours."""

    def __init__(
        self, like: Motion, speed: float, rounds: int, count: int, width: int, dropout: float
    ) -> None:
        super().__init__()
        self.speed, self.count = speed, count
        tracks, pairs = describe(like, speed, nearest(like, 1)[0])
        half = width // 2
        self.track = nn.Linear(tracks.shape[-1] + FIELD_EVIDENCE, width)
        self.pair = nn.Sequential(
            nn.Linear(pairs.shape[-1], half), nn.ReLU(inplace=True), nn.Linear(half, half)
        )
        self.rounds = nn.ModuleList(Round(width, dropout) for _ in range(rounds))
        self.beliefs = nn.ModuleList(nn.Linear(4, width) for _ in range(rounds - 1))
        self.read = nn.Linear(width, 2)

    def forward(self, motion: Motion, evidence: Tensor) -> tuple[Tensor, Tensor]:
        """(R, N, P) log odds after each round, and (N,) log odds that the clip faces the right way.

        ``evidence`` is (N, P, 3): the fields' log odds, then the two log likelihoods that make them.
        """
        index, exists = nearest(motion, self.count)
        rows = index + index.shape[1] * torch.arange(len(index), device=index.device)[:, None, None]
        tracks, pairs = describe(motion, self.speed, rows)
        states, pairs = self.track(torch.cat([tracks, (evidence / 2).asinh()], -1)), self.pair(pairs)
        attention = pairs[..., :HEADS].masked_fill(~exists[..., None], -1e4).softmax(2) * exists[..., None]
        attention = attention.repeat(1, 1, 1, pairs.shape[-1] // HEADS)
        odds: list[Tensor] = []
        for number, each in enumerate(self.rounds):
            if odds:
                states = states + self.beliefs[number - 1](_believed(motion, odds[-1].sigmoid()))
            states = each(states, pairs, attention, rows)
            correction, facing = self.read(states).unbind(-1)
            odds.append(evidence[..., 0].asinh() + correction)
        return torch.stack(odds), masked_mean(facing[..., None], motion.coverage, 1)[:, 0]


def _believed(motion: Motion, chances: Tensor) -> Tensor:
    """(N, P, 4) each track's chance, the clip's share of participants, and the track's offset from them."""
    start, coverage = motion.positions[:, :, 0], motion.coverage
    share = masked_mean(chances[..., None], coverage, 1)[:, None].expand(-1, start.shape[1], -1)
    centre = masked_mean(start, chances * coverage + 1e-3 * motion.present, 1)[:, None]
    return torch.cat([2 * chances[..., None] - 1, 8 * share - 4, start - centre], -1)
