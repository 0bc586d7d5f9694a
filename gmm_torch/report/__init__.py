"""Pictures of results: one self-contained HTML page, and plots on a matplotlib axis.

    report.write("report.html", report.predictions(model.predict(clips)))

Nothing here imports matplotlib: the page draws in the browser, and the plots use the axis they are given.
"""

from gmm_torch.report.page import Section, write
from gmm_torch.report.plots import (
    plot_alignment,
    plot_clip,
    plot_confusion,
    plot_convergence,
    plot_cooccurrence,
    plot_forces,
    plot_interactions,
    plot_kernel,
    plot_signatures,
    plot_vocabulary,
    plot_warp,
)
from gmm_torch.report.sections import alignments, figures, matches, predictions

__all__ = [
    "Section",
    "alignments",
    "figures",
    "matches",
    "plot_alignment",
    "plot_clip",
    "plot_confusion",
    "plot_convergence",
    "plot_cooccurrence",
    "plot_forces",
    "plot_interactions",
    "plot_kernel",
    "plot_signatures",
    "plot_vocabulary",
    "plot_warp",
    "predictions",
    "write",
]
