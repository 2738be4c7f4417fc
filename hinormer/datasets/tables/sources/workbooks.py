"""Excel and ODS: each visible sheet is a table."""

import io
import re
import zipfile

import pandas as pd

from hinormer.datasets.tables.columns import cell_text, tidy
from hinormer.datasets.tables.sources.archives import opened_zip
from hinormer.datasets.tables.sources.grid import from_grid
from hinormer.datasets.tables.table import Table, check_cells
from hinormer.errors import DataError

ENDINGS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")


def read_workbook(title: str, place: str, content: bytes) -> list[Table]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    if zipfile.is_zipfile(io.BytesIO(content)):
        _check_extents(place, content)
    tables = []
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for sheet in book.sheets_metadata:
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible:
                rows = book.get_sheet_by_name(sheet.name, load_merged_cells=False).to_python(skip_empty_area=False)
                if any(map(any, rows)):
                    typed = pd.DataFrame(rows, range(1, len(rows) + 1), dtype=object)
                    grid = typed.map(cell_text).apply(tidy)
                    tables.append(from_grid(sheet.name, f"{place}, sheet {sheet.name}", grid, typed))
    except CalamineError as error:
        raise DataError(
            f"{place} is not a workbook that can be read ({error}). Save it again, with no password."
        ) from error
    return tables or [from_grid(title, place, pd.DataFrame())]


def _check_extents(place: str, content: bytes) -> None:
    """A sheet is read as one rectangle, so a single cell in its far corner would take all memory."""
    with opened_zip(place, content) as archive:
        for member in archive.namelist():
            if re.search(r"worksheets/[^/]+\.xml$", member):
                sheet = archive.read(member)
                rows = max(map(int, re.findall(rb'<(?:\w+:)?row [^>]*?r="(\d+)"[^>]*[^/]>', sheet)), default=0)
                letters = {*re.findall(rb' r="([A-Z]{2,3})\d+"[^>]*?(?<!/)>', sheet)}
                columns = (sum((c - 64) * 26**n for n, c in enumerate(word[::-1])) for word in letters)
                check_cells(place, rows, max(columns, default=26))
