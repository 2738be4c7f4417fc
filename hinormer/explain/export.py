"""Tables as files: CSV, Parquet and HGB submissions."""

import re
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from hinormer.errors import DataError
from hinormer.explain.results import BaseResults, Results
from hinormer.workspace.outputs import write_output

_FORMULA = re.compile(r"(?![+-]?\d+(\.\d+)?$)(\s*[=+\-@]|[\t\r])")
_QUOTED_OR_RETURN = re.compile(r'("[^"]*")|\r')


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def csv_bytes(table: pd.DataFrame, **layout: Any) -> bytes:
    """UTF-8. Text that a spreadsheet would run as a formula gets a leading apostrophe. `layout` is for `to_csv`."""
    safe = table.apply(lambda column: column if pd.api.types.is_numeric_dtype(column) else column.map(_as_text))
    # The writer quotes only the line breaks that its own row ending holds, and readers end a row at either.
    text = safe.rename(columns=_as_text).to_csv(index=False, lineterminator="\r\n", **layout)
    return _QUOTED_OR_RETURN.sub(r"\1", text).encode()


def submission_bytes(results: Results) -> bytes:
    """HGB's format: for each node of its test set the id, no name, its type's number and its classes' numbers."""
    graph = results.graph
    nodes = results.nodes_in("test") if graph.target.submission is None else graph.target.submission
    columns = {
        "id": [str(graph.target_nodes.ids[node]) for node in nodes.tolist()],
        "name": "",
        "type": graph.target_type,
        "classes": [",".join(map(str, np.flatnonzero(row))) for row in results.predicted[nodes]],
    }
    return csv_bytes(pd.DataFrame(columns), sep="\t", header=False)


def write_predictions(results: BaseResults, path: Path, overwrite: bool) -> None:
    if not results.task.has_submission:
        write_table(path, results.predictions(), overwrite)
    elif path.suffix.lower() == ".txt":
        write_output(path, submission_bytes(cast(Results, results)), overwrite)
    else:
        write_table(path, results.predictions(), overwrite, ", or in .txt for HGB")


def write_table(path: Path, table: pd.DataFrame, overwrite: bool, other_formats: str = "") -> None:
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise DataError(f"Cannot tell a format from '{path.name}'. End it in .csv or .parquet{other_formats}.")
    write_output(path, csv_bytes(table) if path.suffix.lower() == ".csv" else table.to_parquet(index=False), overwrite)
