"""Choosing a run, a node, and a layer and head."""

import streamlit as st

from app import navigation, state
from app.components import text, training
from hinormer import api
from hinormer.data import find_target, search
from hinormer.errors import DataError
from hinormer.experiments import Run
from hinormer.explain import shorten
from hinormer.tasks import Level

_LISTED = 30


def trained_run(purpose: str, level: Level | None = "node") -> Run | None:
    """The run to inspect, chosen in the sidebar. Where it has no results, the page shows why, and this is None.

    `level` says whether the page is about predictions for nodes or for edges. None takes both.
    """
    every = {run.id: run for run in api.runs()}
    runs = {key: run for key, run in every.items() if level in (None, run.task.level)}
    wanted = state.recall("run")
    if wanted not in runs and "run" in st.query_params:
        other = every.get(wanted or "")
        said = other and f"Run {wanted} {other.task.does}, so it is not shown on this page."
        text.notice(said or f"There is no run '{wanted}' in this workspace.", error=True)
    if not runs:
        state.forget("run")
        training.nothing_yet(purpose, level == "edge")
        return None
    if wanted is None or wanted not in runs:
        wanted = next((key for key, run in runs.items() if run.folder.metrics_file.exists()), next(iter(runs)))
    with st.sidebar:
        state.linked_selectbox("run", "Run", list(runs), wanted, lambda key: _describe(runs[key]))
    run = state.open_run(wanted)
    if run.status.active or run.folder.metrics() is None:
        training.panel(run)
        return None
    with st.sidebar:
        synthetic = " (synthetic)" if run.graph.synthetic else ""
        unfinished = "" if run.status == "finished" else f", {run.status}"
        text.paragraphs(
            f"{run.spec.dataset}{synthetic}, {run.spec.test_name} {run.task.headline(run.metrics['test'])}{unfinished}",
            *(f"{name}: {run.task.headline(scores)}" for name, scores in run.task.rivals(run.metrics).items()),
            style="quiet",
        )
        if "plain_model" in run.metrics:
            navigation.link("runs", "Export, or predict new rows", run=run.id)
    return run


def _describe(run: Run) -> str:
    return f"{run.spec.model} · {run.id}" + f" · {run.spec.preset}" * (run.spec.preset != "default")


def target_node(run: Run) -> int:
    """The index of the node to look at, found by name or from a list, and kept in the URL by its id."""
    results, nodes = run.stored, run.graph.target_nodes
    # Another graph's ids mean nothing here, unless they came by a link.
    if st.session_state.setdefault("node graph", owner := (run.spec.data_hash, nodes.name)) != owner:
        if state.recall("node") == st.session_state.get("last node"):
            state.forget("node")
        st.session_state["node graph"], st.session_state["node search"] = owner, ""

    def relist() -> None:
        st.session_state["relisted"] = True

    query = st.text_input(
        "Find by name or id", key="node search", icon=":material/search:", on_change=relist, max_chars=200
    ).strip()
    kind = (
        picks[0]
        if len(picks := run.task.picks) == 1
        else st.selectbox(
            "Or pick from", picks, key="node list", format_func=str.capitalize, on_change=relist, disabled=bool(query)
        )
    )
    listed = search(nodes, query, _LISTED) if query else results.pick(kind, _LISTED).tolist()
    if not listed:
        listed = _explain_empty(run, query)

    wanted = state.recall("node")
    index = listed[0] if listed else 0
    if wanted and not (st.session_state.pop("relisted", False) and listed):
        try:
            index = find_target(run.graph, wanted)
        except DataError as error:
            text.notice(str(error), error=True)
    options = {str(nodes.ids[i]): nodes.name_of(i) for i in (listed if index in listed else [index, *listed])}
    names = list(options.values())
    labels = {
        key: shorten(name, 80) if names.count(name) == 1 else f"{shorten(name, 80)} (id {key})"
        for key, name in options.items()
    }
    state.linked_selectbox("node", "Node", list(labels), str(nodes.ids[index]), labels.__getitem__)
    return index


def _explain_empty(run: Run, query: str) -> list[int]:
    """Say why a list is empty, unless the query is an exact match after all."""
    if not query:
        st.caption("This list is empty for this run.")
        return []
    try:
        return [find_target(run.graph, query)]
    except DataError as error:
        text.notice(str(error))
        return []


def one_or_mean(label: str, count: int, mean: bool = True) -> int | None:
    """A layer or a head, counted from 0, or None for their mean. The page shows them counted from 1."""
    if count == 1:
        return 0
    options = [*(["Mean"] if mean else []), *(str(number + 1) for number in range(count))]
    chosen = st.segmented_control(
        label,
        options,
        default=options[0 if mean else -1],
        required=True,
        key=f"{label} {options}",
        persist_state="session",
    )
    return None if chosen == "Mean" else int(chosen) - 1
