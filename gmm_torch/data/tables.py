"""Table files in and out. pandas parses them; this finds the header and keeps text from being run."""

import csv
import lzma
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow.parquet

from gmm_torch.data.cells import FILE, FORMULA, MISSING, OWN, clean, text
from gmm_torch.data.names import KNOWN, key
from gmm_torch.data.options import Table
from gmm_torch.errors import InputError
from gmm_torch.files import atomic

ENDING = re.compile(r"\.(csv|tsv|txt|parquet|pq)(\.(gz|bz2|xz|zip))?$", re.IGNORECASE)
_SEPARATORS = ("\t", ";", "|", ",", " ")
_NUMBER = re.compile(r"[+-]?\d*[.,]?\d+([eE][+-]?\d+)?")
DAMAGE = (OSError, EOFError, ValueError, csv.Error, lzma.LZMAError, zipfile.BadZipFile, zlib.error)
_VERBATIM: dict[str, Any] = {"header": None, "skip_blank_lines": False, "keep_default_na": False}

# From a file's header, the columns to load and the dtype of each: "category", object, or None for numbers.
Plan = Callable[[list[str]], dict[str, Any]]


class _Layout(NamedTuple):
    names: list[str]
    separator: str
    skipped: int  # lines before the data
    spaced: bool  # a space follows each separator


def read_table(source: Table) -> pd.DataFrame:
    """A small CSV, TSV or Parquet table as text, with empty cells missing.

    Headers that we know, such as ``clip`` or ``source``, are found in any letter case.
    """
    table = load(source)
    columns = {key(name) if key(name) in KNOWN else name: text(table, name) for name in header(table)}
    return pd.DataFrame({name: np.asarray(column, object) for name, column in columns.items()})


def write_table(frame: pd.DataFrame, path: str | Path) -> None:
    """Write CSV, TSV or Parquet, by the ending of ``path``. The file is whole or absent.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, which our readers remove.
    """
    with atomic(path) as scratch:
        if _is_parquet(scratch):
            frame.to_parquet(scratch, index=False)
            return
        safe = frame.rename(columns=_guard)
        for name in safe.select_dtypes(exclude=["number", "bool"]):
            if risky := {value: _guard(value) for value in safe[name].unique() if _guard(value) is not value}:
                safe[name] = safe[name].astype(object).replace(risky)
        safe.to_csv(scratch, index=False, sep="\t" if ".tsv" in scratch.suffixes else ",")


def _guard(cell: Any) -> Any:
    risky = isinstance(cell, str) and FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if risky else cell


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def header(table: pd.DataFrame) -> list[str]:
    """The names of a loaded table's own columns."""
    return [name for name in table.columns if not name.startswith(OWN)]


def is_headerless(names: list[str]) -> bool:
    """Whether these are the names 1, 2, ... that the columns of a file without a header get."""
    return names == [str(n + 1) for n in range(len(names))]


def load(source: Table, plan: Plan | None = None, known: Iterable[str] = (), name: str = "") -> pd.DataFrame:
    """A table with its cells as they were saved, indexed by row number and with a ``FILE`` column.

    Args:
        source: a file, perhaps compressed, or a DataFrame.
        plan: which columns of a text file to load, and how. Without one, all are text.
        known: further column names by which to tell the header from a title above it.
        name: what messages call the table, if not its path.
    """
    name = name or ("DataFrame" if isinstance(source, pd.DataFrame) else str(source))
    if isinstance(source, pd.DataFrame):
        table = _numbered(source)
    else:
        with _opened(source, name) as path:
            table = _numbered(pd.read_parquet(path)) if _is_parquet(path) else _parse(path, plan, known)
    table[FILE] = pd.Categorical.from_codes(np.zeros(len(table), np.int8), [name])
    return _without_blanks(table)


def peek(source: Table, known: Iterable[str] = (), name: str = "") -> list[str]:
    """A table's column names, without loading it."""
    if isinstance(source, pd.DataFrame):
        return list(_numbered(source).columns)
    with _opened(source, name or str(source)) as path:
        return pyarrow.parquet.read_schema(path).names if _is_parquet(path) else _layout(path, known).names


@contextmanager
def _opened(source: str | Path, name: str) -> Iterator[Path]:
    """Blame the file for whatever goes wrong while it is read."""
    path = Path(source).expanduser()
    if not path.is_file():
        raise InputError(f"{name}: there is no such file.")
    try:
        yield path
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    except UnicodeError as error:
        raise InputError(f"{name} is not UTF-8 text. Save it as CSV UTF-8 or as Parquet.") from error
    except DAMAGE as error:
        cause = str(error).split("C error: ")[-1].strip().rstrip(".")
        raise InputError(f"{name} cannot be read as a table: {cause}. Correct or export it again.") from error


def _numbered(frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame.reset_index([name for name in frame.index.names if name and name not in frame.columns])
    numbered = list(frame.columns) == list(range(frame.shape[1]))
    names = [str(n + 1) if numbered else clean(n) for n in frame.columns]
    return frame.set_axis(_distinct(names), axis=1).set_axis(pd.RangeIndex(1, len(frame) + 1))


def _distinct(names: list[str]) -> list[str]:
    """Repeated names told apart by their position, in brackets so that they still clash when asked for."""
    return [name if name and names.count(name) == 1 else f"{name}({n + 1})" for n, name in enumerate(names)]


def _parse(path: Path, plan: Plan | None, known: Iterable[str]) -> pd.DataFrame:
    names, separator, skipped, spaced = _layout(path, known)
    if not names:
        raise ValueError("it is empty")
    dtypes = plan(names) if plan else dict.fromkeys(names, object)
    surplus = f"{OWN}surplus"  # takes the cell after a trailing separator, and shows a row that is too long
    whole = len(dtypes) == len(names)
    extent: dict[str, Any] = {"names": [*names, surplus], "skiprows": skipped}
    if not whole:
        extent = {"names": names, "usecols": list(dtypes), "header": 0, "skiprows": skipped - 1}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # cells.numbers sorts out mixed columns
        warnings.simplefilter("ignore", pd.errors.ParserWarning)
        table = pd.read_csv(
            path,
            sep=r"\s+" if separator == " " else separator,
            skipinitialspace=spaced,
            index_col=False,
            dtype={name: dtype for name, dtype in dtypes.items() if dtype} | {surplus: "category"},
            na_values={name: MISSING for name, dtype in dtypes.items() if not dtype},
            **_VERBATIM | extent,
        )
    table.index += skipped + 1
    if whole and (long := ~_blank(table.pop(surplus))).any():
        raise ValueError(f"row {table.index[long.argmax()]} has more cells than the header's {len(names)}")
    return table


def _layout(path: Path, known: Iterable[str]) -> _Layout:
    """How a text file is laid out, going by its first lines."""
    head = pd.read_csv(
        path, sep="\x1f", names=[0], nrows=40, quoting=csv.QUOTE_NONE, dtype=object, **_VERBATIM
    )
    lines = {row: line for row, line in enumerate(head[0].fillna("")) if re.search(r"\w", line)}
    if not lines:
        return _Layout([], ",", 0, False)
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
            row: sum(bool(_NUMBER.fullmatch(c.strip())) for c in cells[row, separator]) for row in lines
        }
        numeric = [row for row in lines if numbers[row] > widths[row] / 2]
        row = next(row for row in lines if widths[row] >= widths[last] or row in numeric)
        if row in numeric:
            width = max(widths[row] for row in numeric)
            return _Layout([str(n + 1) for n in range(width)], separator, row, True)
    spaced = any(f'{separator} "' in line for line in lines.values()) or f"{separator} " in lines[row]
    return _Layout(_distinct([clean(cell) for cell in cells[row, separator]]), separator, row + 1, spaced)


def _split(line: str, separator: str) -> list[str]:
    line = line.expandtabs(1).strip() if separator == " " else line
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _blank(column: pd.Series) -> np.ndarray:
    if pd.api.types.is_numeric_dtype(column):
        return column.isna().to_numpy()
    codes, values = pd.factorize(column)
    return np.array([*(not str(value).strip() for value in values), True])[codes]


def _without_blanks(table: pd.DataFrame) -> pd.DataFrame:
    """The table without its blank rows, and without columns that have no name, such as an index."""
    table = table[[name for name in table.columns if not re.fullmatch(r"\(\d+\)|Unnamed: \d+", name)]]
    blank = np.arange(len(table))
    for name in sorted(header(table), key=lambda name: table[name].dtype.kind != "f"):
        blank = blank[_blank(table[name].iloc[blank])]
    return table.drop(index=table.index[blank]) if len(blank) else table
