"""What can be chosen about the driving-force model."""

from dataclasses import dataclass

from gmm_torch.errors import InputError
from gmm_torch.model import Settings

_LEAST = {"components": 1, "patterns": 1, "draws": 1, "directions": 1, "neighbours": 1, "batch_size": 2}
_LEAST |= {"instants": 3, "width": 8}


@dataclass(frozen=True)
class ForceSettings(Settings):
    """The defaults are the strongest form; presets give the thesis's.

    Attributes:
        components: affine forces in a field, the thesis's K.
        degree: of each component's path through time: 0 is fixed, 1 the thesis's line.
        instants: intervals that each clip is cut into, whatever its length.
        patterns: the most that the Dirichlet process may use.
        concentration: the process's readiness to use another pattern.
        draws: fields drawn from the process; 1 takes the mean field.
        score: what the participants' field is weighed against. ``ratio``: the others' field. ``background``:
            the clip's own spread, which needs no others in training. ``discrepancy``: nothing; a track's
            score is the error of the predicted motion (section 4.4).
        directions: evenly spaced headings to try; 1 takes clips as recorded.
        placements: affine maps to try when the pattern fills only part of the view (section 4.6).
        join: link a tracker's pieces first, so that the pieces of one object get one answer.
        count: participants in a clip, if known.
        rounds: of joint inference with forces relative to neighbours; 0 leaves the fields alone.
        neighbours, width, dropout: the size and regularisation of those rounds.
        copies: perturbed copies of each clip for the process to learn from (section 4.5.1).
        repulsion: the weight of far non-participants' reversed velocities in the field (section 4.5.1).
        replication: how far, in radii of the group, each velocity is copied (section 4.5.1).
    """

    steps: int = 1200
    batch_size: int = 20
    learning_rate: float = 6e-3
    weight_decay: float = 0.3
    components: int = 5
    degree: int = 2
    instants: int = 12
    patterns: int = 12
    concentration: float = 1.0
    draws: int = 3
    score: str = "ratio"
    directions: int = 12
    placements: int = 0
    join: bool = True
    count: int | None = None
    rounds: int = 3
    neighbours: int = 8
    width: int = 64
    dropout: float = 0.06
    copies: int = 0
    repulsion: float = 0.0
    replication: float = 0.0

    def __post_init__(self) -> None:
        self.choose("score", "ratio", "background", "discrepancy")
        for name, value in vars(self).items():
            if name == "score" or (name == "count" and value is None):
                continue
            whole = not isinstance(getattr(ForceSettings, name), float)
            if not isinstance(value, int if whole else int | float) or not value >= _LEAST.get(name, 0):
                kind = "a whole number" if whole else "a number"
                raise InputError(f"{name} must be {kind} of at least {_LEAST.get(name, 0)}, not {value!r}.")
        if self.degree >= self.instants:
            raise InputError(f"A path of degree {self.degree} needs more than {self.instants} instants.")
        if self.width % 8 or self.dropout >= 1 or not self.concentration:
            raise InputError("width must be a multiple of 8, dropout below 1 and concentration above 0.")
        if self.rounds and not self.steps:
            raise InputError("The rounds are learned by gradient steps. With steps=0, set rounds=0 too.")
