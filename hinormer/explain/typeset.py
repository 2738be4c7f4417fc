"""Tables for a paper or a README. Users' text stays text."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from hinormer.errors import DataError
from hinormer.explain.export import csv_bytes
from hinormer.workspace.outputs import write_output

SUFFIXES = (".csv", ".md", ".tex")
# An underscore within a word starts no emphasis, and settings are full of them.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")
_LATEX = str.maketrans(
    {c: f"\\{c}" for c in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}", "±": r"$\pm$"}
)


def _cells(table: pd.DataFrame) -> list[list[str]]:
    return [[" ".join(str(cell).split()) for cell in row] for row in (table.columns, *table.to_numpy())]


def markdown(table: pd.DataFrame, notes: Sequence[str] = ()) -> str:
    """`notes` are the product's own words, and are not escaped."""
    head, *rows = ["| " + " | ".join(_MARKDOWN.sub(r"\\\g<0>", cell) for cell in row) + " |" for row in _cells(table)]
    return "\n\n".join(["\n".join([head, "|---" * table.shape[1] + "|", *rows]), *notes]) + "\n"


def latex(table: pd.DataFrame, notes: Sequence[str] = ()) -> str:
    """A `tabular` for the package booktabs, with the notes as comments."""
    head, *rows = [" & ".join(cell.translate(_LATEX) for cell in row) + r" \\" for row in _cells(table)]
    lines = [rf"\begin{{tabular}}{{{'l' * table.shape[1]}}}", r"\toprule", head, r"\midrule", *rows, r"\bottomrule"]
    return "\n".join([*(f"% {note}" for note in notes), *lines, r"\end{tabular}", ""])


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise DataError(f"Cannot tell a format from '{path.name}'. End it in .csv, .md or .tex.")


def table_bytes(suffix: str, text: pd.DataFrame, numbers: pd.DataFrame, notes: Sequence[str]) -> bytes:
    """CSV holds the `numbers`, and the others the `text`."""
    return csv_bytes(numbers) if suffix == ".csv" else (markdown if suffix == ".md" else latex)(text, notes).encode()


def save_table(path: Path, text: pd.DataFrame, numbers: pd.DataFrame, notes: Sequence[str], overwrite: bool) -> None:
    check_suffix(path)
    write_output(path, table_bytes(path.suffix.lower(), text, numbers, notes), overwrite)
