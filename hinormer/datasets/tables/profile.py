"""What a table's cells look like: the facts that roles, keys and times are proposed from."""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Literal
from weakref import WeakKeyDictionary, proxy

import numpy as np
import pandas as pd

from hinormer.datasets.tables import ids, values
from hinormer.datasets.tables.columns import as_text, filled, type_of
from hinormer.datasets.tables.names import THINGS, singular
from hinormer.datasets.tables.table import Table

NEARLY_ALL = 0.9
Kind = Literal["whole", "fraction", "date", "words", "vector", "list", "opaque"]
SCALARS = ("whole", "words")
"""The kinds that an id can be."""

_SAMPLED_ROWS = 20_000
# With more, the table has few columns, and its rows are alike by chance.
_MOST_COPIES = 5
_TYPED: dict[str, Kind] = {"date": "date", "duration": "fraction", "boolean": "words", "binary": "opaque"}
_profiles: WeakKeyDictionary[Table, "Profile"] = WeakKeyDictionary()


def profile_of(table: Table) -> "Profile":
    """Kept as long as the table is, so that a changed proposal costs little."""
    if table not in _profiles:
        _profiles[table] = Profile(proxy(table))
    return _profiles[table]


class Profile:
    def __init__(self, table: Table) -> None:
        self.table, cells = table, table.cells
        self.sample = cells.sample(_SAMPLED_ROWS, random_state=0).sort_index() if len(cells) > _SAMPLED_ROWS else cells
        self.kind: Callable[[str], Kind] = cache(self._kind)
        self.separator: Callable[[str], str | None] = cache(self._separator)
        self.keys: Callable[[str], pd.Series] = cache(self._keys)
        self.unique_share: Callable[[str], float] = cache(self._unique_share)
        self.items: Callable[[str], pd.Series] = cache(self._items)

    def _keys(self, name: str) -> pd.Series:
        """The column's distinct values, as ids."""
        cells = self.table.cells[name]
        keys = ids.key_items(cells) if type_of(cells) == "list" else ids.key_text(pd.Series(cells.unique()))
        return pd.Series(keys[keys != ""].unique())

    def _items(self, name: str) -> pd.Series:
        """The ids in a sample of the cells."""
        return ids.key_items(self.sample[name], self.separator(name))

    def _separator(self, name: str) -> str | None:
        return values.list_separator(self.sample[name]) if self.kind(name) != "date" else None

    def varies(self, name: str) -> bool:
        if self.kind(name) in ("vector", "list", "opaque"):
            return bool(filled(self.table.cells[name]).any())
        return any(cells[name].nunique(dropna=False) > 1 for cells in (self.sample, self.table.cells))

    def _unique_share(self, name: str) -> float:
        """Of the cells that are filled. A row that is there twice counts once."""
        if self.kind(name) in ("vector", "list", "opaque") or not (distinct := len(self.keys(name))):
            return 0
        if distinct == len(self.table):
            return 1
        cells = self.table.cells[name]
        said = filled(cells) if self.filled_share(name) == 1 else (ids.key_text(cells) != "").to_numpy()
        return min(1, distinct / max(1, (said & self._first_copies).sum()))

    def filled_share(self, name: str) -> float:
        return float(1 - values.is_missing(self.sample[name]).mean())

    @cached_property
    def _first_copies(self) -> np.ndarray:
        """[rows]: false where an earlier row is the same in every cell."""
        plain = [name for name in self.sample if type_of(self.sample[name]) not in ("list", "binary")]
        if self.sample[plain].duplicated().any():
            first = ~self.table.cells[plain].duplicated().to_numpy()
            if first.mean() >= 1 / _MOST_COPIES:
                return first
        return np.ones(len(self.table), bool)

    def _kind(self, name: str) -> Kind:
        column = self.sample[name]
        if (kind := _TYPED.get(type_of(column))) is not None:
            return kind
        if (numbers := values.vector_items(column.iloc[:300])) is not None and len(numbers):
            return self._list_kind(name, numbers)
        if type_of(column) == "list":
            return "list"
        cells = as_text(column[~values.is_missing(column)])
        if not len(cells):
            return "words"
        numeric = type_of(column) != "text" or values.looks_numeric(cells).mean() >= NEARLY_ALL
        if numeric and not cells.str.fullmatch(r"0\d+").any():
            if values.dates_as_numbers(self.table.headers[name], cells):
                return "date"
            return "fraction" if ids.without_point_zero(cells).str.contains(r"[.,%]").any() else "whole"
        if values.looks_like_durations(cells).mean() >= NEARLY_ALL:
            return "fraction"
        return "date" if values.looks_like_dates(cells.iloc[:300]).mean() >= NEARLY_ALL else "words"

    def _list_kind(self, name: str, numbers: pd.Series) -> Kind:
        """Whole numbers are ids if the lists differ in length, or if the name says so."""
        even, header = numbers.groupby(level=0).size().nunique() == 1, self.table.header(name)
        if (numbers.dropna() % 1).any():
            return "vector" if even else "opaque"
        named = header.is_key or singular(header.stem) in THINGS | {"tag"}
        return "vector" if even and not named else "list"
