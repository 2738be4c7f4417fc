"""The parts of the Meta-paths page."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import TypeVar

import streamlit as st

from app import navigation, url
from app.components import controls, pickers, text, training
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
_MOST_PATHS, _WALKS = 4, 1000


def _once(graph: Graph, name: str, key: Hashable, compute: Callable[[], _T]) -> _T:
    return graph.memo(f"page {name}", key, compute)


def _words(graph: Graph, paths: list[TypeSequence]) -> dict[str, url.Words]:
    """`path` holds the whole paths, and `start` the first type of one that has no step yet."""
    begun = graph.type_names[paths[-1][0]] if paths and len(paths[-1]) == 1 else None
    return {"path": " & ".join(name_of(graph, path) for path in paths if len(path) > 1), "start": begun}


def _keep(graph: Graph, paths: list[TypeSequence]) -> None:
    url.update(**_words(graph, paths))


def paths_in_url(graph: Graph) -> list[TypeSequence]:
    if url.get_all("path") is None:
        url.fill(**_words(graph, list(there_and_back(graph, graph.target_type))[:1]))
    begun = [(graph.type_names.index(name),) for name in controls.chosen("start", graph.type_names)]
    try:
        return [*(parse_metapaths(graph, linked) if (linked := url.get("path")) else ()), *begun]
    except SettingsError as error:
        text.notice(str(error), error=True)
        return []


def listing(graph: Graph, paths: list[TypeSequence]) -> None:
    st.subheader("From the schema", anchor=False)
    with st.sidebar:
        names = graph.type_names
        home = names.index(controls.select("from", "List the paths from", names, names[graph.target_type]))
    table = _once(graph, "listing", home, partial(list_metapaths, graph, names[home]))
    formats = {"instances": st.column_config.NumberColumn(format="compact"), "label agreement": percent()}
    controls.rows(
        "path", table.dropna(axis=1, how="all"), list(table["meta-path"]), [name_of(graph, path) for path in paths],
        many=" & ".join, height=min(250, 38 + 35 * len(table)), column_config=formats,
    )  # fmt: skip
    st.caption("Tick one to look into it, or several for a meta-graph.")


def builder(graph: Graph, paths: list[TypeSequence]) -> MetaGraph | None:
    """None until there is a whole path."""
    st.subheader("Build one", anchor=False)
    if len(paths) > _MOST_PATHS:
        text.notice(f"A meta-graph has at most {_MOST_PATHS} paths. Untick some.", error=True)
        return None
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
    """Only to the methods that can take it."""
    specs: dict[str, tuple] = {}
    refusals = []
    for entry in METHODS:
        if entry.settings.takes("metapaths"):
            asked = found.graph, choice.source, entry.name, "default", {"metapaths": found.name}, 0, "auto"
            refusal = _once(found.graph, f"refusal {entry.name}", found.name, partial(_refusal, asked))
            refusals += [refusal] if refusal else []
            specs |= {} if refusal else {entry.name: asked}
    if not specs:
        text.paragraphs(f"No method can train with this one. {refusals[0]}", style="quiet")
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        usual = "metapath2vec" if "metapath2vec" in specs else next(iter(specs))
        model = controls.select("send", "Send it to", specs, usual, width=200)
        if st.button(
            "Train with it", f"train {choice.source} {found.name}", icon=":material/play_arrow:", type="primary"
        ):
            navigation.go("train", run=training.submit(describe_run(*specs[model])))


def _refusal(asked: tuple) -> str:
    try:
        describe_run(*asked)
    except HinormerError as error:
        return str(error)
    return ""


def details(found: MetaGraph) -> None:
    graph, nodes = found.graph, found.graph.node_types[found.start]
    st.subheader("Some instances", anchor=False)
    text.paragraphs(
        *_once(graph, "examples", found.name, partial(found.examples, 3)) or ["None was found."], style="quiet"
    )
    with st.sidebar:
        query = controls.line("find", "Find a node by name or id", icon=":material/search:", max_chars=200)
        degrees = graph.adjacency.indptr[graph.offsets[found.start] : graph.offsets[found.start + 1] + 1]
        listed = (
            search(nodes, query, 30) if query else (degrees[:-1] - degrees[1:]).argsort(kind="stable")[:30].tolist()
        )
        wanted = url.get("node") or (None if listed else query)
        index = find_among(nodes, wanted) if wanted else listed[0]
        url.fill(node=str(nodes.ids[index]))
        controls.thing("node", "Node", pickers.node_labels(nodes, listed if index in listed else [index, *listed]))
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
        walk = (controls.chosen("walk", range(_WALKS)) or [0])[-1]
        st.dataframe(found.walk(node, 10, walk)[["type", "name"]], hide_index=True)
        st.button("Walk again", icon=":material/refresh:", on_click=partial(url.update, walk=str((walk + 1) % _WALKS)))
