"""The parts of the Meta-paths page."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import TypeVar

import streamlit as st

from app import navigation, state
from app.components import text, training
from app.components.charts import percent
from app.components.datasets import Choice
from hinormer.data import (
    MAX_STEPS,
    Graph,
    TypeSequence,
    find_among,
    name_of,
    parse_metapaths,
    search,
    steps_of,
    there_and_back,
)
from hinormer.errors import HinormerError, SettingsError
from hinormer.explain import MetaGraph, list_metapaths, shorten
from hinormer.training import METHODS, describe_run

_T = TypeVar("_T")
_MOST_PATHS = 4


def _once(graph: Graph, name: str, key: Hashable, compute: Callable[[], _T]) -> _T:
    return graph.memo(f"page {name}", key, compute)


def _keep(graph: Graph, paths: list[TypeSequence]) -> None:
    """The URL holds the whole paths, and the session also one that has only its first type."""
    st.session_state["paths"] = graph, paths
    state.remember("path", " & ".join(name_of(graph, path) for path in paths if len(path) > 1))


def _paths(graph: Graph) -> list[TypeSequence]:
    owner, paths = st.session_state.get("paths", (None, []))
    if owner is not graph:
        paths = list(there_and_back(graph, graph.target_type))[:1]
        if owner is None and (linked := st.query_params.get("path")):
            try:
                paths = parse_metapaths(graph, linked)[:_MOST_PATHS]
            except SettingsError as error:
                text.notice(str(error), error=True)
    _keep(graph, paths)
    return paths


def listing(graph: Graph) -> None:
    st.subheader("From the schema", anchor=False)
    home = st.sidebar.selectbox("List the paths from", graph.type_names, graph.target_type)
    table, key = _once(graph, "listing", home, partial(list_metapaths, graph, home)), f"listed {graph.name} {home}"

    def chosen() -> None:
        if rows := st.session_state[key].selection.rows:
            _keep(graph, parse_metapaths(graph, " & ".join(table["meta-path"].iloc[rows[:_MOST_PATHS]])))

    formats = {"instances": st.column_config.NumberColumn(format="compact"), "label agreement": percent()}
    st.dataframe(
        table.dropna(axis=1, how="all"), hide_index=True, height=min(250, 38 + 35 * len(table)), key=key,
        on_select=chosen, selection_mode="multi-row", column_config=formats, placeholder="",
    )  # fmt: skip
    st.caption("Tick one to look into it, or several for a meta-graph.")


def builder(graph: Graph) -> MetaGraph | None:
    """None until there is a whole path."""
    st.subheader("Build one", anchor=False)
    paths = _paths(graph)
    *done, last = paths or [()]
    with st.container(key="built-path"):
        text.paragraphs(*(" → ".join(graph.type_names[kind] for kind in path) for path in paths), style="lead")
    allowed = [end for start, end in steps_of(graph) if start == last[-1]] if last else range(len(graph.node_types))
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption("Go on to" if last else "Start at", width="content")
        for kind in allowed if len(last) <= MAX_STEPS else ():
            label = text.plain(shorten(graph.type_names[kind], 30))
            st.button(label, key=f"next-{kind}", on_click=_keep, args=(graph, [*done, (*last, kind)]))
    with st.container(horizontal=True):
        shorter = [*done, last[:-1]] if len(last) > 1 else done
        more = len(last) > 1 and len(paths) < _MOST_PATHS
        for label, icon, changed, usable in (
            ("Back", "undo", shorter, paths),
            ("Clear", "close", [], paths),
            ("Add a path, for a meta-graph", "alt_route", [*paths, last[:1]], more),
        ):
            st.button(
                label,
                icon=f":material/{icon}:",
                type="tertiary",
                disabled=not usable,
                on_click=_keep,
                args=(graph, changed),
            )
    if len(last) < 2:
        return None
    if done and last[-1] != done[0][-1]:
        text.paragraphs(f"Go on until this path also ends at {graph.type_names[done[0][-1]]}.", style="quiet")
        return None
    distinct = list(dict.fromkeys(paths))
    found = _once(graph, "path", tuple(distinct), partial(MetaGraph, graph, distinct))
    text.paragraphs(" ".join(found.sentences()))
    return found


def send(choice: Choice, found: MetaGraph) -> None:
    takers = [entry.name for entry in METHODS if entry.settings.takes("metapaths")]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        model = st.selectbox("Send it to", takers, takers.index("metapath2vec"), width=200)
        pressed = st.button("Train with it", icon=":material/play_arrow:", type="primary")
    if pressed:
        try:
            spec = describe_run(found.graph, choice.source, model, "default", {"metapaths": found.name}, 0, "auto")
            navigation.go("train", run=training.submit(spec))
        except HinormerError as error:
            text.notice(str(error), error=True)


def details(found: MetaGraph) -> None:
    graph, nodes = found.graph, found.graph.node_types[found.start]
    st.subheader("Some instances", anchor=False)
    text.paragraphs(
        *_once(graph, "examples", found.name, partial(found.examples, 3)) or ["None was found."], style="quiet"
    )
    with st.sidebar:
        query = st.text_input("Find a node by name or id", icon=":material/search:", max_chars=200).strip()
        degrees = graph.adjacency.indptr[graph.offsets[found.start] : graph.offsets[found.start + 1] + 1]
        listed = (
            search(nodes, query, 30) if query else (degrees[:-1] - degrees[1:]).argsort(kind="stable")[:30].tolist()
        )
        index = st.selectbox(
            "Node", listed or [find_among(nodes, query)], format_func=lambda n: shorten(nodes.name_of(n), 80)
        )
    node, (left, right) = str(nodes.ids[index]), st.columns(2, gap="large")
    with left:
        similar = _once(graph, "similar", (found.name, index), partial(found.similar, node))
        text.heading(f"{'Most like' if 'PathSim' in similar else 'Most joined to'} {shorten(nodes.name_of(index), 40)}")
        st.dataframe(similar, hide_index=True, column_config={"PathSim": st.column_config.NumberColumn(format="%.3f")})
        st.caption(
            "PathSim: twice the instances between two nodes, over those from each to itself."
            if "PathSim" in similar
            else "PathSim needs one path that reads alike from both ends, and that leads a node back to itself."
        )
    with right:
        text.heading("A guided walk")
        st.dataframe(found.walk(node, 10, st.session_state.setdefault("walk", 0))[["type", "name"]], hide_index=True)
        st.button(
            "Walk again",
            icon=":material/refresh:",
            on_click=lambda: st.session_state.update(walk=st.session_state["walk"] + 1),
        )
