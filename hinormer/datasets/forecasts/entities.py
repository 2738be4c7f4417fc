"""The things that a forecast is about, their rows, and when they were active."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hinormer.data.database import BLANK, Database, Field, TimedTable, places_in, same_name, take, texts
from hinormer.data.examples import DAY
from hinormer.datasets.tables.table import Notices, listed
from hinormer.errors import DataError, unknown

EARLIER_LABEL = "earlier label"


def keyed_by(database: Database, column: str) -> tuple[Database, str]:
    """The table of the things that `COLUMN` or `TABLE.COLUMN` names. A column that was no key becomes one."""

    def is_meant(table: TimedTable, name: str) -> bool:
        return bool(name) and any(same_name(column, each) for each in (name, f"{table.title}.{name}"))

    fields = [(table, own) for table in database.tables for own in table.fields if is_meant(table, own.name)]
    keyed = [own.to for _, own in fields if own.kind == "key"]
    found = list(dict.fromkeys(keyed or [table.name for table in database.tables if is_meant(table, table.id_column)]))
    if len(found) > 1:
        raise DataError(f"'{column}' names things of several kinds ({listed(found)}). Give it as TABLE.COLUMN.")
    if found:
        return database, found[0]
    if fields := [(table, own) for table, own in fields if own.kind != "date"]:
        return _promoted(database, fields)
    for table in (table for table in database.tables if any(same_name(column, n) for n in (table.name, table.title))):
        return database, table.name
    raise DataError(unknown("key column", column, entity_columns(database)))


def with_states(database: Database, entity: str, notices: Notices) -> Database:
    """A table with no time and one row for each entity describes it, so the entity gets a key to that row."""
    for table in [table for table in database.tables if table.times is None and table.name != entity]:
        for key in (key for key in table.keys if key.to == entity):
            filled = np.flatnonzero(key.values >= 0)
            if np.bincount(key.values[filled]).max(initial=0) == 1:
                rows = np.full(len(database[entity]), BLANK, np.int32)
                rows[key.values[filled]] = filled
                state = Field(table.title, "key", rows, to=table.name)
                database = database.with_table(database[entity].with_field(state))
            elif not tables_about(database, table.name):
                notices.add(
                    f"{table.title} is left out: it has no time, so nothing says which of its rows were known when. If "
                    "it has a column of dates, import it with --time."
                )
    return database


def _promoted(database: Database, fields: list[tuple[TimedTable, Field]]) -> tuple[Database, str]:
    coded = []
    for _, own in fields:
        if own.coded:
            coded.append((own.values, own.levels))
        else:
            distinct, codes = np.unique(own.values, return_inverse=True)
            written = [f"{value:.15g}" for value in distinct[~np.isnan(distinct)].tolist()]
            coded.append((np.where(np.isnan(own.values), BLANK, codes), texts(written)))
    ids = pc.unique(pa.concat_arrays([levels for _, levels in coded])).sort()
    name = fields[0][1].name.lower() + " value" * (fields[0][1].name.lower() in database)
    database = database.with_table(TimedTable(name, "", ids))
    for (table, own), (codes, levels) in zip(fields, coded, strict=True):
        key = Field(own.name, "key", take(places_in(levels, ids), codes, BLANK), to=name)
        database = database.with_table(table.with_field(key))
    return database, name


def entity_columns(database: Database) -> dict[str, str]:
    """The key columns whose things have dated rows, with what those things are. The likeliest to be meant is first."""
    found: dict[str, str] = {}
    for table in database.tables:
        for key in table.keys:
            if key.to not in found.values() and tables_about(database, key.to):
                found[f"{table.title}.{key.name}" if key.name in found else key.name] = key.to
    people = "customer", "user", "client", "account", "member", "patient", "driver", "player", "subscriber"
    return dict(sorted(found.items(), key=lambda pair: not pair[1].endswith(people)))


def tables_about(database: Database, entity: str) -> list[TimedTable]:
    """The dated tables whose rows lead to an entity: the nearest first, and of those the largest."""
    ways = {table: database.paths_between(table.name, entity) for table in database.tables if table.times is not None}
    about = [table for table, paths in ways.items() if paths]
    return sorted(about, key=lambda table: (table.lasting, len(ways[table][0]), -len(table)))


def owners(database: Database, table: str, entity: str, column: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each shortest way from a table to the entity: each row's entity, and from when that is known.

    Of several, as a flight has to an airport, it takes the one that ends in the key `column`.
    """
    paths = database.paths_between(table, entity)
    for path in [path for path in paths if same_name(path[-1], column.rpartition(".")[2])] or paths:
        yield database.follow(table, path, np.arange(len(database[table])))


def history_of(table: TimedTable) -> tuple[float, float]:
    """From the start of its first day until its last row is known. A few stray dates, such as 2099, are no history."""
    times = np.asarray(table.times)
    if not len(times := times[np.isfinite(times)]):
        raise DataError(f"No row of {table.title} has a {table.time_source}, so it has no history.")
    low, high = np.quantile(times, [0.001, 0.999], method="nearest")
    usual = times[(times >= low - (high - low) / 10) & (times <= high + (high - low) / 10)]
    return usual.min() // DAY * DAY, usual.max() + table.delay


class Activity:
    """When each entity had a row, in any table."""

    def __init__(self, database: Database, entity: str, column: str, own_row: bool = True) -> None:
        own = np.arange(len(database[entity]) * own_row)
        tables = (table.name for table in tables_about(database, entity) if table.name != EARLIER_LABEL)
        found = [pair for table in tables for pair in owners(database, table, entity, column)]
        rows, known = map(np.concatenate, zip((own, database[entity].known(own)), *found, strict=True))
        order = np.argsort(known, kind="stable")
        self.rows, self.known, self.count = rows[order], known[order], len(database[entity])

    def active(self, time: float, days: float) -> np.ndarray:
        """The entities that had one in so many days up to this time."""
        first, last = np.searchsorted(self.known, [time - days * DAY, time], side="right")
        return np.flatnonzero(np.bincount(self.rows[first:last], minlength=self.count))
