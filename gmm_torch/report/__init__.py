"""Pictures of results: one self-contained HTML page, and plots on a matplotlib axis.

    report.write("report.html", report.predictions(model.predict(clips)))

Nothing here imports matplotlib: the page draws in the browser, and the plots use the axis they are given.
"""

from gmm_torch.report.page import Section, write
from gmm_torch.report.sections import alignments, figures, matches, predictions

__all__ = ["Section", "alignments", "figures", "matches", "predictions", "write"]
