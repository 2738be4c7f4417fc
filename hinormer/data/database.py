"""A database as forecasts read it: the tables' own values, their keys, and when each row became known.

Nothing here is scaled or counted, since whatever is fitted to all rows would carry the future into the past.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hinormer.errors import DataError, unknown
from hinormer.workspace.files import Arrays

BLANK = -1
Kind = Literal["number", "category", "date", "key"]
Path = tuple[str, ...]
"""Key columns to follow, one table after another. The empty path stays on the row."""


def texts(values: Any) -> pa.Array:
    array = pa.array(values, pa.large_string())
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def places_in(wanted: Any, known: pa.Array) -> np.ndarray:
    """[wanted]: each text's place in `known`, or `BLANK`."""
    return pc.index_in(texts(wanted), known).fill_null(BLANK).to_numpy().astype(np.int32)


def take(values: np.ndarray, rows: np.ndarray, blank: float) -> np.ndarray:
    """`values[rows]`, with `blank` where a row is `BLANK`."""
    return np.where(rows < 0, blank, values[rows]) if len(values) else np.full(rows.shape, blank, values.dtype)


def same_name(one: str, other: str) -> bool:
    """Whatever the style: `driverId` is `driver_id`, and `a*b` is `A × B`."""
    first, second = ("".join(filter(str.isalnum, name.casefold())) for name in (one, other))
    return first == second


@dataclass(frozen=True, eq=False)
class Field:
    name: str
    """As its owner wrote it."""
    kind: Kind
    values: np.ndarray
    """[rows]: numbers or seconds, with NaN for a blank; or places in `levels` or in the table `to`, with `BLANK`."""
    levels: pa.Array | None = None
    to: str = ""

    @property
    def coded(self) -> bool:
        return self.kind in ("category", "key")

    def at(self, rows: np.ndarray) -> np.ndarray:
        return take(self.values, rows, BLANK if self.coded else np.nan)


@dataclass(frozen=True, eq=False)
class TimedTable:
    """The rows of one table, or the things that a key names where no table lists them."""

    name: str
    """What one row is."""
    title: str
    """The table's own name. Empty where there is none."""
    ids: pa.Array
    fields: Sequence[Field] = ()
    names: pa.Array | None = None
    id_column: str = ""
    times: np.ndarray | None = None
    """[rows]: when each happened, in seconds. Infinity where that is blank. None for a table with no time."""
    delay: float = 0
    """A row is known so long after its time: a date with no time of day, only once that day has ended."""
    time_source: str = ""
    """The column that dates it, or that of the table whose rows its own belong to."""
    lasting: bool = False
    """Whether a row is a thing that goes on changing after its time, as a customer does, and not an event."""

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def keys(self) -> list[Field]:
        return [own for own in self.fields if own.kind == "key"]

    def get(self, name: str) -> Field | None:
        alike = [own for own in self.fields if same_name(own.name, name)]
        return next((own for own in alike if own.name == name), alike[0] if alike else None)

    def field(self, name: str) -> Field:
        if (found := self.get(name)) is None:
            raise DataError(f"{self.title or self.name}: {unknown('column', name, (own.name for own in self.fields))}")
        return found

    def known(self, rows: np.ndarray) -> np.ndarray:
        """[rows]: from when an example may see each. Never, for a `BLANK` one."""
        if self.times is None:
            return np.where(rows < 0, np.inf, -np.inf)
        return take(self.times, rows, np.inf) + self.delay

    def name_of(self, row: int) -> str:
        return (self.names[row].as_py() if self.names is not None else "") or f"{self.name} {self.ids[row]}"

    def with_field(self, new: Field) -> "TimedTable":
        """In place of the one of its name, or else added."""
        fields = {own.name: own for own in self.fields} | {new.name: new}
        return replace(self, fields=list(fields.values()))


@dataclass(frozen=True, eq=False)
class Database:
    tables: Sequence[TimedTable]
    mapping: Mapping[str, Any] = field(default_factory=dict)
    """How the tables were read, so that newer ones can be read alike."""

    @cached_property
    def _by_name(self) -> dict[str, TimedTable]:
        return {table.name: table for table in self.tables}

    def __getitem__(self, name: str) -> TimedTable:
        return self._by_name[name]

    def __contains__(self, name: str) -> bool:
        return name in self._by_name

    def find(self, name: str) -> TimedTable:
        """By its title or by what a row is, in any style."""
        for attribute in ("title", "name"):
            for table in self.tables:
                if name.strip() and same_name(getattr(table, attribute), name):
                    return table
        raise DataError(unknown("table", name, (table.title for table in self.tables if table.title)))

    def with_table(self, new: TimedTable) -> "Database":
        return replace(self, tables=list((self._by_name | {new.name: new}).values()))

    def levels(self, column: Field) -> pa.Array:
        """What a category's or a key's values stand for."""
        return self[column.to].ids if column.kind == "key" else column.levels

    def paths(self, table: str, steps: int) -> Iterator[tuple[Path, str]]:
        """Each way along at most so many keys with the table at its end, shortest first. None returns to a table."""
        found: list[tuple[Path, tuple[str, ...]]] = [((), (table,))]
        for path, passed in found:
            yield path, passed[-1]
            for key in sorted(self[passed[-1]].keys, key=lambda key: key.name) if len(path) < steps else ():
                if key.to not in passed[1:] and (key.to != table or not path):
                    found.append(((*path, key.name), (*passed, key.to)))

    def paths_between(self, table: str, end: str, steps: int = 3) -> list[Path]:
        """The shortest ways from a table's rows to those of `end`."""
        ways = [path for path, reached in self.paths(table, steps) if reached == end and path]
        return [path for path in ways if len(path) == len(ways[0])]

    def end_of(self, table: str, path: Path) -> TimedTable:
        for name in path:
            table = self[table].field(name).to
        return self[table]

    def follow(self, table: str, path: Path, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[rows] each: the row at the end of the path, and from when it and every row on the way there are known."""
        known = self[table].known(rows)
        for name in path:
            key = self[table].field(name)
            table, rows = key.to, key.at(rows)
            known = np.maximum(known, self[table].known(rows))
        return rows, known

    def to_arrays(self) -> tuple[dict[str, Any], Arrays]:
        """A header of JSON, and the arrays that it describes."""
        arrays: Arrays = {}
        tables = []
        for number, table in enumerate(self.tables):
            prefix = f"database.{number}"
            arrays |= _packed(f"{prefix}.ids", table.ids) | _packed(f"{prefix}.names", table.names)
            arrays |= {} if table.times is None else {f"{prefix}.times": table.times}
            for place, own in enumerate(table.fields):
                arrays |= {f"{prefix}.{place}": own.values} | _packed(f"{prefix}.{place}.levels", own.levels)
            about = {key: getattr(table, key) for key in _ABOUT}
            tables.append(about | {"fields": [[own.name, own.kind, own.to] for own in table.fields]})
        return {"tables": tables, "mapping": self.mapping}, arrays

    @classmethod
    def from_arrays(cls, header: Mapping[str, Any], arrays: Arrays) -> "Database":
        tables = []
        for number, entry in enumerate(header["tables"]):
            prefix = f"database.{number}"
            fields = [
                Field(name, kind, arrays[f"{prefix}.{place}"], _unpacked(f"{prefix}.{place}.levels", arrays), to)
                for place, (name, kind, to) in enumerate(entry["fields"])
            ]
            ids, names = (_unpacked(f"{prefix}.{part}", arrays) for part in ("ids", "names"))
            about = {key: entry[key] for key in _ABOUT}
            tables.append(TimedTable(ids=ids, fields=fields, names=names, times=arrays.get(f"{prefix}.times"), **about))
        return cls(tables, header["mapping"])


_ABOUT = "name", "title", "id_column", "delay", "time_source", "lasting"


def _packed(name: str, array: pa.Array | None) -> Arrays:
    if array is None:
        return {}
    _, offsets, data = array.buffers()
    ends = np.frombuffer(offsets, np.int64)[array.offset : array.offset + len(array) + 1]
    return {f"{name}.ends": ends - ends[0], f"{name}.text": np.frombuffer(data or b"", np.uint8)[ends[0] : ends[-1]]}


def _unpacked(name: str, arrays: Arrays) -> pa.Array | None:
    if f"{name}.ends" not in arrays:
        return None
    ends, text = arrays[f"{name}.ends"], arrays[f"{name}.text"]
    array = pa.LargeStringArray.from_buffers(len(ends) - 1, pa.py_buffer(ends), pa.py_buffer(text))
    array.validate(full=True)  # the file may be someone else's, and Arrow trusts its offsets
    return array
