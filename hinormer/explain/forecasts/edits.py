"""A what-if as a change to the database, from which every input is then worked out again."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hinormer.data.database import BLANK, Database, TimedTable, places_in, texts
from hinormer.data.examples import Examples
from hinormer.datasets.forecasts.questions import with_asked_column
from hinormer.errors import SettingsError
from hinormer.explain.what_if import WhatIf

Rows = tuple[str, np.ndarray]
"""A table, and some of its rows."""


def edited(
    database: Database, examples: Examples, entity: int, changes: WhatIf, events: Mapping[tuple[str, str], Rows]
) -> Database:
    """`events` has the rows behind each of the context's tokens, by its type and id."""
    if changes.without_tokens or changes.without_types or changes.without_links:
        raise SettingsError("In a forecast, delete events with without_nodes, or change values.")

    def find(node: Any, column: str = "") -> Rows:
        if isinstance(node, str) or len(node) != 2:
            raise SettingsError(f"Name an event by its type and its id, such as ('order', 1042), not {node!r}.")
        # An order is a row of its own table, where it has one, and otherwise the lines that carry its number.
        if node[0] in database and (own := database[node[0]]).title and (not column or own.get(column)):
            return _named(own, str(node[1]))
        return events.get((node[0], str(node[1]))) or _named(database.find(node[0]), str(node[1]))

    for name, value in changes.values.items():
        *node, column = name.split(":", 2) if isinstance(name, str) and name.count(":") >= 2 else np.atleast_1d(name)
        table, rows = find(node, str(column)) if node else (examples.entity, np.array([entity] * (entity >= 0), int))
        database = _with_value(database, table, rows, str(column), value)
    if changes.values and examples.question:
        database = with_asked_column(database, examples.question)
    for table, rows in map(find, changes.without_nodes):
        if table == examples.entity and entity in rows:
            raise SettingsError(f"The {table} that is explained cannot be deleted. Delete its events instead.")
        database = _without(database, table, rows)
    return database


def _named(table: TimedTable, text: str) -> Rows:
    for known in (table.ids, table.names):
        if known is not None and (row := places_in([text], known)[0]) >= 0:
            return table.name, np.array([row])
    raise SettingsError(f"No {table.name} has the id or name '{text}'. An explanation's reasons give ids.")


def _without(database: Database, name: str, rows: np.ndarray) -> Database:
    """As if these had never been known, nor the events that belong to them."""
    table = database[name]
    times = np.full(len(table), -np.inf) if table.times is None else table.times.copy()
    rows, times[rows] = rows[times[rows] < np.inf], np.inf
    database = database.with_table(replace(table, times=times))
    for other in (other for other in database.tables if other.time_source and not other.lasting and len(rows)):
        for key in (key for key in other.keys if key.to == name):
            database = _without(database, other.name, np.flatnonzero(np.isin(key.values, rows)))
    return database


def _with_value(database: Database, name: str, rows: np.ndarray, column: str, value: Any) -> Database:
    table = database[name]
    field = table.field(column)
    values, levels = field.values.astype(np.int32 if field.coded else np.float64), field.levels
    if value is None or value == "":
        values[rows] = BLANK if field.coded else np.nan
    elif field.kind == "key":
        values[rows] = _named(database[field.to], str(value))[1][0]
    elif levels is not None:
        levels = levels if places_in([str(value)], levels)[0] >= 0 else pa.concat_arrays([levels, texts([str(value)])])
        values[rows] = places_in([str(value)], levels)[0]
    else:
        try:
            values[rows] = pd.Timestamp(value).timestamp() if field.kind == "date" else float(value)
        except (TypeError, ValueError):
            raise SettingsError(f"The column {field.name} takes a {field.kind}, not '{value}'.") from None
    table = table.with_field(replace(field, values=values, levels=levels))
    for product in (own for own in table.fields if field.name in own.name.split(" × ") and own.name != field.name):
        if all(parts := [table.get(part) for part in product.name.split(" × ")]):
            table = table.with_field(replace(product, values=np.prod([own.values for own in parts if own], 0, float)))
    return database.with_table(table)
