"""The HTML page: sections, styles and script in one file that needs no network."""

import json
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import pandas as pd

from gmm_torch.files import atomic


@dataclass(frozen=True)
class Section:
    """One tab of the page, as :mod:`.sections` makes it.

    Attributes:
        title, note: the tab's name, and a line that says how to read it.
        table: the list, in the order in which it first appears.
        panels: what plays for a row: ``caption``, packed ``clips``, and ``index``, the clip for each row.
        details: further lists with an entry for each row, by the names that ``page.js`` knows.
        metrics: numbers to show, and optionally ``classes`` and their ``confusion`` matrix.
    """

    title: str
    note: str
    table: pd.DataFrame
    panels: list[dict[str, Any]] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, Any] = field(default_factory=dict)


def write(path: str | Path, *sections: Section, title: str = "gmm-torch report") -> Path:
    """Write the sections as the tabs of one page, atomically. Returns ``path``."""
    content = {"title": title, "sections": [_record(section) for section in sections]}
    # Users' text lives only in this JSON, where it cannot close the script element or open a comment.
    data = json.dumps(content, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    assets = files(__package__) / "assets"
    html, style, *scripts = (
        (assets / name).read_text(encoding="utf-8")
        for name in ("page.html", "page.css", "draw.js", "page.js")
    )
    with atomic(path) as scratch:
        page = Template(html).substitute(style=style, script="\n".join(scripts), data=data)
        scratch.write_text(page, encoding="utf-8")
    return Path(path)


def plain(values: pd.Series | pd.DataFrame) -> Any:
    """Python lists that JSON can hold: missing and infinite numbers become None."""
    return json.loads(values.to_json(orient="values", double_precision=12))


def _record(section: Section) -> dict[str, Any]:
    columns = [{"name": str(name), "values": plain(values)} for name, values in section.table.items()]
    metrics = dict(zip(section.metrics, plain(pd.Series(section.metrics, dtype=object)), strict=True))
    parts = {name: getattr(section, name) for name in ("title", "note", "panels", "details")}
    return {**parts, "columns": columns, "metrics": metrics}
