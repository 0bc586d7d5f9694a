"""The benchmark's rows run, and their sides agree. Nothing is timed."""

from importlib import import_module
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    "name",
    [
        *("assign", "assign-plays", "dtw", "expm", "expm-backward", "logm", "karcher", "mixtures"),
        *("reduction", "filter-vectorised", "posterior"),
    ],
)
def test_each_peer_gives_our_answer(name, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1])
    race = import_module("experiments.speed.rows").ROWS[name].race(0.002, "cpu")
    ours, *peers = (import_module("experiments.speed.race").as_array(side()) for side in race.sides.values())
    for theirs in peers:
        assert race.difference(ours, theirs) <= race.tolerance
