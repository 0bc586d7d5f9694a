"""DTIM's settings."""

from dataclasses import dataclass

from gmm_torch.dtim.interactions import INTERACTIONS
from gmm_torch.errors import InputError
from gmm_torch.model import Settings


@dataclass(frozen=True)
class DTIMSettings(Settings):
    """With ``roles="slots"`` everything is trained on the class posterior; otherwise as the thesis does.

    Attributes:
        instants: T, to which every clip is resampled.
        interactions: by default signed, squared_distance and velocity, and cosine if there are features.
        roles: ``slots`` are learned. ``position`` and ``motion`` sort the tracks, with one model a count.
        members: independent sets of slots, kernels and densities, whose answers are averaged.
        slots: roles in each member.
        kernels: signed kernels in each member.
        dropout: share of the slots that each training clip loses.
        noise: how far training clips are disturbed, in deviations of the data.
        kernel: for sorted tracks, ``learned`` on eq. 3.4 or ``identity``.
        classifier: for sorted tracks, ``density``, ``nearest`` or ``svm``.
        components: the most that boosting gives a class's density.
        views: affine views of each training clip for eq. 3.4, its own included.
        alpha, beta: the weights of eq. 3.4.
        restarts: starting kernels for eq. 3.4.
    """

    steps: int = 250
    batch_size: int = 48
    learning_rate: float = 5e-3
    weight_decay: float = 0.5
    instants: int = 10
    interactions: tuple[str, ...] = ()
    roles: str = "slots"
    members: int = 6
    slots: int = 16
    kernels: int = 16
    dropout: float = 0.2
    noise: float = 0.5
    kernel: str = "learned"
    classifier: str = "density"
    components: int = 8
    views: int = 12
    alpha: float = 0.5
    beta: float = 0.2
    restarts: int = 8

    def __post_init__(self) -> None:
        learned = self.roles == "slots"
        self.choose("roles", "slots", "position", "motion")
        self.choose("kernel", "learned", *([] if learned else ["identity"]))
        self.choose("classifier", "density", *([] if learned else ["nearest", "svm"]))
        self.at_least(3, "instants")
        self.at_least(1, "members", "slots", "kernels", "components", "views", "restarts", "batch_size")
        known = [*(["signed"] if learned else []), *INTERACTIONS]
        if isinstance(self.interactions, str) or not set(self.interactions) <= set(known):
            raise InputError(f"interactions must be a list of some of: {', '.join(known)}.")
