"""The relations that a context is drawn from, and their rows in the order in which they became known."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hinormer.data.database import BLANK, Database, Path, take
from hinormer.loader.events.columns import ROWS, Column, anchors_of

_LOW_BITS = (1 << 32) - 1


@dataclass(frozen=True)
class Source:
    """The rows of `table` whose `path` leads to an anchor: the entity itself, or at the second hop a thing near it."""

    table: str
    path: Path
    via: str = ""
    """At the second hop, the key that names the anchor."""
    after: tuple[str, Path] | None = None
    """Where that key is not the entity's own, it is that of its latest row in this table and along this path."""
    bundled: bool = False
    """Whether the rows of one moment count as one, as an order's lines do, with their number and their sums."""
    noun: str = ""
    """What one of its rows, or bundles, is called."""
    shared_key: str = ""
    """A key that names each bundle, as an invoice's number does."""
    columns: tuple[Column, ...] = ()
    """The most telling first."""
    windows: tuple[float, ...] = ()
    """The lengths of time over which rows are counted and summed, in seconds."""
    size: int = 0
    """How many of the latest rows are tokens."""

    @property
    def width(self) -> int:
        return sum(column.width for column in self.columns)


def first_hop(database: Database, entity: str) -> Iterator[Source]:
    for table in sorted(database.tables, key=lambda table: table.name):
        for path in database.paths_between(table.name, entity) if table.times is not None else ():
            yield Source(table.name, path)


def second_hop(database: Database, entity: str, first: list[Source]) -> list[Source]:
    """The rows of the things that the entity, or its latest row, refers to. The likeliest to help come first."""
    found: dict[tuple[str, Path, str], Source] = {}
    for start in (None, *(source for source in first if not source.bundled)):
        table = database[start.table if start else entity]
        for key in sorted(table.keys, key=lambda key: key.name):
            anchor = database[key.to]
            is_event = anchor.times is not None and not anchor.lasting
            only_names = anchor.title and not anchor.fields and not anchor.lasting
            if is_event or only_names or (start and key.name == start.path[0]):
                continue
            for source in first_hop(database, key.to):
                after = (start.table, start.path) if start else None
                found.setdefault(
                    (source.table, source.path, key.name), Source(source.table, source.path, key.name, after)
                )
    return sorted(found.values(), key=lambda own: (own.after is not None, own.path[-1] != own.via, len(own.path)))


class History:
    """A source's rows for some examples, each anchor's together and in the order in which they became known.

    `rows[start[n] : end[n]]` are all that example n may see, and every input is read through these two bounds.
    """

    def __init__(self, database: Database, source: Source, anchors: np.ndarray, times: np.ndarray) -> None:
        self.database, self.source, self.times = database, source, times
        wanted = np.zeros(len(database.end_of(source.table, source.path)) + 1, bool)
        wanted[anchors], wanted[BLANK] = True, False
        owners, known = database.follow(
            source.table, source.path, np.arange(len(database[source.table]), dtype=np.int32)
        )
        rows = np.flatnonzero(wanted[owners] & (known <= times.max(initial=-np.inf)) & (known > -np.inf))
        rows = rows[np.argsort(known[rows], kind="stable")]
        self._clock = known[rows]
        # One sorted list of (anchor, rank in time) answers every look-up.
        self._keys = np.sort(owners[rows].astype(np.int64) << 32 | np.arange(len(rows)))
        self._members = self.rows = rows[self._keys & _LOW_BITS].astype(np.int32)
        self.known = self._clock[self._keys & _LOW_BITS]
        if source.bundled:
            ends = np.flatnonzero(np.r_[self.changes, True][: len(rows)])
            self._firsts = np.r_[0, ends + 1]
            self._keys, self.rows, self.known = self._keys[ends], self.rows[ends], self.known[ends]
        # Look-ups in order are several times quicker than at random.
        self._order = np.lexsort((times, anchors))
        self._anchors = anchors.astype(np.int64)[self._order] << 32
        self.start, self.end = self.until(np.inf), self.until(0)

    @property
    def changes(self) -> np.ndarray:
        """[rows - 1]: whether the next row is of another anchor or moment."""
        return (np.diff(self._keys >> 32) != 0) | (np.diff(self.known) != 0)

    def until(self, seconds_before: float) -> np.ndarray:
        """[examples]: the end of the rows that were known so long before each one's time."""
        distinct, which = self._distinct_times
        ranks = np.searchsorted(self._clock, distinct - seconds_before, side="right")[which]
        places = np.empty(len(ranks), np.int32)
        places[self._order] = np.searchsorted(self._keys, self._anchors | ranks)
        return places

    @cached_property
    def _distinct_times(self) -> tuple[np.ndarray, np.ndarray]:
        return np.unique(self.times[self._order], return_inverse=True)

    def latest(self, count: int, examples: np.ndarray | slice = slice(None)) -> np.ndarray:
        """[examples, count]: places in `rows`, the latest first, and `BLANK` where there are no more."""
        places = self.end[examples, None] - 1 - np.arange(count, dtype=np.int32)
        return np.where(places >= self.start[examples, None], places, BLANK)

    def ages(self, places: np.ndarray, examples: np.ndarray | slice = slice(None)) -> np.ndarray:
        """In seconds since they became known, of `places` [examples, any]. NaN where there is none."""
        return self.times[examples, None] - take(self.known, places, np.nan)

    def members(self, place: int) -> np.ndarray:
        """The table's rows that one of `rows` stands for."""
        return self._members[slice(*self._firsts[place : place + 2])] if self.source.bundled else self.rows[[place]]

    def values(self, column: Column, places: np.ndarray | slice = slice(None)) -> np.ndarray:
        """As the table holds them, with a bundle's summed."""
        if not self.source.bundled:
            return column.read(self.database, self.source.table, self.rows[places], self.known[places])
        if column.kind == ROWS:
            return np.diff(self._firsts).astype(float)[places]
        own = np.nan_to_num(column.field(self.database).values[self._members].astype(np.float64))
        return (np.add.reduceat(own, self._firsts[:-1]) if len(own) else own)[places]


def history_of(
    database: Database, entity: str, source: Source, rows: np.ndarray, times: np.ndarray, first: dict
) -> History:
    """`first` holds the first hop's histories by table and path, and gets those that are made here."""
    if source.after:
        if source.after not in first:
            first[source.after] = History(database, Source(*source.after), rows, times)
        latest = take(first[source.after].rows, first[source.after].latest(1)[:, 0], BLANK)
        rows = anchors_of(database, source.after[0], (source.via,), latest, times)
    elif source.via:
        rows = anchors_of(database, entity, (source.via,), rows, times)
    history = History(database, source, rows, times)
    if not (source.via or source.bundled):
        first[source.table, source.path] = history
    return history
