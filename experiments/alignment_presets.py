"""The command line's alignment presets, for the experiments beside this file."""

from typing import Any

from omegaconf import OmegaConf

from gmm_torch.alignment import Aligner
from gmm_torch.cli.entry import CONF


def preset(name: str, particles: int = 1000, **settings: Any) -> Aligner:
    """The settings of ``experiment=alignment_NAME`` with at most so many particles.

    ``default`` is no preset, and ``seeded_dtw`` gives the DTW baseline the default's start.
    """
    if name == "seeded_dtw":
        return preset("dtw", start="search", **settings).amended(particles=Aligner.particles)
    method = Aligner()
    if name != "default":
        method = method.amended(**OmegaConf.load(CONF / f"experiment/alignment_{name}.yaml").method)
    return method.amended(particles=min(method.particles, particles), **settings)
