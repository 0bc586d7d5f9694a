"""Tables in and out: any cell can be blamed, and text stays text in a spreadsheet."""

import csv
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet

from gmm_torch.data.cells import FILE, OWN, blank, clean, guard, text
from gmm_torch.data.names import KNOWN, distinct, key
from gmm_torch.data.options import Table
from gmm_torch.data.parsing import Plan, find_layout, parse
from gmm_torch.errors import InputError
from gmm_torch.files import atomic

ENDING = re.compile(r"\.(csv|tsv|txt|parquet|pq)(\.(gz|bz2|xz|zip))?$", re.IGNORECASE)
DAMAGE = (OSError, EOFError, ValueError, csv.Error, lzma.LZMAError, zipfile.BadZipFile, zlib.error)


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
        safe = frame.rename(columns=guard)
        for name in safe.select_dtypes(exclude=["number", "bool"]):
            if risky := {value: guard(value) for value in safe[name].unique() if guard(value) is not value}:
                safe[name] = safe[name].astype(object).replace(risky)
        safe.to_csv(scratch, index=False, sep="\t" if ".tsv" in scratch.suffixes else ",")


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
            table = _numbered(pd.read_parquet(path)) if _is_parquet(path) else parse(path, plan, known)
    table[FILE] = pd.Categorical.from_codes(np.zeros(len(table), np.int8), [name])
    return _without_blanks(table)


def peek(source: Table, known: Iterable[str] = (), name: str = "") -> list[str]:
    """A table's column names, without loading it."""
    if isinstance(source, pd.DataFrame):
        return list(_numbered(source).columns)
    with _opened(source, name or str(source)) as path:
        return (
            pyarrow.parquet.read_schema(path).names if _is_parquet(path) else find_layout(path, known).names
        )


def located(source: object) -> Path:
    """The path of a source that is no DataFrame."""
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"A table must be a path or a pandas DataFrame, not {type(source).__name__}. "
            "For a tensor of positions, use gm.Clips(positions)."
        )
    return Path(source).expanduser()


@contextmanager
def _opened(source: str | Path, name: str) -> Iterator[Path]:
    """Blame the file for whatever goes wrong while it is read."""
    path = located(source)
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
    return frame.set_axis(distinct(names), axis=1).set_axis(pd.RangeIndex(1, len(frame) + 1))


def _without_blanks(table: pd.DataFrame) -> pd.DataFrame:
    """The table without its blank rows, and without columns that have no name, such as an index."""
    table = table[[name for name in table.columns if not re.fullmatch(r"\(\d+\)|Unnamed: \d+", name)]]
    first, *others = sorted(table, key=lambda name: (name == FILE, table[name].dtype.kind != "f"))
    empty = np.flatnonzero(blank(table[first]))
    for name in others[:-1]:
        empty = empty[blank(table[name].iloc[empty])]
    return table.drop(index=table.index[empty]) if len(empty) else table
