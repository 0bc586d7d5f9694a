"""The generative model's settings."""

from dataclasses import dataclass

from gmm_torch.model import Settings


@dataclass(frozen=True)
class GenerativeSettings(Settings):
    """With ``inference="proposal"`` exemplars verify a learned guess; ``monte_carlo`` is eq. 6.19.

    Attributes:
        steps: by default 1,000 where there are views, 500 where there are bystanders, and otherwise 300.
        instants: T, to which every clip is resampled.
        exemplars: the most labelled clips that are kept, mirror images included.
        samples: for Monte Carlo, synthesised patterns a clip, shared out among the classes.
        view_source: for Monte Carlo, the ``mixture`` of eq. 6.15, or the ``training`` views themselves.
        matching: for Monte Carlo, optimal ``assignment``, or the ``nearest`` track to each.
        width: for Monte Carlo, alpha of eq. 6.20 as a share of the mean distance between training tracks.
    """

    steps: int = -1
    learning_rate: float = 6e-3
    inference: str = "proposal"
    instants: int = 11
    exemplars: int = 1000
    samples: int = 50_000
    view_source: str = "mixture"
    matching: str = "assignment"
    width: float = 0.3

    def __post_init__(self) -> None:
        self.choose("inference", "proposal", "monte_carlo")
        self.choose("view_source", "mixture", "training")
        self.choose("matching", "assignment", "nearest")
        self.at_least(3, "instants")
        self.at_least(1, "exemplars", "samples", "batch_size")
