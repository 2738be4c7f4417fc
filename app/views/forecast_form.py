"""Asking a question on the Forecast page."""

from dataclasses import replace
from typing import Any

import streamlit as st

from app import navigation, state
from app.components import datasets, text, training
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
    runs = {run.id: run.spec for run in api.runs() if run.is_forecast}
    if runs:
        with st.sidebar:
            describe = {key: f"{spec.dataset} · {spec.model} · {key}" for key, spec in runs.items()}
            if chosen := st.selectbox("Open a forecast", list(runs), None, format_func=describe.__getitem__):
                navigation.go("forecast", run=chosen)


def _database() -> tuple[Graph, Built | None, dict[Any, Any]] | None:
    """Uploaded tables, or else a data set of the workspace. With this visitor's store for it."""
    left, right = st.columns([1, 2], gap="large")
    with right:
        st.caption("Or upload tables that have dates: CSV, Parquet, Excel, SQLite or DuckDB, or a zip of them.")
        files = uploader("Tables", "tables to forecast from")
    if files:
        store = kept("forecast", [file.file_id for file in files])
        with left:
            text.paragraphs("Your tables are imported when you train.", style="quiet")
            decimal, dates = import_form.conventions("forecast")
        tables, options = tables_of(files, store), ImportOptions("", decimal=decimal, dates=dates)
        with st.spinner("Finding keys and dates…"):
            name = name_for_file(files[0].name)
            built = once(store, "built", options, lambda: importing.build_tables(name, tables, options))
        return built.graph, built, store
    with left:
        names = [entry.name for entry in list_datasets() if entry.dated]
        wanted = state.recall("database")
        state.linked_selectbox("database", "Database", names, wanted if wanted in names else names[0])
        choice = datasets.named(str(state.recall("database")))
        if not datasets.ready(choice):
            return None
        graph = choice.load()
        text.paragraphs(graph.description, style="quiet")
    return graph, None, kept("forecast", [choice.source, id(graph)])


def _question(source: Graph, built: Built | None, store: dict[Any, Any]) -> None:
    database, scope = forecasts.database_of(source), source.name
    entities = forecasts.entity_columns(database)
    if not entities:
        raise DataError("No column names things that have dated rows. On the Import page, make one a link.")
    st.subheader("The question", anchor=False)
    row = st.container(horizontal=True, vertical_alignment="bottom")
    with row:
        entity = st.selectbox(
            "For each", list(entities), format_func=lambda key: f"{entities[key]} ({key})", key=f"entity {scope}"
        )
        days = st.number_input("in the next days", 1, 100_000, 30, key=f"days {scope}", width=150)
    with st.expander("Filter, threshold, or your own examples"):
        more = st.container()
        st.caption("In place of the question, upload examples with the columns id, time, label and perhaps split.")
        listed = uploader("Examples", f"examples {scope}")
    if listed:
        examples = tables_of(listed, kept("forecast examples", [file.file_id for file in listed]))
        asked: dict[str, Any] = {"examples": examples}
        key: Any = entity, days, [file.file_id for file in listed]
    else:
        asked = _controls(database, entities[entity], row, more, f"{scope} {entity}")
        key = entity, days, asked
    with st.spinner("Making the examples…"):
        made = once(store, "asked", (key, id(source)), lambda: api.ask(source, entity, days=days, **asked))
    _preview(made, built)
    _train(made, source, built, f"{source.name} {asked.get('measure', 'examples')} {days} days"[-64:].strip(" .-"))


def _controls(database: Database, entity: str, row: Any, more: Any, scope: str) -> dict[str, Any]:
    tables = {table.title: table for table in forecasts.tables_about(database, entity)}
    with row:
        measure = st.selectbox("ask", list(_MEASURES), format_func=_MEASURES.__getitem__, key=f"measure {scope}")
        table = tables[st.selectbox("in", list(tables), key=f"table {scope}")]
        asked: dict[str, Any] = {"measure": measure, "table": table.title}
        if measure in ("sum", "mean"):
            numbers = sorted(
                (own.name for own in table.fields if own.kind == "number"), key=lambda name: "×" not in name
            )
            asked["column"] = st.selectbox("column", numbers, key=f"column {scope} {table.name}")
    with more, st.container(horizontal=True, vertical_alignment="bottom"):
        names = [own.name for own in table.fields if own.kind != "date"]
        if column := st.selectbox(
            "Only rows whose", names, None, placeholder="Any row", key=f"filter {scope} {table.name}"
        ):
            field, own = table.field(column), f"{scope} {table.name} {column}"
            sign = st.selectbox(
                "is", list(forecasts.OPERATORS)[: 2 if field.coded else None], key=f"sign {own}", width=90
            )
            if field.coded:
                values = database.levels(field)[:_LISTED_VALUES].to_pylist()
                value = st.selectbox("value", values, accept_new_options=True, key=f"value {own}")
            else:
                value = st.number_input("value", key=f"value {own}", format="%g")
            asked["where"] = [f"{column} {sign} {value}"]
        if measure not in ("any", "none"):
            asked["above"] = st.number_input(
                "Will it be above", value=None, placeholder="No threshold", format="%g", key=f"above {scope}"
            )
        asked["active_days"] = st.number_input(
            "Active within days", 1, value=None, placeholder="Three horizons", key=f"active {scope}",
            help="Only those who had a row so recently are asked about.",
        )  # fmt: skip
    return asked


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
            text.paragraphs(*built.notices, "To change a key or a date, use the Import page.", style="quiet")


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
        importing.register(source.name, replace(source), built, visitors.current())
    graph = made.register(name, visitors.current())
    navigation.go("forecast", run=training.submit(describe_run(graph, name, "hinormer", "default", {}, 0, "auto")))
