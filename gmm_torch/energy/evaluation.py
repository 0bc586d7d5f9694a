"""How well a search finds the clips that share a query's label."""

from collections.abc import Hashable, Sequence

import pandas as pd
import torch

from gmm_torch.clips import Clips
from gmm_torch.energy.index import Index
from gmm_torch.energy.method import Search
from gmm_torch.energy.searching import search
from gmm_torch.errors import InputError

_QUERIES = 200
_HITS = 500


def retrieval_metrics(
    clips: Clips, method: Search | None = None, groups: Sequence[Hashable] | None = None
) -> dict[str, float]:
    """Seek each labelled clip among the others; average over the queries of each class, then over classes.

    ``top1`` and ``top5`` are the shares of the first hits with the query's label, and ``precision``,
    ``recall`` and ``f1`` judge the accepted ones. Unlabelled clips are left out. At most 200 evenly
    spaced clips of a class are sought, and each is answered with 500 hits.

    Args:
        groups: one value a clip, such as its game or person. A query's whole group is hidden from it.
    """
    rows = [n for n, label in enumerate(clips.labels) if label is not None]
    labels, kin = (
        torch.tensor(
            pd.factorize(pd.Series([each[n] for n in rows]), use_na_sentinel=False)[0], device=clips.device
        )
        for each in (clips.labels, range(len(clips)) if groups is None else groups)
    )
    hidden = kin[:, None] == kin
    relevant = ((labels[:, None] == labels) & ~hidden).sum(1)
    if not relevant.any():
        raise InputError(
            "Scoring a search needs two clips with one label, in different groups if there are any."
        )
    clips, asked = clips[rows], relevant.nonzero()[:, 0]
    kinds = [asked[labels[asked] == label] for label in labels[asked].unique()]
    asked = torch.cat([kind[:: -(-len(kind) // _QUERIES)] for kind in kinds]).sort().values
    found = search(clips[asked], Index(clips, method), top=_HITS, exclude=hidden[asked])
    columns = {"query": asked[found.query], "clip": found.clip, "accepted": found.accepted}
    columns["hit"] = labels[columns["query"]] == labels[found.clip]
    table = pd.DataFrame({name: each.cpu() for name, each in columns.items()}).drop_duplicates(
        ["query", "clip"]
    )
    rank = table.groupby("query").cumcount() + 1
    sums = (
        table.assign(
            top1=table.hit & (rank == 1),
            top5=table.hit & (rank <= 5),
            shown=rank <= 5,
            kept=table.hit & table.accepted,
            precisions=table.hit * table.groupby("query").hit.cumsum() / rank,
        )
        .groupby("query")
        .sum()
    )
    total = relevant[asked].cpu().numpy()
    each = {
        "top1": sums.top1,
        "top5": sums.top5 / sums.shown,
        "mean_average_precision": sums.precisions / total,
        "precision": sums.kept / sums.accepted,  # over the queries that accept something
        "recall": sums.kept / total,
        "f1": 2 * sums.kept / (sums.accepted + total),
    }
    means = pd.DataFrame(each).groupby(labels[asked].cpu().numpy()).mean().mean().fillna(0)
    return {str(name): float(value) for name, value in means.items()}


@torch.no_grad()
def class_distances(clips: Clips, method: Search | None = None) -> pd.DataFrame:
    """The mean distance between the clips of each two labels, as in the paper's Figure 4.

    A clip is not compared with itself, so a label with one clip has no entry on the diagonal.
    """
    clips = clips[[n for n, label in enumerate(clips.labels) if label is not None]]
    if len(clips) < 2:
        raise InputError("Distances between classes need at least two labelled clips.")
    distances = (method or Search())(clips, clips).sqrt().fill_diagonal_(torch.nan)
    table = pd.DataFrame(distances.cpu().numpy(), index=clips.labels, columns=clips.labels)
    return table.groupby(level=0).mean().T.groupby(level=0).mean().T
