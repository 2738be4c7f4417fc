"""From a sheet's cells to a table: find the header, and leave out titles, units, totals and blank rows."""

import re
from typing import Any

import numpy as np
import pandas as pd

from hinormer.datasets.tables.columns import from_objects
from hinormer.datasets.tables.table import Notices, Table, check_cells, new_table
from hinormer.datasets.tables.values import MISSING, is_missing
from hinormer.errors import DataError

_ROWS_ABOVE_HEADER = 30


def from_grid(title: str, place: str, grid: pd.DataFrame, typed: pd.DataFrame | None = None, **more: Any) -> Table:
    """`grid` is tidy text, numbered from row 1. `typed` holds the same cells as a workbook stores them."""
    check_cells(place, 0, grid.shape[1])
    whole, notices = Table(title, place, grid, {}), Notices(more.pop("notices", ()))
    filled = (grid != "").to_numpy()
    rows, columns = filled.any(1), filled.any(0)
    if not rows.any():
        return new_table(title, place, pd.DataFrame(), ())
    grid = grid.loc[:, columns] if rows.all() else grid.loc[rows, columns]
    filled = filled[rows][:, columns]

    header = _header_row(place, grid, filled)
    names, first, end = grid.iloc[header], header + 1, len(grid)
    if end - first > 2 and _holds_units(grid.iloc[first : first + 50]):
        first += 1
    while end > first and _is_footer(grid.iloc[max(first, end - 2) : end]):
        end -= 1
    body, leading = grid.iloc[first:end], names.index[filled[header].argmax()]
    again = [row for row in body.index[body[leading] == names[leading]][:1000] if body.loc[row].equals(names)]
    if left_out := sorted([*grid.index[:header], *grid.index[header + 1 : first], *again, *grid.index[end:]]):
        words = grid.loc[left_out].agg(lambda row: " ".join(filter(None, row)), axis=1)
        notices.add(f"{whole.at(words)}: left out as a title, a line of units, a total or a repeated header.")
    body = body.drop(index=again) if again else body

    named = [number for number in grid if names[number] or (body[number] != "").any()]
    for number in named[1:]:
        if not names[number]:
            raise DataError(
                f"{whole.at(body[number][body[number] != ''])}: column {number + 1} has no name in the header, row "
                f"{names.name}. Name it or, if a cell of that row holds the separator, put the cell in quotes."
            )
    if typed is not None:
        body = pd.DataFrame({number: _retyped(body[number], typed.loc[body.index, number]) for number in named})
    return new_table(title, place, body[named], names[named], notices=notices, **more)


def _retyped(text: pd.Series, cells: pd.Series) -> pd.Series:
    blank = is_missing(text).to_numpy()
    if blank.all() or any(isinstance(cell, str) for cell in cells[~blank]):
        return text
    return from_objects([None if gone else cell for gone, cell in zip(blank, cells, strict=True)]).set_axis(text.index)


def _header_row(place: str, grid: pd.DataFrame, filled: np.ndarray) -> int:
    """The first row that names every column in common use. The first column may lack a name, as an index does."""
    common = filled[: 10 * _ROWS_ABOVE_HEADER][-100:].mean(0) >= 0.5
    common[0] = False
    for row, marks in enumerate(filled[:_ROWS_ABOVE_HEADER]):  # noqa: B007
        if marks.sum() >= min(2, len(marks)) and marks[common].all():
            break
        if marks.sum() > max(2, (common.sum() + 1) / 2):
            break  # too full for a title: a header that lacks a name, which the caller reports
    else:
        row = 0
    if all(re.fullmatch(r"[-+]?[\d.,]*", cell) for cell in grid.iloc[row]):
        raise DataError(
            f"{place}, row {grid.index[row]}: the first row holds numbers only. Put the columns' names above it."
        )
    return row


def _holds_units(top: pd.DataFrame) -> bool:
    """Whether the first row has no digit, and has words where the other rows have numbers."""
    first = top.iloc[0]
    if first.str.contains(r"\d").any():
        return False
    numeric = top.iloc[1:].apply(lambda column: column.str.fullmatch(r"[-+]?[\d.,]+")).mean() >= 0.9
    worded = ~first[numeric].str.lower().isin(MISSING)
    return bool(worded.sum() >= 2 or (worded.any() and (first[~numeric] == "").all()))


def _is_footer(bottom: pd.DataFrame) -> bool:
    last = bottom.iloc[-1]
    words = [cell for cell in last if cell]
    apart = len(bottom) > 1 and bottom.index[-1] - bottom.index[-2] > 1
    total = re.fullmatch(r"(grand )?totals?:?|sum:?", words[0].lower()) and len(words) < len(last)
    ruled = len(words) == 1 and len(last) > 1 and re.fullmatch(r"[`~=_*-]{3,}", words[0])
    return bool(total or ruled or (apart and len(words) == 1 and len(last) > 2 and " " in words[0]))
