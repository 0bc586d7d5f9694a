"""The thesis's descriptor: sorted tracks, and one kernel an interaction, learned on eq. 3.4."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from gmm_torch.clips import Clips
from gmm_torch.data.augment import project, random_views
from gmm_torch.data.normalise import normalise
from gmm_torch.data.repair import order_tracks
from gmm_torch.dtim.baselines import Machine, Nearest
from gmm_torch.dtim.densities import Densities
from gmm_torch.dtim.interactions import INTERACTIONS, reduce
from gmm_torch.dtim.settings import DTIMSettings
from gmm_torch.geometry import symmetric_to_vector

_KERNEL_CLIPS = 96  # the most that eq. 3.4 is summed over, drawn evenly from the classes
_CHUNK = 1024


def separation(matrices: Tensor, targets: Tensor, alpha: float, beta: float) -> Tensor:
    """Eq. 3.4 for (V, N, J, D) unit vectors of N clips in V views: (J,), with each set of pairs averaged.

    The similarities within a set sum to the squared norm of its vectors' sum, so the cost is linear in N.
    """
    views, count = matrices.shape[:2]
    member = nn.functional.one_hot(targets).to(matrices)
    by_clip = matrices.sum(0)
    by_class = torch.einsum("nc,njd->cjd", member, by_clip)
    sums = [
        each.square().sum((0, 2))
        for each in (matrices.flatten(0, 1), by_clip, by_class, by_class.sum(0)[None])
    ]
    alike = int(member.sum(0).square().sum())
    pairs = [views * count, views**2 * count, views**2 * alike, (views * count) ** 2]
    means = [(sums[k + 1] - sums[k]) / max(pairs[k + 1] - pairs[k], 1) for k in range(3)]
    return alpha * beta * means[0] + alpha * (1 - beta) * means[1] - (1 - alpha) * means[2]


def pick_tracks(clips: Clips, by: str, tracks: int) -> Clips:
    """Exactly ``tracks`` tracks of each whole clip, evenly spaced through their order."""
    count = clips.present.sum(1, keepdim=True)
    ranks = (torch.arange(tracks, device=clips.device) + 0.5) * count / tracks
    picked = (
        torch.arange(len(clips), device=clips.device)[:, None],
        order_tracks(clips, by).gather(1, ranks.long()),
    )
    features = None if clips.features is None else clips.features[picked]
    return Clips(clips.positions[picked], clips.mask[picked], features=features)


class Ordered(nn.Module):
    """The model of the clips that have one count of tracks: its kernels and its classifier."""

    kernels: Tensor

    def __init__(
        self, settings: DTIMSettings, interactions: list[str], classes: int, tracks: int, clips: int
    ) -> None:
        super().__init__()
        self.settings, self.interactions, self.tracks = settings, interactions, tracks
        self.register_buffer("kernels", torch.eye(tracks).repeat(len(interactions), 1, 1))
        spheres, dim = len(interactions), settings.instants * (settings.instants + 1) // 2
        self.classifier: Densities | Nearest | Machine
        if settings.classifier == "density":
            self.classifier = Densities(1, classes, spheres, dim, settings.components, tied=False)
        else:
            kind = Nearest if settings.classifier == "nearest" else Machine
            self.classifier = kind(clips * settings.views, classes, spheres * dim)

    def _reduce(self, clips: Clips, interaction: str, kernels: Tensor) -> Tensor:
        values = getattr(clips, INTERACTIONS[interaction][0]).to(kernels)
        matrices = torch.cat(
            [reduce(interaction, part, kernels + kernels.mT) for part in values.split(_CHUNK)]
        )
        # A vanishing matrix, as of a group that stands still, has no direction: it is given the identity's.
        even = 1e-6 * torch.eye(matrices.shape[-1], dtype=kernels.dtype, device=kernels.device)
        return normalize(symmetric_to_vector(matrices + even), dim=-1)

    def _matrices(self, clips: Clips) -> Tensor:
        clips = normalise(clips)[0]
        pairs = zip(self.interactions, self.kernels, strict=True)
        return torch.cat([self._reduce(clips, name, kernel[None]) for name, kernel in pairs], 1)

    def describe(self, clips: Clips) -> Tensor:
        """(N, J, T (T + 1) / 2) unit vectors of whole, resampled clips."""
        return self._matrices(pick_tracks(clips, self.settings.roles, self.tracks))

    def forward(self, clips: Clips) -> Tensor:
        """(N, C) log scores."""
        return self.classifier(self.describe(clips)[None])[0]

    def fit(self, clips: Clips, targets: Tensor) -> None:
        clips, views = pick_tracks(clips, self.settings.roles, self.tracks), self.settings.views
        seen = [clips, *(project(clips, random_views(clips, turn=0.5)) for _ in range(views - 1))]
        if self.settings.kernel == "learned":
            rows = torch.multinomial(1 / targets.bincount()[targets], min(_KERNEL_CLIPS, len(targets)))
            sample = normalise(Clips.cat([each[rows] for each in seen]))[0]
            self.kernels.copy_(
                torch.stack([self._learn(sample, targets[rows], name) for name in self.interactions])
            )
        self.classifier.fit(self._matrices(Clips.cat(seen)), targets.repeat(views))

    def _learn(self, clips: Clips, targets: Tensor, interaction: str) -> Tensor:
        """Line searches from several starts at once; the best end is kept."""
        settings, eye = self.settings, self.kernels[0].new_ones(self.tracks).diag()
        kernels = (eye + 0.5 * eye.new_empty(settings.restarts, *eye.shape).normal_()).requires_grad_()
        optimiser = torch.optim.LBFGS([kernels], max_iter=40, line_search_fn="strong_wolfe")

        def objective() -> Tensor:
            matrices = self._reduce(clips, interaction, kernels).unflatten(0, (settings.views, -1))
            return separation(matrices, targets, settings.alpha, settings.beta)

        def closure() -> Tensor:
            optimiser.zero_grad()
            (loss := -objective().sum()).backward()
            return loss.detach()

        optimiser.step(closure)
        best = kernels.detach()[objective().argmax()]
        return (best + best.T) / (best + best.T).norm()
