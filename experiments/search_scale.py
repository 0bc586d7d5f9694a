"""Index and search 100,000 simulated clips, and measure what the competition's pool leaves out.

python experiments/search_scale.py [CLIPS]

Times are CPU seconds. Memory is the process's peak so far, the clips included.
"""

import resource
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

import gmm_torch as gm
from gmm_torch.energy import Index
from gmm_torch.energy.examples import MANOEUVRES, drive

BATCH, QUERIES = 5000, 10
MAKERS = {
    "one track": lambda count, seed: drive([[name] for name in MANOEUVRES] * (count // 5), seed)[0],
    "11 tracks": lambda count, seed: gm.simulate(count, seed, offence_only=True),
}


def measure(kind: str, count: int) -> dict[str, float]:
    clips = gm.Clips.cat([MAKERS[kind](BATCH, seed + 1) for seed in range(count // BATCH)])
    queries = MAKERS[kind](QUERIES, 0)
    gm.search(queries[0], queries)  # compiles the kernels
    with tempfile.TemporaryDirectory() as folder:
        start, index, path = time.process_time(), Index(clips), Path(folder) / "index.pt"
        index.save(path)
        figures = {"index s": time.process_time() - start, "file MB": path.stat().st_size / 1e6}
    start = time.process_time()
    found = gm.search(queries, index)
    figures["s a query"] = (time.process_time() - start) / QUERIES
    figures["peak MB"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    wider = gm.search(queries, index, pool=600)
    for name, each in (("", found), (", pool 600", wider)):
        right = [queries.labels[q] == clips.labels[c] for q, c in zip(each.query, each.clip, strict=True)]
        figures[f"right of 100{name}"] = sum(right) / len(right)
    ours, theirs = (each.clip.view(QUERIES, -1) for each in (found, wider))
    figures["first 10 kept"] = float((theirs[:, :10, None] == ours[:, None]).any(-1).float().mean())
    return figures


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 100_000
    print(pd.DataFrame({kind: measure(kind, count) for kind in MAKERS}).round(3).to_string())
