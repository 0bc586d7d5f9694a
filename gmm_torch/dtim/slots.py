"""The default descriptor: tracks take learned roles, and several kernels reduce their interactions."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, normalize

from gmm_torch.dtim.interactions import INTERACTIONS, reduce
from gmm_torch.dtim.settings import DTIMSettings
from gmm_torch.dtim.signals import Sensor, Signals
from gmm_torch.geometry import symmetric_to_vector

_HIDDEN = 64
_RANK = 2
_PLAIN_KERNELS = 2  # for each interaction but the signed one


def _weights(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape).uniform_(-1, 1) / math.sqrt(shape[-2]))


class SlotMatrices(nn.Module):
    """E independent members, each of which turns a clip into J unit interaction matrices.

    A small network scores every track for every slot, and a slot follows the mean of the tracks that suit it,
    so neither ids nor counts matter. The signed interaction is ``z_p(s)' B z_q(t)`` for a slot's channels
    and traits z, which unlike a distance or dot product tells left from right. Its kernel has low rank.
    """

    def __init__(self, settings: DTIMSettings, interactions: list[str], sensor: Sensor) -> None:
        super().__init__()
        members, slots, self.settings = settings.members, settings.slots, settings
        self.plain = [name for name in interactions if name != "signed"]
        self.signed = settings.kernels * ("signed" in interactions)
        self.spheres = self.signed + _PLAIN_KERNELS * len(self.plain)
        inputs = settings.instants * sensor.channel_count + sensor.trait_count + 1
        self.hidden, self.scores = _weights(members, inputs, _HIDDEN), _weights(members, _HIDDEN, slots)
        factors = 2 * _RANK * self.signed
        self.moving = _weights(members, slots * sensor.channel_count, factors)
        self.steady = _weights(members, (slots + 1) * sensor.trait_count + 1, factors)
        noise = torch.randn(len(self.plain), members, 1, _PLAIN_KERNELS, slots, slots)
        self.kernels = nn.Parameter((torch.eye(slots) + noise) / slots)

    def forward(self, signals: Signals) -> Tensor:
        """(E, N, J, T (T + 1) / 2) unit vectors."""
        count, tracks, instants, depth = signals.channels.shape
        members, slots = len(self.hidden), self.settings.slots
        ones = signals.traits.new_ones(count, tracks, 1)
        described = torch.cat([signals.channels.flatten(2), signals.traits, ones], -1)
        scores = (gelu(described.flatten(0, 1) @ self.hidden) @ self.scores).view(members, count, tracks, -1)
        presence = signals.weights.clamp(min=1e-30).log()
        roles = (scores.mT + presence[:, None]).softmax(-1)
        if self.training:
            roles = roles * nn.functional.dropout(
                roles.new_ones(members, count, slots, 1), self.settings.dropout
            )
        roles = roles.transpose(0, 1).reshape(count, -1, tracks)

        def follow(values: Tensor) -> Tensor:
            return (roles @ values.flatten(2)).view(count, members, slots, *values.shape[2:]).transpose(0, 1)

        matrices = []
        if self.signed:
            moving = (
                follow(signals.channels).transpose(2, 3).reshape(members, -1, slots * depth) @ self.moving
            )
            everyone = presence.softmax(-1)[:, None] @ described[..., instants * depth :]
            traits = torch.cat(
                [follow(signals.traits).flatten(2), everyone[:, 0].expand(members, -1, -1)], -1
            )
            factors = moving.view(members, count, instants, -1) + (traits @ self.steady)[:, :, None]
            left, right = factors.mT.reshape(members, count, 2, self.signed, _RANK, instants).unbind(2)
            matrices.append(left.mT @ right)
        followed = {name: follow(getattr(signals, name)) for name in {INTERACTIONS[n][0] for n in self.plain}}
        for name, kernels in zip(self.plain, self.kernels, strict=True):
            matrices.append(reduce(name, followed[INTERACTIONS[name][0]], kernels))
        return normalize(symmetric_to_vector(torch.cat(matrices, 2)), dim=-1, eps=1e-6)
