"""Delimited text. Arrow and pandas parse it; this finds the header and the separator."""

import csv
import re
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from gmm_torch.data.cells import MISSING, NUMBER, OWN, blank, categories, clean, shows_commas, unguard
from gmm_torch.data.names import KNOWN, distinct, key

_SEPARATORS = ("\t", ";", "|", ",", " ")
_VERBATIM: dict[str, Any] = {"header": None, "skip_blank_lines": False, "keep_default_na": False}

# From a file's header, the columns to load and the kind of each: str or float.
type Plan = Callable[[list[str]], dict[str, type]]


class Layout(NamedTuple):
    names: list[str]
    separator: str
    skipped: int  # lines before the data
    spaced: bool  # a space follows each separator
    commas: bool  # they mark decimals


def parse(path: Path, plan: Plan | None, known: Iterable[str]) -> pd.DataFrame:
    """The columns that ``plan`` wants, or else all as text, indexed by their row's number in the file."""
    layout = find_layout(path, known)
    if not layout.names:
        raise ValueError("it is empty")
    kinds: dict[str, type] = plan(layout.names) if plan else dict.fromkeys(layout.names, str)
    if layout.commas:  # or 1.200 would be parsed with a decimal point
        kinds = dict.fromkeys(kinds, str)
    table = _regular(path, layout, kinds)
    if table is None:
        table = _irregular(path, layout, kinds)
    for name in (name for name, kind in kinds.items() if kind is str):
        column = table[name].astype("category").array
        if any(cell.startswith("'") for cell in column.categories.tolist()):
            column = categories(column.codes, list(map(unguard, column.categories)))
        table[name] = pd.Series(column, copy=False)
    table.index += layout.skipped + 1
    if layout.commas:
        table.attrs["decimal"] = ","
    return table


def _regular(path: Path, layout: Layout, kinds: dict[str, type]) -> pd.DataFrame | None:
    """The table by Arrow's threads, if every row has the header's cells and every number is plain."""
    if layout.spaced or layout.separator == " " or path.suffix.lower() in (".xz", ".zip"):
        return None
    arrow = {str: pa.dictionary(pa.int32(), pa.string()), float: pa.float64()}
    types = {name: arrow[kind] for name, kind in kinds.items()}
    pool = pa.system_memory_pool()  # what Arrow frees, NumPy can then use again
    try:
        return pyarrow.csv.read_csv(
            path,
            pyarrow.csv.ReadOptions(column_names=layout.names, skip_rows=layout.skipped),
            pyarrow.csv.ParseOptions(delimiter=layout.separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=types, include_columns=list(types), null_values=MISSING),
            memory_pool=pool,
        ).to_pandas(pool, split_blocks=True, self_destruct=True)
    except pa.ArrowInvalid:
        return None


def _irregular(path: Path, layout: Layout, kinds: dict[str, type]) -> pd.DataFrame:
    """The table by pandas, which leaves odd cells as text for :mod:`cells` to read or to blame."""
    surplus = f"{OWN}surplus"  # takes the cell after a trailing separator, and shows a row that is too long
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # cells.numbers sorts out mixed columns
        warnings.simplefilter("ignore", pd.errors.ParserWarning)
        table = pd.read_csv(
            path,
            sep=r"\s+" if layout.separator == " " else layout.separator,
            skipinitialspace=layout.spaced,
            index_col=False,
            dtype={name: object for name, kind in (kinds | {surplus: str}).items() if kind is str},
            na_values={name: MISSING for name, kind in kinds.items() if kind is float},
            names=[*layout.names, surplus],
            skiprows=layout.skipped,
            **_VERBATIM,
        )
    if (long := ~blank(table.pop(surplus))).any():
        row = long.argmax() + layout.skipped + 1
        raise ValueError(f"row {row} has more cells than the header's {len(layout.names)}")
    return table[list(kinds)]


def find_layout(path: Path, known: Iterable[str]) -> Layout:
    """How a text file is laid out, going by its first lines."""
    head = pd.read_csv(
        path, sep="\x1f", names=[0], nrows=40, quoting=csv.QUOTE_NONE, dtype=object, **_VERBATIM
    )
    lines = {row: line for row, line in enumerate(head[0].fillna("")) if re.search(r"\w", line)}
    if not lines:
        return Layout([], ",", 0, False, False)
    cells = {
        (row, separator): _split(line, separator) for row, line in lines.items() for separator in _SEPARATORS
    }
    # The header is the line with most names that we know. Words of a title count for less than cells.
    names = KNOWN | set(map(key, known)) - {""}
    scores = {at: len(names.intersection(map(key, each))) - (at[1] == " ") / 2 for at, each in cells.items()}
    row, separator = max(scores, key=scores.__getitem__)
    if scores[row, separator] <= 1:  # Failing that, it is the first line that is as full as the last.
        last = max(lines)
        separator = next((each for each in _SEPARATORS if len(cells[last, each]) > 1), ",")
        widths = {row: sum(map(bool, cells[row, separator])) for row in lines}
        numbers = {
            row: sum(bool(NUMBER.fullmatch(c.strip())) for c in cells[row, separator]) for row in lines
        }
        numeric = [row for row in lines if numbers[row] > widths[row] / 2]
        row = next(row for row in lines if widths[row] >= widths[last] or row in numeric)
        if row in numeric:
            width = max(widths[row] for row in numeric)
            commas = shows_commas([cells[each, separator] for each in numeric])
            return Layout([str(n + 1) for n in range(width)], separator, row, True, commas)
    spaced = any(f'{separator} "' in line for line in lines.values()) or f"{separator} " in lines[row]
    head, body = cells[row, separator], [cells[each, separator] for each in lines if each > row]
    # R's write.table numbers the rows in a column that the header leaves out.
    numbered = {each[0] for each in body if len(each) == len(head) + 1 and each[0].isdigit() and each[-1]}
    if body and len(numbered) == len(body) and (separator != "," or lines[max(lines)].startswith('"')):
        head = ["", *head]
    commas = shows_commas(body)
    return Layout(distinct([unguard(clean(c)) for c in head]), separator, row + 1, spaced, commas)


def _split(line: str, separator: str) -> list[str]:
    line = line.expandtabs(1).strip() if separator == " " else line
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
