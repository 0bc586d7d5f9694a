import logging

import pandas as pd
import pytest


@pytest.fixture
def tidy():
    """Two ragged clips. In "007", track 2 starts late and track 10 has a gap."""
    seen = {("007", "2"): [1, 2, 3], ("007", "10"): [0, 1, 3], ("12", "2"): [0, 1]}
    rows = [
        (clip, track, frame, 10.25 * n + frame, -1.5 - frame * n)
        for n, ((clip, track), frames) in enumerate(seen.items(), 1)
        for frame in frames
    ]
    return pd.DataFrame(rows, columns=["clip", "track", "frame", "x", "y"])


@pytest.fixture
def saved(tmp_path):
    """Write text, or a table as CSV, and return the path."""

    def save(content, name="tracks.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes((content if isinstance(content, str) else content.to_csv(index=False)).encode())
        return path

    return save


@pytest.fixture
def said(caplog):
    """What reading has logged."""
    caplog.set_level(logging.INFO, "gmm_torch")
    return lambda: caplog.text
