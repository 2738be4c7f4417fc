"""CSV, TSV and their kin."""

import csv
import io
import itertools
import re
from collections import Counter
from contextlib import suppress
from typing import Any

import pandas as pd
from charset_normalizer import from_bytes

from hinormer.datasets.tables.columns import TEXT, tidy
from hinormer.datasets.tables.sources.grid import from_grid
from hinormer.datasets.tables.table import Notices, Table, check_cells, quoted
from hinormer.errors import DataError

_SEPARATORS = "\t;,|"
_SAMPLED_ROWS = 200
_SQL_NULLS = ["\\N", "NULL"]


def read_delimited(title: str, place: str, content: bytes) -> Table:
    # With no sample to judge by, valid UTF-8 is UTF-8. Judged by how tidy they look, symbols such as € come out wrong.
    reading = from_bytes(
        content, steps=1, chunk_size=0, cp_isolation=["utf_8", "utf_16", "cp1252"], preemptive_behaviour=False
    ).best()
    if reading is None or "\0" in (text := str(reading)):
        raise DataError(
            f"{place} is not text: it may be a picture or a workbook under another name. Save it as CSV in UTF-8."
        )
    notices = Notices()
    if reading.encoding == "cp1252" and not text.isascii():
        notices.add(f"{place} was read as Western European (cp1252). If its accents look wrong, save it as UTF-8.")
    separator, widths = _separator(text)
    check_cells(place, text.count("\n") if max(widths) > 9 else 0, max(widths))

    width = Counter(widths).most_common(1)[0][0]
    try:
        grid = _grid(text, separator, max(widths), csv.QUOTE_MINIMAL)
        spans_lines = '"' in text and len(grid) < text.count("\n" if "\n" in text else "\r") + (text[-1] not in "\r\n")
        stray = _stray_quote(text, separator, width) if spans_lines else None
    except pd.errors.ParserError as error:
        if (stray := _stray_quote(text, separator, width)) is None:
            cause = str(error).rpartition("error: ")[2].strip()
            raise DataError(
                f"{place}: {cause}. A cell that holds {separator!r} or a quote must be in quotes."
            ) from None
    if stray:
        where = f"{place}, row {stray[0]} ({quoted(stray[1])}): a quote opens a cell and is not closed in its row"
        if separator != "\t":
            raise DataError(f'{where}. A cell that holds a quote must be in quotes, with its own doubled: """a".')
        # Tabs are seldom in cells, so many programs write TSV with no quoting at all.
        notices.add(f"{where}, so quotes are read as ordinary letters.")
        most = max(line.count("\t") for line in text.splitlines()) + 1
        check_cells(place, text.count("\n"), most)
        grid = _grid(text, separator, most, csv.QUOTE_NONE)
    return from_grid(title, place, grid, semicolons=separator == ";", notices=notices)


def _grid(text: str, separator: str, width: int, quoting: int) -> pd.DataFrame:
    options: dict[str, Any] = {"na_filter": False, "skip_blank_lines": False, "skipinitialspace": True}
    grid = pd.read_csv(
        io.BytesIO(text.encode()), sep=separator, names=range(width + 1), dtype=TEXT, quoting=quoting, **options
    )
    grid.index += 1
    grid = pd.DataFrame({number: tidy(grid[number]) for number in grid})
    return grid.replace(_SQL_NULLS, "") if any(null in text for null in _SQL_NULLS) else grid


def _separator(text: str) -> tuple[str, list[int]]:
    """With the number of cells in each of the first rows. It splits the most rows, and into the same number."""

    def fit(separator: str) -> int:
        counts = Counter(width for width in widths[separator] if width > 1)
        return counts.total() + max(counts.values(), default=0)

    top = text[: 1 << 20]
    widths = {separator: _widths(top, separator) for separator in _SEPARATORS + " "}
    best = max(_SEPARATORS, key=fit)
    if not fit(best) and fit(" ") == 2 * len(widths[" "]):
        best = " "
    return best, widths[best] or [1]


def _widths(text: str, separator: str) -> list[int]:
    widths = []
    with suppress(csv.Error):
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        for row in itertools.islice(filter(None, rows), _SAMPLED_ROWS):
            widths.append(len(row))
    return widths


def _stray_quote(text: str, separator: str, width: int) -> tuple[int, str] | None:
    """The row and start of the first quoted cell that spans lines which are whole rows themselves."""
    mark = re.escape(separator)
    # In prose a comma is followed by a space, and a separator is not, unless the file pads them all.
    padded = text.count(f"{separator} ", 0, 2000) > 0.9 * text.count(separator, 0, 2000)
    parting = re.compile(mark if padded or separator == "\t" else f"{mark}(?! )")
    for cell in re.finditer(rf'(?<![^{mark}\r\n]) *"(?:[^"]++|"")*+(?:"|\Z)', text):
        if "\n" in cell[0] or "\r" in cell[0]:
            start = max(text.rfind(end, max(0, cell.start() - 100_000), cell.start()) for end in "\r\n") + 1
            lines = (
                text[start : cell.end()] + re.split("[\r\n]", text[cell.end() : cell.end() + 10_000])[0]
            ).splitlines()
            whole = [len(parting.findall(line)) >= max(width - 1, 1) for line in lines if line.strip()]
            if sum(whole) > 0.8 * len(whole) or not cell[0].endswith('"'):
                return len(text[:start].splitlines()) + 1, cell[0].splitlines()[0].split(separator)[0]
    return None
