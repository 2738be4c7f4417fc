"""A forecast's examples as of now, in its own tables or in newer ones. They have no labels."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hinormer.data.database import BLANK, Database, places_in, take
from hinormer.data.examples import DAY, Examples, moment
from hinormer.data.graph import Graph
from hinormer.datasets.forecasts import entities
from hinormer.datasets.forecasts.build import example_nodes
from hinormer.datasets.forecasts.entities import EARLIER_LABEL, history_of
from hinormer.datasets.forecasts.questions import with_asked_column
from hinormer.datasets.tables.columns import TEXT
from hinormer.datasets.tables.database import read_alike
from hinormer.datasets.tables.table import Notices, Tables
from hinormer.errors import DataError

_ACTIVE_DAYS = 365


def as_of_now(
    graph: Graph, tables: Tables | None, as_of: Any, clock: float, conventions: dict[str, str], notices: Notices
) -> Graph:
    """Now is where the tables end, unless `as_of` says otherwise. It is never after the `clock`."""
    database, examples, target = graph.database, graph.target.examples, graph.target
    assert database
    assert examples
    if tables is not None:
        database = _newer(database, examples, tables, conventions, notices)
    dated = _dated(database, examples)
    end = min(max(history_of(table)[1] for table in dated), clock) if dated else clock
    # Examples that were all taken at midnight have never seen another time of day.
    unit = 1 if (examples.times % DAY).any() else DAY
    time = -(-end // unit) * unit
    if time - end > max(DAY / 2, (examples.days or np.inf) * DAY / 10):  # a day that has hardly begun is no quiet day
        time -= unit
    time = time if as_of is None else _seconds(as_of)
    if time > end + 2 * DAY:
        notices.add(f"The tables end on {moment(end)}, so the time from then to {moment(time)} looks like silence.")

    days = (examples.question and examples.question.active_days) or max(_ACTIVE_DAYS, examples.days or 0)
    if dated and len(np.unique(examples.rows)) < len(examples.rows):
        rows = entities.Activity(database, examples.entity, examples.column).active(time, days)
        lacking = f"had a row in the {days:g} days before {moment(time)}"
    else:  # each is forecast once, as a flight is, so it is those with nothing to show yet
        rows = np.flatnonzero(database[examples.entity].known(np.arange(len(database[examples.entity]))) <= time)
        rows = np.setdiff1d(
            rows, entities.Activity(database, examples.entity, examples.column, False).active(time, np.inf)
        )
        lacking = f"is known on {moment(time)} and has no rows of its own yet"
    if not len(rows):
        raise DataError(f"No {examples.entity} {lacking}, so there is none to rank. Check the date and the tables.")

    rows, times, nobody = rows.astype(np.int32), np.full(len(rows), float(time)), np.empty(0, np.int64)
    ids = pd.Series(database[examples.entity].ids.take(rows), dtype=TEXT)
    blank = np.zeros((len(rows), target.width), target.labels.dtype)
    now = replace(examples, rows=rows, times=times, frozen=None)
    target = replace(target, labels=blank, train=nobody, validation=None, test=nobody, examples=now)
    nodes = example_nodes(database, examples.entity, ids, rows, times)
    return replace(graph, node_types=[nodes], target=target, database=database)


def _dated(database: Database, examples: Examples) -> list[Any]:
    if examples.question:
        return [database[examples.question.table]]
    about = entities.tables_about(database, examples.entity)
    return [table for table in about if table.name != EARLIER_LABEL and np.isfinite(np.asarray(table.times)).any()]


def _seconds(when: Any) -> float:
    try:
        return pd.Timestamp(when).timestamp()
    except (TypeError, ValueError):
        raise DataError(f"Cannot rank as of '{when}'. Give a date such as 2024-06-30.") from None


def _newer(
    stored: Database, examples: Examples, tables: Tables, conventions: dict[str, str], notices: Notices
) -> Database:
    notices.extend(tables.notices)
    database, entity = entities.keyed_by(read_alike(stored, tables, conventions, notices), examples.column)
    database = entities.with_states(database, entity, Notices())
    if examples.question:
        database = with_asked_column(database, examples.question)
    for table in (table for table in _dated(stored, examples) if table.name in database):
        (first, last), start = history_of(table), history_of(database[table.name])[0]
        if start > last - 2 * DAY > first:
            raise DataError(
                f"The new {table.title} starts on {moment(start)}, where the run's own ends, so every {entity} would "
                "seem to have no past. Give the whole table, with its old rows and its new ones."
            )
        if start > first + (last - first) / 10:
            notices.add(f"{table.title} now starts on {moment(start)} and not on {moment(first)}, so counts are lower.")
    if EARLIER_LABEL in stored:
        labels = stored[EARLIER_LABEL]
        moved = take(places_in(stored[entity].ids, database[entity].ids), labels.keys[0].values, BLANK)
        database = database.with_table(labels.with_field(replace(labels.keys[0], values=moved)))
        notices.add("The earlier labels that it reads are those of its examples. For newer ones, make it again.")
    return database
