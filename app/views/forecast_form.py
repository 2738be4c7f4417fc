"""Asking a question on the Forecast page."""

from typing import Any

import streamlit as st

from app import listing, navigation
from app.components import controls, datasets, text, training
from app.components.charts import chart
from app.components.uploads import kept, once, tables_of, uploader
from app.server import visitors
from app.views import import_form
from hinormer import api, plots
from hinormer.data import Database, Graph
from hinormer.datasets import check_name, forecasts, importing, list_datasets, name_for_file
from hinormer.datasets.tables import Built, ImportOptions
from hinormer.errors import DataError, HinormerError
from hinormer.training import describe_run
from hinormer.workspace import find_import

_MEASURES = {
    "none": "will there be no row",
    "any": "will there be any row",
    "count": "how many rows",
    "sum": "what sum of a column",
    "mean": "what mean of a column",
}
_LISTED_VALUES = 200


def page() -> None:
    _earlier_runs()
    try:
        if found := _database():
            _question(*found)
    except HinormerError as error:
        text.notice(import_form.message(error), error=True)


def _earlier_runs() -> None:
    if runs := {key: entry.label for key, entry in listing.runs().items() if entry.task.reads == "events"}:
        with st.sidebar:
            controls.thing("run", "Open a forecast", runs, placeholder="Choose a run")


def _database() -> tuple[Graph, Built | None, dict[Any, Any]] | None:
    """Uploaded tables, or else a data set of the workspace. With this visitor's store for it."""
    left, right = st.columns([1, 2], gap="large")
    with right:
        st.caption("Or upload tables that have dates: CSV, Parquet, Excel, SQLite or DuckDB, or a zip of them.")
        files = uploader("Tables", "tables to forecast from")
    if files:
        store = kept("forecast", [file.file_id for file in files])
        tables = tables_of(files, store)
        with left:
            columns = [f"{table.name}.{name}" for table in tables for name in table.cells]
            times = st.multiselect("Columns that date their table's rows", columns, placeholder="As proposed")
            decimal, dates = import_form.conventions("forecast")
        options = ImportOptions("", decimal=decimal, dates=dates, times=times)
        with st.spinner("Finding keys and dates…"):
            name = name_for_file(files[0].name)
            built = once(store, "built", options, lambda: importing.build_tables(name, tables, options))
        return built.graph, built, store
    with left:
        names = [entry.name for entry in list_datasets() if entry.dated]
        choice = datasets.named(controls.select("database", "Database", names, names[0]))
        if not datasets.ready(choice):
            return None
        graph = choice.load()
        text.paragraphs(graph.description, style="quiet")
    return graph, None, kept("forecast", [choice.source, id(graph)])


def _question(source: Graph, built: Built | None, store: dict[Any, Any]) -> None:
    database = forecasts.database_of(source)
    entities = forecasts.entity_columns(database)
    if not entities:
        raise DataError("No column names things that have dated rows. On the Import page, make one a link.")
    st.subheader("The question", anchor=False)
    row = st.container(horizontal=True, vertical_alignment="bottom")
    with row:
        entity = controls.select(
            "entity", "For each", entities, next(iter(entities)), lambda key: f"{entities[key]} ({key})"
        )
        typed = controls.line("days", "in the next days", "30", width=130)
    with st.expander("Filter, threshold, or your own examples"):
        more = st.container()
        st.caption("In place of the question, upload examples with the columns id, time, label and perhaps split.")
        listed = uploader("Examples", f"examples {source.name}")
    if listed:
        examples = tables_of(listed, kept("forecast examples", [file.file_id for file in listed]))
        asked: dict[str, Any] = {"examples": examples}
        key: Any = entity, [file.file_id for file in listed]
    else:
        asked = _controls(database, entities[entity], row, more)
        key = entity, asked
    days = _number(typed, "The days ahead") or 0
    with st.spinner("Making the examples…"):
        made = once(store, "asked", (key, days, id(source)), lambda: api.ask(source, entity, days=days, **asked))
    _preview(made, built)
    _train(made, source, built, f"{source.name} {asked.get('measure', 'examples')} {days:g} days"[-64:].strip(" .-"))


def _number(typed: str, what: str) -> float | None:
    try:
        return float(typed) if typed else None
    except ValueError:
        raise DataError(f"{what} must be a number, such as 30, and not '{typed}'.") from None


def _controls(database: Database, entity: str, row: Any, more: Any) -> dict[str, Any]:
    tables = {table.title: table for table in forecasts.tables_about(database, entity)}
    with row:
        measure = controls.select("measure", "ask", _MEASURES, "none", _MEASURES.__getitem__)
        table = tables[controls.select("rows", "in", tables, next(iter(tables)))]
        asked: dict[str, Any] = {"measure": measure, "table": table.title}
        if measure in ("sum", "mean"):
            numbers = sorted(
                (own.name for own in table.fields if own.kind == "number"), key=lambda name: "×" not in name
            )
            if not numbers:
                raise DataError(f"{table.title} has no column of numbers. Choose another table, or count its rows.")
            asked["column"] = controls.select("column", "column", numbers, numbers[0])
    with more, st.container(horizontal=True, vertical_alignment="bottom"):
        names = [own.name for own in table.fields if own.kind != "date"]
        if column := controls.select("filter", "Only rows whose", names, None, placeholder="Any row"):
            field = table.field(column)
            sign = controls.select("is", "is", list(forecasts.OPERATORS)[: 2 if field.coded else None], "=", width=90)
            if field.coded and len(levels := database.levels(field)) <= _LISTED_VALUES:
                value = controls.select("than", "value", levels.to_pylist(), levels[0].as_py())
            else:
                value = controls.line("than", "value")
            asked["where"] = [f"{column} {sign} {value}"] * bool(value)
        above = (
            "" if measure in ("any", "none") else controls.line("above", "Will it be above", placeholder="No threshold")
        )
        why = "Only those who had a row so recently are asked about."
        active = controls.line("active", "Active within days", placeholder="Three horizons", help=why)
    return asked | {"above": _number(above, "The threshold"), "active_days": _number(active, "The active days")}


def _preview(made: api.Asked, built: Built | None) -> None:
    graph, target = made.graph, made.graph.target
    table = api.examples_over_time(graph)
    counts = table.groupby("set", sort=False)["examples"].sum()
    text.paragraphs(
        graph.description.partition(". ")[2],
        f"{len(target.labelled):,} examples: {', '.join(f'{count:,} {name}' for name, count in counts.items())}.",
        style="lead",
    )
    chart("examples-over-time", plots.examples_over_time(table), table)
    for line in made.notices:
        text.notice(line)
    if built:
        with st.expander("How the tables were read"):
            text.paragraphs(*built.notices, "To change a key or a role, use the Import page.", style="quiet")


def _train(made: api.Asked, source: Graph, built: Built | None, proposed: str) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Name", proposed, max_chars=64, key=f"name {proposed}", width=340)
        pressed = st.button("Train this forecast", icon=":material/play_arrow:", type="primary")
    if not pressed:
        return
    if (name := check_name(name)).lower() == source.name.lower():
        raise DataError(f"'{name}' is the database's own name. Choose another.")
    if (taken := find_import(name)) and not visitors.may_change(taken.owner):
        raise DataError(f"Someone else has a data set called '{name}'. Choose another name.")
    if built and not find_import(source.name):  # so that it can be asked again
        importing.register(source.name, source, built, visitors.current())
    graph = made.register(name, visitors.current())
    navigation.go("forecast", run=training.submit(describe_run(graph, name, "hinormer", "default", {}, 0, "auto")))
