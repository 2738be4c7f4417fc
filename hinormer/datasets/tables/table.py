"""One table of typed columns, with the row numbers that its owner sees, and what the importer has to say about it."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from hinormer.datasets.tables.columns import SPACES, as_text, cell_text
from hinormer.datasets.tables.names import Header, key_of, read_header, squashed
from hinormer.errors import DataError, unknown

MAX_COLUMNS = 2000
MAX_CELLS = 100_000_000


class Notices(list[str]):
    """All that was skipped, merged or guessed, and all that looks wrong. Nothing of that kind happens in silence."""

    def add(self, line: str) -> None:
        if line not in self:
            self.append(line)


@dataclass(frozen=True)
class ForeignKey:
    columns: tuple[str, ...]
    table: str
    references: tuple[str, ...] = ()
    """The other table's columns. By default, its id."""


@dataclass(frozen=True, eq=False)
class Table:
    title: str
    """Of its sheet, or of its file without the ending, as it was written."""
    place: str
    """The file and sheet, for messages."""
    cells: pd.DataFrame
    """Columns as `columns` describes them, named by `key_of` and indexed by row number."""
    headers: Mapping[str, str]
    """Each column's name as it was written."""
    semicolons: bool = False
    """Such a file may come from a country where 1.234 is a thousand."""
    notices: Notices = field(default_factory=Notices)
    files: tuple[str, ...] = ()
    """Where to read it again."""
    parts: tuple[tuple[int, str], ...] = ()
    """If it was stacked: for each part, what was added to its row numbers, and its place."""
    in_database: bool = False
    primary_key: tuple[str, ...] = ()
    """As a database or a named index declares it."""
    foreign_keys: tuple[ForeignKey, ...] = ()
    unnamed_index: str | None = None
    """The column that holds a DataFrame's index, which may be ids or just what a shuffle left behind."""
    counts_from_zero: bool = False
    """Whether it was a DataFrame with the default index."""
    withheld: tuple[str, ...] = ()
    """The columns that the file of rows to predict lacks."""

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def name(self) -> str:
        return key_of(self.title)

    def header(self, column: str) -> Header:
        return read_header(self.headers[column])

    def text(self, column: str) -> pd.Series:
        return as_text(self.cells[column])

    def get(self, column: str) -> str | None:
        """The column that a name in any style means."""
        if (key := key_of(column)) in self.headers:
            return key
        alike = [name for name in self.headers if name.replace("_", "") == squashed(column)]
        return alike[0] if len(alike) == 1 else None

    def find(self, column: str) -> str:
        if (name := self.get(column)) is None:
            raise DataError(f"{self.place}: {unknown('column', column, list(self.cells)[:60])}")
        return name

    def spelled_as(self, columns: Iterable[str]) -> "Table":
        """With its columns under these names, where they differ only in style."""
        names = {own: column for column in columns if (own := self.get(column)) and own != column}
        headers = {names.get(name, name): header for name, header in self.headers.items()}
        return replace(self, cells=self.cells.rename(columns=names), headers=headers) if names else self

    def only(self, rows: Any) -> "Table":
        return replace(self, cells=self.cells[rows])

    def quote(self, *columns: str) -> str:
        return listed([quoted(self.headers.get(column, column)) for column in columns])

    def at(self, values: pd.Series) -> str:
        """Where these cells are, how many, and the first of them."""
        rows, parts = values.index.unique(), self.parts or ((0, self.place),)
        offsets = [offset for offset, _ in parts]
        part = bisect_left(offsets, rows[0]) - 1
        shown = [row - offsets[part] for row in rows[:3] if bisect_left(offsets, row) - 1 == part]
        more = f" and {len(rows) - len(shown):,} more" * (len(rows) > len(shown))
        numbers = ", ".join(map(str, shown))
        return f"{parts[part][1]}, row{'s' * (len(rows) > 1)} {numbers}{more} ({quoted(cell_text(values.iloc[0]))})"


class Tables(list[Table]):
    """All that one source holds."""

    def __init__(self, tables: Iterable[Table] = (), skipped: Mapping[str, str] | None = None) -> None:
        super().__init__(tables)
        self.skipped = dict(skipped or {})
        """By the name of each empty table and each file that is no table, the notice about it."""

    @property
    def notices(self) -> Notices:
        return Notices([*self.skipped.values(), *(line for table in self for line in table.notices)])


def new_table(title: str, place: str, cells: pd.DataFrame, headers: Iterable[str], **more: Any) -> Table:
    written = [header.strip(SPACES) or f"column_{number}" for number, header in enumerate(headers, 1)]
    keys = pd.Index([*map(key_of, written)])
    if keys.has_duplicates:
        raise DataError(f"{place} has two columns called {quoted(keys[keys.duplicated()][0])}. Rename one.")
    return Table(title, place, cells.set_axis(keys, axis=1), dict(zip(keys, written, strict=True)), **more)


def check_cells(place: str, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise DataError(f"{place} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Drop some.")
    if rows * columns > MAX_CELLS:
        raise DataError(f"{place} spans {rows:,} rows by {columns:,} columns. The limit is {MAX_CELLS:,} cells.")


def quoted(value: object) -> str:
    return f"'{str(value)[:60]}'"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Sequence[str], most: int = 12) -> str:
    """`a, b and c`."""
    shown = [*items[:most], *([f"{len(items) - most:,} more"] if len(items) > most else [])]
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))
