"""One function for each kind of result, which makes a tab of the page from it."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from gmm_torch.clips import Clips
from gmm_torch.errors import InputError
from gmm_torch.model import Prediction
from gmm_torch.report.packing import pack
from gmm_torch.report.page import Section, plain

_ROWS = 20_000  # search hits listed in all; every query keeps at least its first five
_LIKELIEST = 7
_MATRIX = [f"h{row}{column}" for row in (1, 2, 3) for column in (1, 2, 3)]


def figures(
    table: pd.DataFrame | Sequence[dict[str, Any]], title: str = "Summary", note: str = ""
) -> Section:
    """A plain table, such as the scores of several methods."""
    return Section(title, note, pd.DataFrame(table))


def predictions(
    prediction: Prediction,
    metrics: dict[str, Any] | None = None,
    exemplars: Clips | None = None,
    title: str = "Predictions",
) -> Section:
    """A model's answers, least certain first, with participants coloured.

    Args:
        prediction: its ``evidence["exemplar"]``, if any, plays beside each clip. That is a name in
            ``exemplars`` for each clip, or (N, P, T, 2) positions with their names in
            ``evidence["exemplar_name"]``.
        metrics: as ``gm.evaluate`` returns them.
        exemplars: the clips that the model was fitted on.
    """
    clips, evidence = prediction.source, prediction.evidence
    table, details = pd.DataFrame({"clip": clips.names}), {}
    certainty = np.ones(len(clips))
    if prediction.probabilities is not None:
        best = prediction.probabilities.detach().cpu().topk(min(_LIKELIEST, len(prediction.classes)))
        table["label"] = np.array(prediction.classes, dtype=object)[best.indices[:, 0].numpy()]
        certainty = table["probability"] = best.values[:, 0].double().numpy()
        if any(label is not None for label in clips.labels):
            table["given label"] = clips.labels
        details = {"likeliest": best.indices.numpy(), "chances": best.values.double().numpy().round(4)}
    if prediction.participation is not None:
        chances = prediction.participation.detach()
        table["participants"] = ((chances > 0.5) & clips.present).sum(1).cpu().numpy()
        weakest = chances.maximum(1 - chances).where(clips.present, 1).amin(1).double().cpu().numpy()
        table["weakest track"] = weakest
        certainty = weakest if prediction.probabilities is None else certainty
    for name, values in evidence.items():
        if isinstance(values, Tensor) and values.ndim == 1:
            table[name] = values.detach().cpu().numpy()

    if any(prediction.cautions):
        table["caution"] = prediction.cautions

    order = certainty.argsort(kind="stable")
    panels = [{"caption": "Clip", "clips": pack(clips, prediction.participation), "index": order.tolist()}]
    nearest = evidence.get("exemplar")
    if isinstance(nearest, Tensor) and nearest.ndim == 4:
        names = tuple(evidence.get("exemplar_name", ("",) * len(clips)))
        panels.append(
            {
                "caption": "Nearest exemplar",
                "clips": pack(Clips(nearest, names=names)),
                "index": order.tolist(),
            }
        )
    elif nearest is not None and exemplars is not None:
        panels.append(_panel("Nearest exemplar", exemplars, [nearest[n] for n in order]))
    rows = {name: values[order].tolist() for name, values in details.items()}
    note = "The least certain clips come first: label those next."
    return Section(
        title, note, table.iloc[order], panels, {**rows, "classes": prediction.classes}, metrics or {}
    )


def alignments(
    clips: Clips,
    table: pd.DataFrame,
    warps: pd.DataFrame,
    curves: Tensor | None = None,
    overlay: bool = True,
    title: str = "Alignments",
) -> Section:
    """Each source beside its target and laid over it, unreliable pairs and large residuals first.

    Args:
        clips: every clip that the tables name.
        table, warps: the rows of ``alignments.csv`` and ``warps.csv``. A ``verdict`` column is used if
            present.
        curves: (pairs, iterations) best cost so far, in the order of ``table``.
        overlay: false where the matrices are fundamental ones, which map no points.
    """
    _require(table, "table", ["source", "target", "residual", *_MATRIX])
    _require(warps, "warps", ["source", "target", "frame", "source_frame"])
    trusted = table["verdict"].ne("unreliable") if "verdict" in table else np.ones(len(table))
    order = np.lexsort((-table["residual"].astype(float).fillna(np.inf), trusted))
    table = table.iloc[order]
    rows_of = warps.groupby(["source", "target"], sort=False).indices
    frames = warps[["frame", "source_frame"]].to_numpy(float).round(3)
    finite = np.isfinite(frames).all(1)
    picks = (
        rows_of.get(pair, np.zeros(0, int)) for pair in zip(table["source"], table["target"], strict=True)
    )
    details: dict[str, Any] = {"warp": [frames[rows[finite[rows]]].T.tolist() for rows in picks]}
    if overlay:
        matrices = table[_MATRIX].astype(float)
        details["matrix"] = plain(matrices.div(matrices.abs().max(axis=1), axis=0) * 1e6)
    if curves is not None:
        details["curve"] = plain(pd.DataFrame(torch.as_tensor(curves).detach().cpu().numpy()[order]))
    panels = [_panel("Target", clips, table["target"]), _panel("Source", clips, table["source"])]
    note = "The least certain pairs come first. The source plays at the matching frame."
    return Section(title, note, table.drop(columns=_MATRIX), panels, details)


def matches(queries: Clips, clips: Clips, table: pd.DataFrame, title: str = "Search") -> Section:
    """Each hit beside its query, playing over the stretch that matched. ``table`` is ``matches.csv``."""
    _require(table, "table", ["query", "clip", "rank", "start", "end"])
    note = "Each query's best hits come first. Click a heading to sort by it."
    if len(table) > _ROWS:
        most = max(5, _ROWS // table["query"].nunique())
        table = table[table.groupby("query")["rank"].rank(method="first") <= most]
        note += f" The first {most} of each are listed."
    panels = [_panel("Query", queries, table["query"]), _panel("Hit", clips, table["clip"])]
    return Section(title, note, table, panels, {"span": plain(table[["start", "end"]].astype(float))})


def _panel(caption: str, clips: Clips, names: Iterable[Any]) -> dict[str, Any]:
    """The named clips, each packed once however often it is named."""
    index, distinct = pd.factorize(pd.Series(list(names), dtype=str))
    return {"caption": caption, "clips": pack(clips[list(distinct)]), "index": index.tolist()}


def _require(table: pd.DataFrame, name: str, columns: list[str]) -> None:
    if missing := [column for column in columns if column not in table]:
        raise InputError(f"{name} has no column {missing[0]!r}. It needs: {', '.join(columns)}.")
