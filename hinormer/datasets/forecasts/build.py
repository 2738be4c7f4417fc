"""A forecast as a data set: a graph whose target nodes are the examples, with the database that they look back on."""

from dataclasses import replace

import numpy as np
import pandas as pd

from hinormer.data.database import Database, Field, TimedTable, texts
from hinormer.data.examples import DAY, Examples, Question, moment, periods, span
from hinormer.data.graph import Graph, NodeType, Target
from hinormer.datasets.forecasts import questions
from hinormer.datasets.forecasts.entities import EARLIER_LABEL, entity_columns, keyed_by, tables_about, with_states
from hinormer.datasets.forecasts.files import Listed, read_examples
from hinormer.datasets.forecasts.splits import split_by_time
from hinormer.datasets.tables.columns import TEXT
from hinormer.datasets.tables.sources.reading import Source
from hinormer.datasets.tables.table import Notices
from hinormer.errors import DataError

EXAMPLE = "example"
SETS = ("train", "validation", "test")


def database_of(graph: Graph) -> Database:
    if graph.target.examples:
        raise DataError(f"{graph.name} is a forecast already. Ask the database that it was made from.")
    if graph.database is None:
        cause = "was imported with a label, or not from tables" if graph.has_labels else "has no table with a time"
        raise DataError(
            f"The data set {graph.name} {cause}, so nothing can be forecast from it. Import tables that have dates "
            "with --no-label and, if the dates are not found, --time COLUMN."
        )
    return graph.database


def choices(graph: Graph) -> pd.DataFrame:
    """What can be asked: each key column, the things that it names, and the dated tables about them."""
    database = database_of(graph)
    rows = [
        (column, f"{len(database[entity]):,} {entity}", ", ".join(own.title for own in tables_about(database, entity)))
        for column, entity in entity_columns(database).items()
    ]
    return pd.DataFrame(rows, columns=["key column", "names", "tables"])


def _check_days(days: float | None) -> None:
    if days is not None and not 1 / 1440 <= days < np.inf:
        raise DataError(f"The horizon must be a number of days above 0, such as 30, not {days:g}.")


def from_question(
    source: Graph, column: str, question: Question, days: float, every: float | None, notices: Notices
) -> Graph:
    _check_days(days)
    database, entity = keyed_by(database_of(source), column)
    question = questions.checked(database, entity, question, days)
    times = questions.example_times(database[question.table], days, every)
    rows, times, labels = questions.answers(database, entity, column, question, days, times)
    ids = pd.Series(database[entity].ids.take(rows), dtype=TEXT)
    listed = Listed(ids, rows, times, labels.astype(float), ["no", "yes"] if labels.dtype == bool else [], None)
    examples = Examples(entity, column, rows.astype(np.int32), times, days, question)
    asked = questions.in_words(database, entity, question, days)
    quantity = "count" if question.measure == "count" else f"{question.measure} of {question.column}"
    database = questions.with_asked_column(database, question)
    return _graph(source, database, examples, listed, days * DAY, asked, quantity, notices)


def from_examples(
    source: Graph, column: str, file: Source, days: float | None, label_type: str | None, dates: str | None,
    notices: Notices,
) -> Graph:  # fmt: skip
    _check_days(days)
    database, entity = keyed_by(database_of(source), column)
    listed = read_examples(file, database[entity], column, label_type, dates, notices)
    examples = Examples(entity, column, listed.rows, listed.times, days)
    horizon = 0.0 if days is None else days * DAY
    if days is None and listed.sides is None and len(gaps := np.diff(np.unique(listed.times))):
        horizon = float(np.median(gaps))
        notices.add(
            f"Nothing says how long after its time a label is known, so the sets are kept {span(horizon)} apart, as "
            "the examples are. If a label takes longer, give the horizon in days."
        )
    if days is not None:
        database = database.with_table(_earlier_labels(entity, column, listed, horizon))
    asked = f"For each {entity} at given times: its label{f' in the next {span(horizon)}' * (days is not None)}."
    return _graph(source, database, examples, listed, horizon, asked, "label", notices)


def _earlier_labels(entity: str, column: str, listed: Listed, horizon: float) -> TimedTable:
    """The labels as events, each of the moment at which its window closes."""
    known = np.flatnonzero(~np.isnan(listed.labels))
    labels = listed.labels[known]
    label = Field("label", "number", labels)
    if listed.classes:
        label = Field("label", "category", labels.astype(np.int32), texts(listed.classes))
    fields = [Field(column, "key", listed.rows[known], to=entity), label]
    ids, closed = texts((known + 1).astype(str)), listed.times[known] + horizon
    return TimedTable(EARLIER_LABEL, f"{EARLIER_LABEL}s", ids, fields, times=closed, time_source="its window's end")


def example_nodes(database: Database, entity: str, ids: pd.Series, rows: np.ndarray, times: np.ndarray) -> NodeType:
    """An example's id is `ENTITY@TIME`."""
    distinct, places = np.unique(times, return_inverse=True)
    moments = pd.Series(texts([*map(moment, distinct)]).take(places), dtype=TEXT)
    ids, table = ids.reset_index(drop=True), database[entity]
    names = f"{entity} " + ids
    if table.names is not None:
        own = pd.Series(table.names.take(rows.clip(0)), dtype=TEXT)
        names = own.where((own != "") & (rows >= 0), names)
    return NodeType(EXAMPLE, (ids + "@" + moments).tolist(), (names + " on " + moments).tolist(), times=times)


def _graph(
    source: Graph, database: Database, examples: Examples, listed: Listed, horizon: float, asked: str, quantity: str,
    notices: Notices,
) -> Graph:  # fmt: skip
    known, classes = ~np.isnan(listed.labels), listed.classes

    def check_varies(nodes: np.ndarray, which: str) -> None:
        if len(distinct := np.unique(listed.labels[nodes])) == 1:
            answer = f"'{classes[int(distinct[0])]}'" if classes else f"{distinct[0]:g}"
            raise DataError(
                f"All {len(nodes):,} {which} have one answer, {answer}, so there is nothing to learn or to measure. "
                "Change the filter, the threshold or the horizon, so that the answer varies."
            )

    check_varies(np.flatnonzero(known), "examples")
    split = split_by_time(listed.times, known, horizon, listed.sides, notices)
    for name, nodes in vars(split).items():
        if classes or name == "train":
            check_varies(nodes, f"examples of the {name} set, from {moment(listed.times[nodes].min())} on,")
    labels = listed.labels[:, None] == np.arange(len(classes)) if classes else np.nan_to_num(listed.labels)
    quantity = "" if classes else quantity
    target = Target(
        EXAMPLE, classes, labels, False, split.train, split.test, split.validation, None, None, None, quantity, examples
    )
    database = with_states(database, examples.entity, notices)
    nodes = example_nodes(database, examples.entity, listed.ids, listed.rows, listed.times)
    about = f"A forecast from {source.name}. {asked}"
    return Graph("forecast", [nodes], [], target, about, source.credit, source.synthetic, database=database)


def with_examples(graph: Graph, **changes: object) -> Graph:
    assert graph.target.examples
    return replace(graph, target=replace(graph.target, examples=replace(graph.target.examples, **changes)))  # type: ignore[arg-type]


def over_time(graph: Graph, most: int = 60) -> pd.DataFrame:
    """For each set and period: its examples, and their base rate, which for a number is its mean."""
    target, parts = graph.target, []
    assert target.examples
    per_period = -(-len(np.unique(target.examples.times)) // most)
    for name in SETS:
        nodes = getattr(target, name)
        times = target.examples.times[nodes]
        starts = periods(times, max(1, round(len(np.unique(times)) / per_period)))
        table = pd.DataFrame({"time": starts, "label": target.labels[nodes, -1].astype(float)})
        parts.append(table.groupby("time")["label"].agg(examples="size", rate="mean").reset_index().assign(set=name))
    table = pd.concat(parts, ignore_index=True)
    rate = f"share of {target.classes[-1]}" if target.classes else f"average {target.quantity}"
    return table.assign(time=pd.to_datetime(table["time"], unit="s")).rename(columns={"rate": rate})
