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
FORMULA = re.compile(r"'*[=+\-@\t\r]")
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
    """A cell's text without surrounding space or a spreadsheet guard, and with composed accents."""
    cell = unicodedata.normalize("NFC", str(value)).replace("\N{NO-BREAK SPACE}", " ").strip()
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def categories(codes: np.ndarray, names: Sequence[str | None]) -> pd.Categorical:
    """``names[codes]``, where names may repeat. None, and the code -1, are missing."""
    merged, distinct = pd.factorize(np.array(names, object))
    merged = np.append(merged, -1).astype(np.min_scalar_type(-len(merged) - 2))
    return pd.Categorical.from_codes(merged.take(codes), pd.Index(distinct, object), validate=False)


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
    if all(number == int(number) for number in floats.values()):
        names = [str(int(floats[name])) if name in floats else name for name in names]
    return categories(codes, [None if name in missing else name for name in names])


def join(parts: Sequence[pd.Categorical], between: str = "_") -> pd.Categorical:
    """One id from several columns of text; missing where any part is."""
    joined = parts[0]
    for part in parts[1:]:
        size = max(len(part.categories), 1)
        codes, pairs = pd.factorize(joined.codes.astype(np.int64) * size + part.codes)
        codes[joined.isna() | part.isna()] = -1
        left, right = [*joined.categories, ""], [*part.categories, ""]
        joined = categories(codes, [f"{left[max(p, 0) // size]}{between}{right[p % size]}" for p in pairs])
    return joined


def convert(column: pd.Categorical, function: Callable[[str], Any], missing: Any) -> np.ndarray:
    """``function`` of each row's text, computed once for each distinct value."""
    return np.array([*map(function, column.categories), missing]).take(column.codes)


def numbers(table: pd.DataFrame, column: str, decimal: str | None = None) -> np.ndarray:
    """A column as float64, NaN where it is missing. Anything else that is no finite number is refused."""
    if pd.api.types.is_numeric_dtype(table[column]):
        values = table[column].to_numpy(np.float64, na_value=np.nan)
    else:
        codes, distinct = pd.factorize(table[column])
        cells = pd.Series([*map(str, distinct), ""]).str.strip().str.replace("\N{MINUS SIGN}", "-")
        cells = cells.str.replace("[\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]", "", regex=True)
        decimal = decimal or _decimal_mark(table, column, cells, codes)
        group = "." if decimal == "," else ","
        grouped = cells.str.fullmatch(_THOUSANDS.format(re.escape(group), re.escape(decimal)))
        plain = cells.mask(grouped, cells.str.replace(group, "")).str.replace(decimal, ".")
        parsed = pd.to_numeric(plain, errors="coerce").to_numpy(np.float64, na_value=np.nan)
        unreadable = np.isnan(parsed) & ~cells.isin(MISSING).to_numpy()
        refuse(table, unreadable[codes], column, "which is not a number. Correct the cell or delete the row.")
        values = parsed[codes]
    refuse(table, np.isinf(values), column, "which is not finite. Correct the cell or empty it.")
    return values


def _decimal_mark(table: pd.DataFrame, column: str, cells: pd.Series, codes: np.ndarray) -> str:
    commas, points = (cells.str.contains(mark, regex=False).to_numpy(bool) for mark in ",.")
    thousands = cells[commas].str.fullmatch(_THOUSANDS.format(",", r"\.")).all()
    if (thousands and points.any()) or not commas.any():
        return "."
    doubt = "where the comma may mark decimals or thousands" if thousands else "but other cells have a point"
    cure = "Correct it, or name the decimal mark: data.decimal=, or data.decimal=."
    refuse(table, commas[codes] & (thousands or (points & ~commas).any()), column, f"{doubt}. {cure}")
    return ","


def times(table: pd.DataFrame, column: str, decimal: str | None = None) -> np.ndarray:
    """Numbers as they are; ISO dates (from 1970) and [h:]mm:ss clocks as seconds."""
    values = table[column]
    if values.dtype.kind not in "mM":
        if values.dtype.kind in "iuf" or not any(":" in str(value) for value in values.head(100)):
            return numbers(table, column, decimal)
        cells = text(table, column, MISSING)
        distinct = pd.Series([*cells.categories, None], dtype=object).str.replace(",", ".")
        if distinct.str.match(r"\d{4}-", na=False).any():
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
