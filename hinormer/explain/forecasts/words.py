"""Tokens in words, with the values that the tables hold: "last order 88 days ago"."""

from collections import Counter
from typing import Any

import numpy as np

from hinormer.data.database import Database
from hinormer.data.examples import DAY, moment, span
from hinormer.data.phrases import plural
from hinormer.explain.sentences import shorten, value_in_words
from hinormer.loader.events.columns import ROWS, Column
from hinormer.loader.events.contexts import Contexts, Plan
from hinormer.loader.events.sources import History, Source
from hinormer.loader.events.summaries import Summary

Said = tuple[str, Any]
"""A phrase, and the value that it is about."""

_QUOTED_ROWS = 10
_SHOWN_COLUMNS = 3
_ABOUT_ROWS = {"recency": "recency", "tenure": "start", "count": "number"}


def whose(database: Database, source: Source) -> str:
    """Nothing for the entity's own rows, unless they can be its own in several ways."""
    anchor = database.end_of(source.table, source.path).name
    several = len(database.paths_between(source.table, anchor)) > 1
    role = f" as {source.path[-1]}" * (several and source.via != source.path[-1])
    return f" of its {'latest ' * bool(source.after)}{source.via if several else anchor}{role}" if source.via else role


def relation_name(database: Database, source: Source) -> str:
    return plural(source.noun) + whose(database, source)


def column_name(column: Column, source: Source | None = None) -> str:
    if column.kind == ROWS:
        return "lines"
    return f"{column.table}'s {column.name}" if column.path else column.name


def topic(database: Database, plan: Plan, summary: Summary) -> str:
    """What a summary is about, for any example."""
    if summary.source < 0:
        return column_name(summary.column) if summary.column else f"time of the {summary.cycle}"
    rows = relation_name(database, plan.sources[summary.source])
    if summary.column is None:
        return f"{_ABOUT_ROWS[summary.kind]} of {rows}"
    return f"{'total ' * (summary.kind == 'sum')}{column_name(summary.column)} of {rows}"


def _written(database: Database, column: Column, values: np.ndarray) -> list[Any]:
    """Numbers or texts, with None for a blank."""
    if not column.levels:
        return [None if value != value else value for value in values.astype(float).tolist()]
    field = column.field(database)
    named = database[field.to].names if field.kind == "key" else None
    levels = database.levels(field) if named is None else named
    found = levels.take(values.clip(0)).to_pylist() if len(levels) else [None] * len(values)
    return [text if code >= 0 else None for text, code in zip(found, values.tolist(), strict=True)]


def _counted(count: int, source: Source) -> str:
    return f"{count or 'no':{',' if count else ''}} {source.noun if count == 1 else plural(source.noun)}"


def _ago(database: Database, history: History, places: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Seconds since each happened. A row without a time of its own has that of the row that it belongs to."""
    return times - history.known[places] + database[history.source.table].delay


def summary_in_words(contexts: Contexts, summary: Summary, examples: np.ndarray) -> list[Said]:
    """One for each of these places in the contexts."""
    database, moments, column = contexts.database, contexts.moments[examples], summary.column
    if summary.source < 0:
        if column is None:
            return [(f"the time of the {summary.cycle} ({moment(time)})", moment(time)) for time in moments.times]
        found = _written(
            database, column, column.read(database, contexts.plan.entity, moments.rows, moments.seen_until)
        )
        if column.kind == "date":
            return [(f"{column_name(column)} {'blank' if d is None else f'{span(d * DAY)} ago'}", d) for d in found]
        return [(f"{column_name(column)} = {value_in_words(value)}", value) for value in found]
    history = contexts.histories[summary.source]
    source, told = history.source, history.end[examples] > history.start[examples]
    said: list[Said] = [(f"no earlier {source.noun}{whose(database, source)}", None)] * len(examples)
    describe = {"recency": _recency, "tenure": _tenure, "count": _count, "sum": _sum}.get(summary.kind, _mean)
    for place, own in zip(np.flatnonzero(told), describe(history, summary, examples[told]), strict=True):
        said[place] = own
    return said


def _recency(history: History, summary: Summary, examples: np.ndarray) -> list[Said]:
    database, source, end = history.database, history.source, history.end[examples]
    count = np.minimum(end - history.start[examples], _QUOTED_ROWS)
    latest, earliest = (_ago(database, history, places, history.times[examples]) for places in (end - 1, end - count))
    gaps, rows = (earliest - latest) / np.maximum(count - 1, 1), source.noun + whose(database, source)
    return [
        (
            f"{'only' if n == 1 else 'last'} {rows} {span(age)} ago" + f" (usual gap {span(gap)})" * (gap >= 60),
            age / DAY,
        )
        for age, gap, n in zip(latest.tolist(), gaps.tolist(), count.tolist(), strict=True)
    ]


def _tenure(history: History, summary: Summary, examples: np.ndarray) -> list[Said]:
    ages = _ago(history.database, history, history.start[examples], history.times[examples])
    rows = history.source.noun + whose(history.database, history.source)
    return [(f"first {rows} {span(age)} ago", age / DAY) for age in ages.tolist()]


def _count(history: History, summary: Summary, examples: np.ndarray) -> list[Said]:
    source, window, end = history.source, history.source.windows[1], history.end[examples]
    counts = zip(
        (end - history.until(window)[examples]).tolist(), (end - history.start[examples]).tolist(), strict=True
    )
    lately = f"{whose(history.database, source)} in the last {span(window)}"
    return [
        (_counted(n, source) + lately + f", {ever:,} in all" * (ever > n and not source.via), n) for n, ever in counts
    ]


def _sum(history: History, summary: Summary, examples: np.ndarray) -> list[Said]:
    assert summary.column
    window, running = (
        history.source.windows[1],
        np.r_[0, np.nan_to_num(history.values(summary.column)).cumsum(dtype=float)],
    )
    sums = (running[history.end[examples]] - running[history.until(window)[examples]]).round(6) + 0.0
    name, rows = column_name(summary.column), relation_name(history.database, history.source)
    return [
        (f"{name} totalling {value_in_words(value)} in the last {span(window)} of {rows}", value)
        for value in sums.tolist()
    ]


def _mean(history: History, summary: Summary, examples: np.ndarray) -> list[Said]:
    assert summary.column
    source, name, latest = history.source, column_name(summary.column), history.latest(_QUOTED_ROWS, examples)
    cells = iter(_written(history.database, summary.column, history.values(summary.column, latest[latest >= 0])))
    said, owner = list[Said](), whose(history.database, source)
    for count in (latest >= 0).sum(1).tolist():
        own = [next(cells) for _ in range(count)]
        rows = f"the last {_counted(count, source).removeprefix('1 ')}{owner}"
        if summary.column.levels or not (filled := [value for value in own if value is not None]):
            value, times = Counter(own).most_common(1)[0]
            said.append((f"{name} = {value_in_words(value)} in {f'{times} of ' * (times < count)}{rows}", value))
        else:
            value, blank = sum(filled) / len(filled), f" (blank in {count - len(filled)})" * (len(filled) < count)
            said.append((f"{name} {'averaging ' * (count > 1)}{value_in_words(value)} in {rows}{blank}", value))
    return said


def behind(history: History, summary: Summary) -> tuple[np.ndarray, np.ndarray]:
    """For one example: the places of the rows that a summary's phrase is about, and their parts of it, which sum to 1.

    A mean or a sum is put down to the rows that pull it the way that it has gone.
    """
    start, end = int(history.start[0]), int(history.end[0])
    first = {"recency": end - 1, "mean": end - _QUOTED_ROWS}.get(summary.kind)
    first, end = (start, min(start + 1, end)) if summary.kind == "tenure" else (first, end)
    places = np.arange(history.until(history.source.windows[1])[0] if first is None else max(start, first), end)
    weights = np.ones(len(places))
    if (column := summary.column) and len(places):
        values = history.values(column, places)
        if column.levels:
            weights = values == Counter(values.tolist()).most_common(1)[0][0]
        else:
            pulls = np.nan_to_num(values) if summary.kind == "sum" else column.encode(history.database, values)[0]
            weights = np.maximum(pulls * np.sign(pulls.sum(dtype=float)), 1e-9)
    return places, weights / max(weights.sum(), 1e-30)


def event_ids(history: History, places: np.ndarray) -> list[str]:
    """A bundle goes by the key that its rows share, or else by its last row."""
    database, source, rows = history.database, history.source, history.rows[places]
    own = database[source.table].ids.take(rows).to_pylist()
    if not source.shared_key:
        return own
    key = database[source.table].field(source.shared_key)
    shared = database[key.to].ids.take(key.values[rows].clip(0)).to_pylist()
    return [name if row >= 0 else fallback for name, fallback, row in zip(shared, own, key.values[rows], strict=True)]


def events_in_words(contexts: Contexts, number: int, places: np.ndarray, examples: np.ndarray) -> list[Said]:
    """Rows of one source, each with its most telling columns. The value is its age in days."""
    database, history = contexts.database, contexts.histories[number]
    source, ages = history.source, _ago(database, history, places, history.times[examples])
    shown = {
        column_name(own): _written(database, own, history.values(own, places))
        for own in source.columns[:_SHOWN_COLUMNS]
    }
    said = []
    for place, (own_id, age) in enumerate(zip(event_ids(history, places), ages.tolist(), strict=True)):
        cells = ", ".join(f"{name} {value_in_words(values[place])}" for name, values in shown.items())
        name = f"{source.noun} {shorten(own_id)}{whose(database, source)}, {span(age)} ago"
        said.append((f"{name} ({cells})" if cells else name, age / DAY))
    return said
