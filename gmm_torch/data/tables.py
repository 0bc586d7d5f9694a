"""Table files in and out."""

from pathlib import Path

import pandas as pd

from gmm_torch.errors import InputError
from gmm_torch.files import atomic


def read_table(path: str | Path) -> pd.DataFrame:
    """A CSV, TSV or Parquet file. Cells of a text file stay text; empty ones are missing."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"{path}: there is no such file.")
    if path.suffix == ".parquet":
        return pd.read_parquet(path)
    separator = "\t" if ".tsv" in path.suffixes else ","
    return pd.read_csv(path, sep=separator, dtype=str, keep_default_na=False, na_values=[""])


def write_table(frame: pd.DataFrame, path: str | Path) -> None:
    """Write CSV, TSV or Parquet, by the ending of ``path``. The file is whole or absent."""
    with atomic(path) as scratch:
        if scratch.suffix == ".parquet":
            frame.to_parquet(scratch, index=False)
        else:
            frame.to_csv(scratch, index=False, sep="\t" if ".tsv" in scratch.suffixes else ",")
