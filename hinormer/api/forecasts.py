"""Asking a database about the future."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from hinormer.api.graphs import load, remember_source
from hinormer.data.examples import Question
from hinormer.errors import DataError, ImportNotice, unknown
from hinormer.workspace.records import HOST

if TYPE_CHECKING:
    import pandas as pd

    from hinormer.api.graphs import Data
    from hinormer.data.graph import Graph


@dataclass(frozen=True, eq=False)
class Asked:
    """A forecast's data set, before it has a name, with all that there is to say about it."""

    graph: "Graph"
    notices: list[str]

    def register(self, name: str, owner: str = HOST) -> "Graph":
        from hinormer.datasets.importing import register

        return remember_source(register(name, self.graph, owner=owner, notices=self.notices))


def forecast(
    data: "Data",
    entity: str,
    examples: Any = None,
    *,
    name: str | None = None,
    days: float | None = None,
    measure: str | None = None,
    table: str | None = None,
    column: str | None = None,
    where: str | Sequence[str] = (),
    above: float | None = None,
    every: float | None = None,
    active_days: float | None = None,
    frozen: bool = False,
    keep: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
    label_type: str | None = None,
    dates: str | None = None,
) -> "Graph":
    """A data set of examples in time, from tables that were imported without a label. Train on it as on any other.

    `entity` is the key column that names the things. Either give `examples`, a DataFrame or file with the columns `id`,
    `time`, `label` and perhaps `split`, or ask a question: in the next `days`, will there be `any` or `none` of a
    `table`'s rows, or what will be their `count`, or the `sum` or `mean` of a `column`? `where` holds filters such as
    `"status = paid"`, and `above` turns a number into yes or no. Examples are taken `every` so many days, of the
    entities that had a row in the `active_days` before.

    With `frozen`, test examples see nothing from the test period. A column that gives the label away is left out,
    unless it is in `keep`, and so are those in `ignore`. With a `name`, it joins the workspace's data sets. What was
    left out or guessed comes as `hn.ImportNotice` warnings.
    """
    asked = ask(
        load(data), entity, examples, days=days, measure=measure, table=table, column=column, where=where, above=above,
        every=every, active_days=active_days, frozen=frozen, keep=keep, ignore=ignore, label_type=label_type,
        dates=dates,
    )  # fmt: skip
    for line in asked.notices:
        warnings.warn(line, ImportNotice, stacklevel=2)
    return asked.graph if name is None else asked.register(name)


def ask(
    source: "Graph", entity: str, examples: Any = None, *, days: float | None = None, every: float | None = None,
    frozen: bool = False, keep: str | Sequence[str] = (), ignore: str | Sequence[str] = (),
    label_type: str | None = None, dates: str | None = None, **question: Any,
) -> Asked:  # fmt: skip
    """As `forecast`, but it stores nothing and warns of nothing."""
    from hinormer.datasets.forecasts import build
    from hinormer.datasets.tables.table import Notices
    from hinormer.loader.events.leakage import giveaways

    question, notices = {key: value for key, value in question.items() if value not in (None, (), [])}, Notices()
    if examples is not None and (question or every):
        raise DataError("Give a file of examples or ask a question, not both.")
    if examples is not None:
        graph = build.from_examples(source, entity, examples, days, label_type, dates, notices)
    elif days is None:
        raise DataError("Say how many days ahead the question looks, as in --days 30, or give --examples FILE.")
    else:
        question = {"table": ""} | question | {"where": _listed(question.get("where", ()))}
        graph = build.from_question(source, entity, Question(**question), days, every, notices)

    kept, left_out = _columns(graph, keep), _columns(graph, ignore)
    for own in giveaways(build.with_examples(graph, left_out=left_out)):
        title = graph.database[own.table].title  # type: ignore[index]
        seems = f"{title}.{own.column} removes {own.gain:.0%} of the error that the past leaves"
        if (own.table, own.column) in kept:
            notices.add(f"{seems}. It is kept as you asked; if it is overwritten later, the scores are too good.")
        elif not own.sure:
            notices.add(f"{seems}, which is much. It is kept, but if it is ever overwritten, ignore it.")
        else:
            left_out.append((own.table, own.column))
            notices.add(f"{seems}, so it seems to be overwritten later, and is left out. If it never changes, keep it.")
    start = float(graph.target_nodes.times[graph.target.test].min()) if frozen else None  # type: ignore[index]
    return Asked(build.with_examples(graph, left_out=sorted(left_out), frozen=start), list(notices))


def _listed(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _columns(graph: "Graph", names: str | Sequence[str]) -> list[tuple[str, str]]:
    """The table and the name of each column that `COLUMN` or `TABLE.COLUMN` means."""
    from hinormer.data.database import same_name

    every = {
        (t.name, f.name): f"{t.title}.{f.name}"
        for t in (graph.database.tables if graph.database else ())
        for f in t.fields
    }
    found = []
    for name in _listed(names):
        if not (meant := [key for key, full in every.items() if same_name(name, key[1]) or same_name(name, full)]):
            raise DataError(unknown("column", name, list(every.values())[:60]))
        found += meant
    return found


def examples_over_time(data: "Data") -> "pd.DataFrame":
    """Of a forecast: for each set and period, how many examples there are, and their base rate."""
    from hinormer.datasets.forecasts import over_time

    if not (graph := load(data)).target.examples:
        raise DataError(f"The data set {graph.name} is no forecast. Make one with `hn.forecast`.")
    return over_time(graph)
