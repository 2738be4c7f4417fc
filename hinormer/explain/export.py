"""Tables as files: CSV, Parquet and HGB submissions."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from hinormer.errors import DataError
from hinormer.explain.results import BaseResults, Results
from hinormer.store.outputs import write_output

_FORMULA = re.compile(r"(?![+-]?\d+(\.\d+)?$)(\s*[=+\-@]|[\t\r])")


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def csv_bytes(table: pd.DataFrame) -> bytes:
    """UTF-8. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = table.apply(lambda column: column if pd.api.types.is_numeric_dtype(column) else column.map(_as_text))
    return safe.rename(columns=_as_text).to_csv(index=False).encode()


def submission_bytes(results: Results) -> bytes:
    """HGB's format: for each test node its id, no name, its type's number and its classes' numbers."""
    ids, type_number = results.graph.target_nodes.ids, results.graph.target_type
    return "".join(
        f"{ids[node]}\t\t{type_number}\t{','.join(map(str, np.flatnonzero(results.predicted[node])))}\n"
        for node in results.nodes_in("test").tolist()
    ).encode()


def write_predictions(results: BaseResults, path: Path, overwrite: bool) -> None:
    if not isinstance(results, Results):
        write_table(path, results.predictions(), overwrite)
    elif path.suffix.lower() == ".txt":
        write_output(path, submission_bytes(results), overwrite)
    else:
        write_table(path, results.predictions(), overwrite, ", or in .txt for HGB")


def write_table(path: Path, table: pd.DataFrame, overwrite: bool, other_formats: str = "") -> None:
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise DataError(f"Cannot tell a format from '{path.name}'. End it in .csv or .parquet{other_formats}.")
    write_output(path, csv_bytes(table) if path.suffix.lower() == ".csv" else table.to_parquet(index=False), overwrite)
