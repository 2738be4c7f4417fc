"""The parts of the Import page."""

import io
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import streamlit as st
from streamlit.typing import UploadedFile

from app import navigation, url
from app.components import text, training
from app.components.charts import chart
from app.components.uploads import kept, once, tables_of, uploader
from app.server import gate, visitors
from app.views import import_form
from hinormer import plots
from hinormer.data import Graph
from hinormer.datasets import check_name, importing, name_for_file, read_hgb
from hinormer.datasets.tables import (
    Built,
    ImportOptions,
    Mapping,
    Tables,
    as_text,
    examples,
    is_address,
    name_of,
    paired,
    questions,
    read_any,
)
from hinormer.datasets.tables.build import build
from hinormer.datasets.tables.propose import propose
from hinormer.errors import DataError, HinormerError
from hinormer.explain import overview
from hinormer.training import describe_run
from hinormer.workspace import find_import, folded

_ROWS_FOR_PREVIEW = 100_000


def introduction() -> None:
    st.write(
        "One table is enough: a row for each thing, a column to predict, and columns such as a director or "
        "a merchant that rows share. Several tables, a SQLite or DuckDB file, an edge list or an HGB archive work "
        "too. " + ("Everyone on this server can see what you import." if gate.KEYS else "Nothing leaves this machine.")
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption("Synthetic examples to try:", width="content")
        offered = {
            "One table": ("dishes.csv", examples.example_csv),
            "Three tables": ("kitchen.zip", examples.example_zip),
        }
        for label, (name, content) in offered.items():
            st.download_button(label, content, name, icon=":material/download:", on_click="ignore")


def page() -> None:
    files = uploader("Tables", "tables to import")
    # Only the host may have the server connect anywhere.
    address = _address_input() if visitors.is_host() and not files else ""
    store = kept("import", [address, *(file.file_id for file in files)])
    specs = [file for file in files if file.name.lower().endswith(".toml")]
    data = [file for file in files if file not in specs]
    if not (data or address):
        # Choices last while files are added and removed, until there are none.
        st.session_state["imports begun"] = st.session_state.get("imports begun", 0) + 1
        st.session_state.pop("import edits", None)
        if specs:
            text.notice("That is a mapping. Upload the tables that it names beside it.")
        introduction()
        return
    scope = st.session_state.get("imports begun", 0)
    if len(data) == 1 and importing.is_hgb(io.BytesIO(data[0].getvalue())):
        graph = once(store, "graph", None, lambda: _read_archive(data[0]))
        _finish(_name_input(data[0].name, scope), graph, None)
        _schema(graph)
        return
    saved = Mapping.from_toml(specs[0].name, specs[0].getvalue()) if specs else None
    if address:
        with st.spinner("Reading…"):
            tables = once(store, "read", None, lambda: read_any(address))
    else:
        tables = tables_of(data, store, saved.table_names if saved else ())
    _form(tables, saved, name_of(address) if address else data[0].name, store, scope)


def _address_input() -> str:
    with st.expander("Or read a PostgreSQL database"):
        address = st.text_input(
            "Address", type="password", placeholder="postgresql://user:password@host/name", key="database address"
        ).strip()
    if address and not is_address(address):
        raise DataError("That is not a database's address. Write it as postgresql://USER@HOST:PORT/NAME.")
    return address


def _form(tables: Tables, saved: Mapping | None, source: str, store: dict[Any, Any], scope: int) -> None:
    edits = st.session_state.setdefault("import edits", import_form.Edits())
    controls, outcome = st.container(horizontal=True, vertical_alignment="bottom"), st.container()
    left, right = st.columns([1.15, 1], gap="large")
    with controls:
        name, label = _name_input(source, scope), None
        if not saved:
            guess = once(store, "guess", None, lambda: import_form.label_of(propose(tables)))
            label = import_form.choose_label(tables, guess, scope)
        options = ImportOptions(label, roles=edits.roles_in(tables, label))
        mapping = once(store, "proposal", options, lambda: options.mapping_for(tables, saved))
        pairs, own = paired(tables, mapping), f"{scope} {import_form.label_of(mapping)} {saved and saved.split}"
        label_type = import_form.choose_label_type(pairs, own)
        split, as_of = import_form.choose_split(pairs, mapping, own), import_form.choose_as_of(pairs, mapping, own)
        decimal, dates = import_form.conventions(scope)
    rename = {old: new for old, new in edits.types.items() if old in mapping.types}
    options = replace(
        options, split=split, decimal=decimal, dates=dates, as_of=as_of, rename=rename, label_type=label_type
    )

    built = None
    with outcome:
        try:
            mapping = options.applied_to(tables, mapping)
            if label is None and not import_form.label_of(mapping) and not saved:
                text.notice("Choose the column to predict, or No label.")
            elif _is_large(tables, options, store) and not st.button(
                "Check all rows", icon=":material/rule:", type="primary"
            ):
                with right:
                    _sampled_schema(tables, mapping, store)
            else:
                with st.spinner("Building the graph…"):
                    built = once(
                        store, "built", options, lambda: importing.build_tables("preview", tables, options, saved)
                    )
        except HinormerError as error:
            text.notice(import_form.message(error), error=True)
        if built:
            mapping = built.mapping
            for line in built.leakage:
                text.notice(line, error=True)
            _finish(name, built.graph, built)
        import_form.ask(questions(pairs := paired(tables, mapping)), edits)
    with left:
        import_form.edit_roles(pairs, edits, own)
        with st.expander("The first rows, as they were read"):
            for table in tables:
                st.dataframe(table.cells.iloc[:50].apply(as_text).rename(columns=table.headers), height=220)
    with right:
        if built:
            _schema(built.graph)
        import_form.rename_types(built.graph.type_names if built else mapping.types, edits)
        for line in built.notices if built else ():
            text.notice(line)


def _is_large(tables: Tables, options: ImportOptions, store: dict[Any, Any]) -> bool:
    """Whether building would keep the visitor waiting at every change."""
    return max(map(len, tables)) > _ROWS_FOR_PREVIEW and store.get("built", [None])[0] != options


def _name_input(source: str, scope: int) -> str:
    return st.text_input("Name", name_for_file(source), max_chars=64, key=f"name {scope} {source}")


def _read_archive(file: UploadedFile) -> Graph:
    with tempfile.TemporaryDirectory() as folder, st.spinner("Reading…"):
        (path := Path(folder) / "upload.zip").write_bytes(file.getvalue())
        return read_hgb(path)


def _schema(graph: Graph) -> None:
    st.subheader("The graph", anchor=False)
    text.paragraphs(*overview.in_words(graph), style="quiet")
    nodes, edges = overview.node_counts(graph), overview.edge_counts(graph)
    chart("schema", plots.schema(nodes, edges, graph.target.node_type if graph.has_labels else None), edges)


def _sampled_schema(tables: Tables, mapping: Mapping, store: dict[Any, Any]) -> None:
    def sampled() -> Graph | None:
        # Tables that others refer to stay whole.
        cut = {table.name for table, own in paired(tables, mapping) if own.is_edges or own.named("label")}
        every = {t.name: 1 + len(t) // (_ROWS_FOR_PREVIEW // 5) if t.name in cut else 1 for t in tables}
        try:
            return build("preview", Tables(t.only(slice(None, None, every[t.name])) for t in tables), mapping).graph
        except DataError:  # it may be the sample's fault, and checking all rows will tell
            return None

    if graph := once(store, "sampled", mapping, sampled):
        _schema(graph)
        st.caption("From a sample of the rows.")


def _finish(name: str, graph: Graph, built: Built | None) -> None:
    try:
        name = check_name(name)
        if (taken := find_import(name)) and not visitors.may_change(taken.owner):
            raise DataError(f"Someone else has a data set called '{name}'. Choose another name.")
    except DataError as error:
        text.notice(str(error), error=True)
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        train = st.button("Import and train", icon=":material/play_arrow:", type="primary")
        only = st.button("Only import")
        if built:
            st.download_button(
                "Mapping", built.mapping.to_toml(), f"{name}.toml", icon=":material/download:", on_click="ignore",
                help="It repeats this import, here or with `hinormer import`.",
            )  # fmt: skip
        if taken:
            st.caption("This replaces the data set of that name. Its runs stay as they are.")
    if train or only:
        graph = importing.register(name, graph, built, visitors.current())
        url.pin("dataset", folded(name))
        if only:
            navigation.go("data", dataset=name)
        run_id = training.submit(describe_run(graph, name, "hinormer", "default", {}, 0, "auto"))
        navigation.go("attention" if graph.has_labels else "links", run=run_id)
