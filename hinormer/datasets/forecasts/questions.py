"""A question's examples: at regular past times, each entity that was active then, with what happened next."""

import operator
import re
from dataclasses import replace

import numpy as np
import pandas as pd

from hinormer.data.database import Database, Field, TimedTable, places_in, same_name, take
from hinormer.data.examples import DAY, MEASURES, Question, moment, span
from hinormer.datasets.forecasts.entities import Activity, history_of, owners, tables_about
from hinormer.datasets.tables.table import listed
from hinormer.errors import DataError, unknown

OPERATORS = {
    "=": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip
ASKED = "as asked"
"""Ends the name of the column that holds what each row adds to the answer."""
MAX_EXAMPLES = 20_000_000

_FILTER = re.compile(r"(?s)\s*(.+?)\s*(!=|<=|>=|==?|<|>)\s*(.*?)\s*")
_ACTIVE_HORIZONS = 3
# To have examples for training, validation and the test, with a gap after the first two, a history must hold so many.
_FEWEST_HORIZONS = 4
_WANTED_TIMES, _MOST_TIMES = 40, 20_000


def checked(database: Database, entity: str, question: Question, days: float) -> Question:
    """With its table and column under their own names, and its defaults filled in."""
    about = tables_about(database, entity)
    if not about:
        raise DataError(f"No table with a time refers to a {entity}. Choose another entity, or import with --time.")
    table = database.find(question.table) if question.table else about[0]
    if table.times is None:
        raise DataError(
            f"The table {table.title or table.name} has no time, and belongs to no table that has one, so it cannot "
            f"say what happens next. Ask about {listed([own.title for own in about], 6)}, or import it with --time."
        )
    if table not in about:
        raise DataError(f"No key leads from {table.title} to a {entity}. Ask about {listed([t.title for t in about])}.")
    if question.measure not in MEASURES:
        raise DataError(unknown("measure", question.measure, MEASURES))
    if (question.measure in ("sum", "mean")) != bool(question.column):
        raise DataError("A sum or a mean needs a column of numbers, and any, none and count take no column.")
    if question.above is not None and question.measure in ("any", "none"):
        raise DataError(f"'{question.measure}' is yes or no already. A threshold goes with count, sum or mean.")
    active_days = _ACTIVE_HORIZONS * days if question.active_days is None else question.active_days
    if not active_days > 0:
        raise DataError(f"The days within which an entity counts as active must be above 0, not {active_days:g}.")
    column = question.column and _numbers(database, table, question.column).name
    return replace(question, table=table.name, column=column, active_days=active_days, where=list(question.where))


def in_words(database: Database, entity: str, question: Question, days: float) -> str:
    rows = f"in {database[question.table].title}" + "".join(
        f" {'and' if number else 'with'} {text}" for number, text in enumerate(question.where)
    )
    what = (
        f"the number of rows {rows}"
        if question.measure == "count"
        else f"the {question.measure} of {question.column} {rows}"
    )
    if question.measure in ("any", "none"):
        asked = f"will there be {'any' if question.measure == 'any' else 'no'} row {rows}"
    else:
        asked = f"what will be {what}" if question.above is None else f"will {what} be above {question.above:g}"
    return f"For each {entity}, in the next {span(days * DAY)}: {asked}?"


def with_asked_column(database: Database, question: Question) -> Database:
    """Where a filter or a product makes it differ from any column, the model can then see the answer's own past."""
    table = database[question.table]
    if not question.where and (not question.column or table.get(question.column)):
        return database
    amounts = _amounts(database, question)
    values = amounts if question.measure == "mean" else np.nan_to_num(amounts)
    name = f"{question.column or ' and '.join(question.where)} {ASKED}"
    return database.with_table(table.with_field(Field(name, "number", values)))


def _column(database: Database, table: TimedTable, name: str) -> Field:
    """One of its own or, as `COLUMN` or `TABLE.COLUMN`, one of the rows that it refers to."""
    offered = []
    for path, end in database.paths(table.name, 2):
        for own in database[end].fields:
            offered.append(f"{database[end].title}.{own.name}" if path else own.name)
            if any(same_name(name, each) for each in (own.name, f"{database[end].title}.{own.name}")):
                return replace(own, values=own.at(database.follow(table.name, path, np.arange(len(table)))[0]))
    raise DataError(f"{table.title}: {unknown('column', name, offered[:60])}")


def _numbers(database: Database, table: TimedTable, name: str) -> Field:
    """A column, or a product of several such as `quantity * price`."""
    whole = table.get(name)
    parts = [whole] if whole else [_column(database, table, part) for part in re.split(r"[*×]", name)]
    if wrong := [own.name for own in parts if own.kind != "number"]:
        choices = listed([own.name for own in table.fields if own.kind == "number"]) or "none"
        raise DataError(
            f"'{wrong[0]}' holds no numbers, so it has no sum or mean. Those of {table.title} are: {choices}."
        )
    product = np.prod([own.values.astype(np.float64) for own in parts], axis=0)
    return Field(" × ".join(own.name for own in parts), "number", product)


def _passes(database: Database, table: TimedTable, text: str) -> np.ndarray:
    """[rows]. A blank passes only `COLUMN =`, and every other cell passes `COLUMN !=`."""
    if not (match := _FILTER.fullmatch(text)):
        raise DataError(f"Cannot read the filter '{text}'. Write it as COLUMN = VALUE, or with {' '.join(OPERATORS)}.")
    column, sign, value = _column(database, table, match[1]), match[2].replace("==", "="), match[3].strip("'\"")
    filled = column.values >= 0 if column.coded else ~np.isnan(column.values)
    if not value and sign in ("=", "!="):
        return filled == (sign == "!=")
    if column.coded and sign in ("=", "!="):
        levels = database.levels(column)
        if (code := places_in([value], levels)[0]) < 0:
            raise DataError(f"The filter '{text}': {unknown('value', value, levels[:20].to_pylist())}")
        return filled & OPERATORS[sign](column.values, code)
    values = column.values
    if column.coded:  # such as ids or grades, which are written as numbers
        values = take(pd.to_numeric(database.levels(column).to_pandas(), "coerce").to_numpy(float), values, np.nan)
    try:
        limit = pd.Timestamp(value).timestamp() if column.kind == "date" else float(value)
    except ValueError:
        raise DataError(
            f"The filter '{text}' needs a {'date' if column.kind == 'date' else 'number'} after {sign}."
        ) from None
    return filled & OPERATORS[sign](values.astype(np.float64), limit)


def _amounts(database: Database, question: Question) -> np.ndarray:
    """[rows]: what each adds to the answer. NaN for one that does not count."""
    table = database[question.table]
    amounts = _numbers(database, table, question.column).values if question.column else np.ones(len(table))
    for text in question.where:
        amounts = np.where(_passes(database, table, text), amounts, np.nan)
    return amounts


def example_times(table: TimedTable, days: float, every: float | None) -> np.ndarray:
    """The last one's window ends with the last whole day of the history. In a short history, windows overlap."""
    (start, end), horizon = history_of(table), days * DAY
    end = end // DAY * DAY if days >= 1 else end // 3600 * 3600
    if end - start < _FEWEST_HORIZONS * horizon:
        raise DataError(
            f"A horizon of {span(horizon)} is too long for the history of {table.title}, which spans "
            f"{span(end - start)} ({moment(start)} to {moment(end)}). Training, validation and the test each need "
            f"their own time: ask about at most {span(max(60, (end - start) // _FEWEST_HORIZONS))}."
        )
    if every is None:
        step = (end - start) / DAY / _WANTED_TIMES
        every = min(days, max(1, round(step / 7) * 7 if step > 5 else int(step)))
    if not every > 0 or (end - start) / (every * DAY) > _MOST_TIMES:
        least = (end - start) / DAY / _MOST_TIMES
        raise DataError(f"Examples every {every:g} days would make over {_MOST_TIMES:,} times. Take over {least:.2g}.")
    return np.arange(end - horizon, start + horizon / 2, -every * DAY)[::-1]


def answers(
    database: Database, entity: str, column: str, question: Question, days: float, times: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """[examples] each: the entity's row, the time, and the measure of its rows from then until `days` later."""
    table, amounts = database[question.table], _amounts(database, question)
    whose = np.stack([rows for rows, _ in owners(database, table.name, entity, column)])
    counts = (whose >= 0) & ~np.isnan(amounts)
    for way in range(1, len(whose)):  # a payment to oneself counts once
        counts[way] &= (whose[way] != whose[:way]).all(0)
    rows = np.nonzero(counts)[1]
    order = np.argsort(np.asarray(table.times)[rows], kind="stable")
    whose, happened, amounts = whose[counts][order], np.asarray(table.times)[rows][order], amounts[rows][order]
    if not len(rows):
        passing = f" has {listed(question.where)}" if question.where else f" names a {entity}"
        raise DataError(f"The question has no examples, since no row of {table.title}{passing}. Loosen it.")

    activity, found, total = Activity(database, entity, column), [], 0
    for time in times:
        active = activity.active(time, question.active_days or 0)
        window = slice(*np.searchsorted(happened, [time, time + days * DAY]))
        count, summed = (np.bincount(whose[window], each, activity.count)[active] for each in (None, amounts[window]))
        kept = (count > 0) | (question.measure != "mean")
        measured = summed[kept] / count[kept] if question.measure == "mean" else summed
        found.append((active[kept], np.full(len(measured), time), measured))
        if (total := total + len(measured)) > MAX_EXAMPLES:
            raise DataError(f"The question has over {MAX_EXAMPLES:,} examples. Take them less often, with --every.")
    if not total:
        raise DataError(
            f"The question has no examples: at no time had a {entity} a row in the {question.active_days:g} days before"
            f"{' and one in the window' * (question.measure == 'mean')}. Raise --active-days, or choose another entity."
        )
    entities, moments, measured = map(np.concatenate, zip(*found, strict=True))
    if question.measure in ("any", "none"):
        return entities, moments, (measured > 0) == (question.measure == "any")
    return entities, moments, measured if question.above is None else measured > question.above
