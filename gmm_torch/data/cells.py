"""Cells as people save them, turned into text, numbers, times and flags.

A loaded table is indexed by row number and names its file in the column ``FILE``, so that any cell can be
blamed. Text is cleaned once for each distinct value, not for each row.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from gmm_torch.errors import InputError

OWN = "\x1f"  # begins the names of our own columns; it is stripped from those of users
FILE = f"{OWN}file"
MISSING = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "None", "NULL", "null", "<NA>")
# What a spreadsheet would run. A leading apostrophe makes it text; one more protects a real apostrophe.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
NUMBER = re.compile(r"[+-]?\d*[.,]?\d+([eE][+-]?\d+)?")
_FLOAT = re.compile(r"[+-]?\d+([.,]\d+|([.,]\d+)?[eE][+-]\d\d)")
_THOUSANDS = r"[+-]?[1-9]\d{{0,2}}(?:{0}\d{{3}})+(?:{1}\d+)?"
_FLAGS = {"true": 1, "t": 1, "yes": 1, "y": 1, "1": 1, "false": 0, "f": 0, "no": 0, "n": 0, "0": 0}


def place(table: pd.DataFrame, position: int | np.integer) -> str:
    """The file and row number of the row at ``position``."""
    return f"{table[FILE].iloc[position]}, row {table.index[position]}"


def refuse(table: pd.DataFrame, bad: np.ndarray, column: str, problem: str) -> None:
    """Raise for the first row that ``bad`` marks, if there is one."""
    if bad.any():
        first = bad.argmax()
        value = table[column].iloc[first]
        shown = "empty" if pd.isna(value) or value == "" else repr(str(value)[:60])
        more = f" ({bad.sum() - 1:,} more rows are alike.)" if bad.sum() > 1 else ""
        raise InputError(f"{place(table, first)}: {column} is {shown}, {problem}{more}")


def clean(value: Any) -> str:
    """A cell's text without surrounding space, and with composed accents."""
    return unicodedata.normalize("NFC", str(value)).replace("\N{NO-BREAK SPACE}", " ").strip()


def guard(cell: Any) -> Any:
    """A cell that a spreadsheet shows as it is, where it would have run it as a formula."""
    risky = isinstance(cell, str) and _FORMULA.match(cell) and not NUMBER.fullmatch(cell)
    return f"'{cell}" if risky else cell


def unguard(cell: str) -> str:
    """The text that :func:`guard` was given."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def blank(column: pd.Series) -> np.ndarray:
    """Which cells are missing or hold only space."""
    if pd.api.types.is_numeric_dtype(column):
        return column.isna().to_numpy()
    codes, values = pd.factorize(column)
    return np.array([*(not str(value).strip() for value in values), True])[codes]


def categories(codes: np.ndarray, names: Sequence[str | None]) -> pd.Categorical:
    """``names[codes]``, where names may repeat. None, and the code -1, are missing."""
    merged, distinct = pd.factorize(np.array(names, object))
    if len(distinct) < len(names):
        codes = np.append(merged, -1).astype(np.min_scalar_type(-len(merged) - 2))[codes]
    return pd.Categorical.from_codes(codes, pd.Index(distinct, object), validate=False)


def runs(*columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The starts and lengths of the stretches of rows in which no column changes.

    Tracks are mostly saved one after another, so work on ids is done once a stretch.
    """
    opens = np.zeros(len(columns[0]), bool)
    opens[:1] = True
    for column in columns:
        opens[1:] |= column[1:] != column[:-1]
    starts = np.flatnonzero(opens)
    return starts, np.diff(starts, append=len(opens))


def text(table: pd.DataFrame, column: str, missing: Sequence[str] = ("",)) -> pd.Categorical:
    """A column of ids or labels. Whole numbers lose a ".0"; leading zeros and "NA" stay."""
    cells = table[column].array
    codes, values = (
        (cells.codes, cells.categories) if isinstance(cells, pd.Categorical) else cells.factorize()
    )
    names = [clean(value) for value in values]
    floats = {name: Decimal(name.replace(",", ".")) for name in names if _FLOAT.fullmatch(name)}
    # Spreadsheets shorten long numbers to the like of 2.01812E+09, which would merge ids.
    if lost := {name for name, n in floats.items() if n > 1e9 and int(n.as_tuple().exponent) > 0}:
        rounded = [name in lost for name in names]
        cure = "an id that has lost digits. Export it again as text."
        refuse(table, np.append(rounded, False)[codes], column, cure)
    grouped = any(name[-4:] in (",000", ".000") for name in floats) and any(map(str.isdigit, names))
    if not grouped and all(number == int(number) for number in floats.values()):
        names = [str(int(floats[name])) if name in floats else name for name in names]
    return categories(codes, [None if name in missing else name for name in names])


def join(parts: Sequence[pd.Categorical], between: str = "_") -> pd.Categorical:
    """One id from several columns of text; missing where any part is."""
    joined = parts[0]
    for part in parts[1:]:
        size = max(len(part.categories), 1)
        starts, lengths = runs(joined.codes, part.codes)
        first, second = joined.codes[starts].astype(np.int64), part.codes[starts]
        codes, pairs = pd.factorize(first * size + second)
        codes[(first < 0) | (second < 0)] = -1
        left, right = [*joined.categories, ""], [*part.categories, ""]
        joined = categories(codes, [f"{left[max(p, 0) // size]}{between}{right[p % size]}" for p in pairs])
        joined = joined.repeat(lengths)
    return joined


def convert(column: pd.Categorical, function: Callable[[str], Any], missing: Any) -> np.ndarray:
    """``function`` of each row's text, computed once for each distinct value."""
    return np.array([*map(function, column.categories), missing])[column.codes]


def numbers(table: pd.DataFrame, column: str, decimal: str | None = None) -> np.ndarray:
    """A column as float64, NaN where it is missing. Anything else that is no finite number is refused."""
    if pd.api.types.is_numeric_dtype(table[column]):
        values = table[column].to_numpy(np.float64, na_value=np.nan)
    else:
        codes, distinct = pd.factorize(table[column])
        cells = pd.Series([*map(str, distinct), ""]).str.strip().str.replace("\N{MINUS SIGN}", "-")
        cells = cells.str.replace("[\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]", "", regex=True)
        decimal = _decimal_mark(table, column, cells, codes, decimal or table.attrs.get("decimal"))
        plain = cells.str.replace("." if decimal == "," else ",", "").str.replace(decimal, ".")
        parsed = pd.to_numeric(plain, errors="coerce").to_numpy(np.float64, na_value=np.nan)
        unreadable = np.isnan(parsed) & ~cells.isin(MISSING).to_numpy()
        refuse(table, unreadable[codes], column, "which is not a number. Correct the cell or delete the row.")
        values = parsed[codes]
    refuse(table, np.isinf(values), column, "which is not finite. Correct the cell or empty it.")
    return values


def _decimal_mark(
    table: pd.DataFrame, column: str, cells: pd.Series, codes: np.ndarray, stated: str | None
) -> str:
    """The mark that a column's cells show or, if they could be read either way, the ``stated`` one."""
    commas, points = (cells.str.contains(mark, regex=False).to_numpy(bool) for mark in ",.")
    commas_group = cells[commas].str.fullmatch(_THOUSANDS.format(",", r"\.")).all()
    points_group = cells[points].str.fullmatch(_THOUSANDS.format(r"\.", ",")).all()
    if points_group and (stated == "," or not (commas_group or (points & ~commas).any())):
        return ","
    if not commas_group or not (points.any() or stated):
        doubt = (
            "where the comma may mark decimals or thousands" if commas_group else "but others have a point"
        )
        cure = "Correct it, or name the decimal mark: data.decimal=, or data.decimal=."
        refuse(table, commas[codes], column, f"{doubt}. {cure}")
    return "."


def shows_commas(rows: Sequence[Sequence[str]]) -> bool:
    """Whether most of these rows have a number that needs a decimal comma, and none needs a point."""

    def needing(mark: str, group: str) -> int:
        number = re.compile(rf"[+-]?\d[\d{group}]*[{mark}]\d+")
        grouped = re.compile(_THOUSANDS.format(f"[{mark}]", f"[{group}]"))
        return sum(any(number.fullmatch(c) and not grouped.fullmatch(c) for c in row) for row in rows)

    return needing(",", ".") > len(rows) / 2 and not needing(".", ",")


def times(table: pd.DataFrame, column: str, decimal: str | None = None) -> np.ndarray:
    """Numbers as they are; ISO dates (from 1970) and [h:]mm:ss clocks as seconds."""
    values = table[column]
    if values.dtype.kind not in "mM":
        if values.dtype.kind in "iuf" or not any(":" in str(value) for value in values.head(100)):
            return numbers(table, column, decimal)
        cells = text(table, column, MISSING)
        distinct = pd.Series([*cells.categories, None], dtype=object).str.replace(",", ".")
        if distinct.str.match(r"\d{4}[-/]", na=False).any():
            parsed = pd.to_datetime(distinct, format="ISO8601", utc=True, errors="coerce")
        else:
            parsed = pd.to_timedelta(
                distinct.str.replace(r"^(?=\d+:[^:]+$)", "0:", regex=True), errors="coerce"
            )
        values = parsed.take(cells.codes)
        cure = "which is not a time. Write seconds, mm:ss or 2024-01-31 18:30:00.1."
        refuse(table, values.isna().to_numpy() & ~cells.isna(), column, cure)
    if values.dtype.kind == "M":
        values = pd.to_datetime(values, utc=True) - pd.Timestamp(0, tz="UTC")
    return values.dt.total_seconds().to_numpy(np.float64, na_value=np.nan)


def flags(table: pd.DataFrame, column: str) -> np.ndarray:
    """A column of true and false as 1 and 0, and -1 where it is missing."""
    values = convert(text(table, column, (*MISSING, "-1")), lambda name: _FLAGS.get(name.lower(), 2), -1)
    refuse(table, values == 2, column, "which is neither true nor false. Write 1 or 0, or leave it empty.")
    return values.astype(np.int8)
