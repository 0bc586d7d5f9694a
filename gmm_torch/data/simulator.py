"""Simulated American football: an offence that runs plays from a playbook and a defence that reacts."""

import torch
from torch import Tensor

from gmm_torch.clips import Clips
from gmm_torch.data import playbook
from gmm_torch.data.augment import project, random_views
from gmm_torch.data.resampling import interpolate
from gmm_torch.errors import InputError

RATE = 10  # frames a second
TEAM = 11
PLAYS_A_GAME = 10
FIELD_WIDTH = 53.3
CAMERA_TURN = 0.7  # radians to either side of the halfway stand


def simulate(
    count: int = 200,
    seed: int = 0,
    *,
    frames: int = 41,
    offence_only: bool = False,
    views: bool = False,
    filmed: bool = False,
) -> Clips:
    """Plays of 11 against 11 from the snap, in yards at 10 Hz, attacking +x, as float32 on the CPU.

    The five play types come in turn, so that any five consecutive clips hold one of each. Tracks are in a
    random order. The clips have labels, mirrored labels, roles, the offence as participants, and a ``game``
    attribute; plays of one game share a tempo and a spacing. The global random state is left as it was.

    Args:
        count: number of plays.
        seed: one seed gives one result.
        frames: length of each play. Routes end after four seconds.
        offence_only: leave out the defence.
        views: give each play a random sideline camera as its ``views``, as training for pictures needs.
        filmed: give the positions in the pixels of such cameras, and no ``views``.
    """
    if count < 1 or frames < 1:
        raise InputError(f"Simulate at least one play of one frame, not {count} of {frames}.")
    with torch.random.fork_rng(devices=[]), torch.device("cpu"):
        torch.default_generator.manual_seed(seed)
        plays = torch.arange(count) % len(playbook.MIRRORED)
        games = torch.arange(count) // PLAYS_A_GAME
        tempo, spacing = _uniform(0.85, 1.15, 2, int(games[-1]) + 1)[:, games]
        offence = _run(_plan_offence(plays, tempo, spacing, frames))
        players = torch.cat([offence, _run(_plan_defence(plays, offence))], 1)
        ball = torch.stack([_uniform(25, 85, count), FIELD_WIDTH / 2 + _uniform(-3.1, 3.1, count)], -1)
        positions = players + ball[:, None, None] + 0.02 * torch.randn_like(players)
        positions[..., 1].clamp_(0, FIELD_WIDTH)
        roles = torch.rand(count, TEAM if offence_only else 2 * TEAM).argsort(1)
        positions = positions.take_along_dim(roles[..., None, None], 1)
        cameras = random_views(Clips(positions), turn=CAMERA_TURN) if views or filmed else None
    labels = tuple(list(playbook.MIRRORED)[play] for play in plays.tolist())
    clips = Clips(
        positions,
        views=cameras,
        participants=(roles < TEAM).long(),
        roles=roles,
        names=tuple(f"play{n:03}" for n in range(count)),
        labels=labels,
        mirrored=tuple(playbook.MIRRORED[label] for label in labels),
        attributes={"game": tuple(f"game{game:02}" for game in games.tolist())},
    )
    return project(clips, cameras) if filmed and cameras is not None else clips


def _uniform(low: float, high: float, *shape: int) -> Tensor:
    return torch.empty(shape).uniform_(low, high)


def _signs(*shape: int) -> Tensor:
    return torch.randint(2, shape) * 2.0 - 1


def _at(paths: Tensor, instants: Tensor) -> Tensor:
    """(N, P, K, 2) paths at (N, P, T) fractional instants: every player has a clock of his own."""
    alone = paths.flatten(0, 1)[:, None]
    values, _ = interpolate(alone, torch.ones_like(alone[..., 0], dtype=torch.bool), instants.flatten(0, 1))
    return values.reshape(*instants.shape, 2)


def _routes(plays: Tensor, starts: Tensor) -> Tensor:
    """(N, 11, 4, 2) displacements after each second, for players who start at (N, 11, 2)."""
    count = len(plays)
    routes = torch.tensor(playbook.ROUTES)[
        plays[:, None], torch.arange(TEAM), torch.randint(2, (count, TEAM))
    ]
    side = torch.tensor(playbook.SIDES)[plays, None]
    # Middle runs bounce outside and wide runs cut back, so the types overlap as real ones do.
    drift = 0.9 * torch.randn(count, 1, 1) * torch.arange(1, 5) * _uniform(0.2, 1, count, TEAM, 1)
    run = torch.tensor(playbook.RUNS)[plays, None]
    routes[..., 1] *= torch.where(run, side.where(side != 0, _signs(count, 1)), starts[..., 1].sign())[
        ..., None
    ]
    routes[..., 1] += drift * torch.where(run, 1, 0.4)[..., None]
    return routes


def _plan_offence(plays: Tensor, tempo: Tensor, spacing: Tensor, frames: int) -> Tensor:
    """(N, 11, T, 2) where each attacker means to be."""
    count = len(plays)
    starts = torch.tensor(playbook.FORMATIONS)[torch.randint(len(playbook.FORMATIONS), (count,))]
    starts[..., 1] *= spacing[:, None] * _signs(count, 1)
    starts += (0.1 + 0.09 * starts.abs()) * torch.randn_like(starts)
    # Play action and draws: a third of the plays open as another one.
    decoy = _routes(torch.randint(len(playbook.MIRRORED), (count,)), starts)
    feint = (torch.rand(count, 1, 1, 1) < 1 / 3) * torch.tensor([1, 0.6, 0.3, 0.15])[:, None]
    routes = _routes(plays, starts).lerp(decoy, feint) * _uniform(0.75, 1.2, count, TEAM, 1, 1)
    routes += 0.55 * torch.randn_like(routes).cumsum(2)
    seconds = torch.arange(frames) / RATE - _uniform(0, 0.35, count, TEAM, 1)
    pace = (tempo * _uniform(0.85, 1.15, count))[:, None, None]
    return starts[:, :, None] + _at(torch.nn.functional.pad(routes, (0, 0, 1, 0)), seconds * pace)


def _plan_defence(plays: Tensor, offence: Tensor) -> Tensor:
    """(N, 11, T, 2) where each defender means to be: he follows his man late, then goes for the ball."""
    count, _, frames, _ = offence.shape
    marks, depth, width, on_pass, on_run = torch.tensor(playbook.DEFENCE).T
    instants = torch.arange(frames)
    late = instants - RATE * _uniform(0.15, 0.5, count, TEAM, 1)
    marked = _at(offence[:, marks.long()], late)
    moved = marked - marked[:, :, :1]
    starts = torch.stack([depth * _uniform(0.6, 1.3, count, TEAM), width * marked[:, :, 0, 1]], -1)
    starts[..., 1] += (0.3 + 0.1 * depth) * torch.randn(count, TEAM)
    covers = on_pass == 0
    zone = (torch.rand(count, 1) < 0.5) & covers
    shadow = starts[:, :, None] + moved * torch.where(zone, 0.55, 0.95)[..., None, None]
    # Defenders in coverage hold their depth until their man has used up the cushion.
    shadow[..., 0] = torch.where(
        covers[:, None], (starts[..., :1] + 0.4 * moved[..., 0]).maximum(marked[..., 0] + 1), shadow[..., 0]
    )
    run = torch.tensor(playbook.RUNS)[plays]
    carrier = offence[torch.arange(count), torch.where(run, playbook.BACK, playbook.QUARTERBACK)]
    ball = _at(carrier[:, None].expand_as(offence), late + 0.6 * RATE)  # he aims ahead of the carrier
    ball[..., 0] = torch.where(run[:, None, None], ball[..., 0].clamp(min=0), ball[..., 0])
    blitz = (torch.rand(count, TEAM) < 0.12) & covers & (depth < 5)
    pursuit = torch.where(run[:, None], on_run, on_pass + 0.8 * blitz) * _uniform(0.6, 1.1, count, TEAM)
    certainty = ((instants / RATE - _uniform(0.5, 1.6, count, TEAM, 1)) / 2).clamp(0, 1)
    wander = _at(0.5 * torch.randn(count, TEAM, 5, 2).cumsum(2), late / RATE)
    return shadow.lerp(ball, (pursuit[..., None] * certainty)[..., None]) + wander - wander[:, :, :1]


def _run(plan: Tensor) -> Tensor:
    """Follow an (N, P, T, 2) plan from rest, within a player's top speed and acceleration."""
    top_speed, top_push = _uniform(7, 9.5, *plan.shape[:2], 1), _uniform(5, 7.5, *plan.shape[:2], 1)
    path, velocity = [plan[:, :, 0]], torch.zeros_like(plan[:, :, 0])
    for goal, step in zip(plan[:, :, 1:].unbind(2), plan.diff(dim=2).unbind(2), strict=True):
        wanted = _limit(0.6 * RATE * step + 1.8 * (goal - path[-1]), top_speed)
        velocity = velocity + _limit(4 * (wanted - velocity), top_push) / RATE
        path.append(path[-1] + velocity / RATE)
    return torch.stack(path, 2)


def _limit(vectors: Tensor, length: Tensor) -> Tensor:
    return vectors * length / vectors.norm(dim=-1, keepdim=True).maximum(length)
