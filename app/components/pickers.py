"""Choosing a run, a node, and a layer and head."""

from collections import Counter

import streamlit as st

from app import listing, navigation, state, url
from app.components import controls, jobs, text, training
from hinormer.data import NodeType, find_target, search
from hinormer.errors import DataError
from hinormer.experiments import Run
from hinormer.explain import shorten
from hinormer.tasks import Level
from hinormer.workspace import RunFolder

_LISTED = 30


def trained_run(purpose: str, level: Level | None = "node") -> Run | None:
    """The run to inspect, chosen in the sidebar. Where it has no results, the page shows why, and this is None.

    `level` says whether the page is about predictions for nodes or for edges. None takes both.
    """
    every = listing.runs()
    runs = {key: entry for key, entry in every.items() if level in (None, entry.task.level)}
    wanted = run_id(runs)
    if runs:
        with st.sidebar:
            controls.thing("run", "Run", {key: entry.label for key, entry in runs.items()}, placeholder="Choose a run")
    if wanted not in runs:
        if wanted in every:
            text.notice(f"Run {wanted} {every[wanted].task.does}, so it is not shown on this page.", error=True)
        elif wanted:
            jobs.gone(RunFolder, wanted)
        if not runs:
            training.nothing_yet(purpose, level == "edge")
        return None
    run = state.open_run(wanted)
    if run.status.active or run.folder.metrics() is None:
        training.panel(run)
        return None
    with st.container(key="shown-run"):
        jobs.heading(run)
    with st.sidebar:
        synthetic = " (synthetic)" if run.graph.synthetic else ""
        unfinished = "" if run.status == "finished" else f", {run.status}"
        text.paragraphs(
            f"{run.spec.dataset}{synthetic}, {run.spec.test_name} {run.task.headline(run.metrics['test'])}{unfinished}",
            *(f"{name}: {run.task.headline(scores)}" for name, scores in run.task.rivals(run.metrics).items()),
            style="quiet",
        )
        if "plain_model" in run.metrics:
            navigation.link("runs", "Export" + ", or predict new rows" * training.scores_new_rows(run), run=run.id)
    return run


def run_id(runs: dict[str, listing.Entry]) -> str:
    """The one that the URL names, even if it is gone. Failing that, the last one looked at, or the newest."""
    trained = (key for key, entry in runs.items() if entry.has_results)
    usual = last if (last := url.recall("run") or "") in runs else next(trained, next(iter(runs), ""))
    wanted = url.get("run") or usual
    wanted = folded if (folded := wanted.strip().lower()) in runs else wanted
    if wanted in runs:
        url.pin("run", wanted)
    return wanted


def target_node(run: Run) -> int:
    """The index of the node to look at, found by name or from a list, and kept in the URL by its id.

    Raises a `DataError` where the URL names a node that is not there, so that no other is shown for it.
    """
    nodes, picks = run.graph.target_nodes, run.task.picks
    query, kind = controls.line("find", "Find by name or id", icon=":material/search:", max_chars=200), picks[0]
    if len(picks) > 1:
        kind = controls.select("list", "Or pick from", picks, kind, str.capitalize, disabled=bool(query))
    listed = search(nodes, query) if query else run.stored.pick(kind, _LISTED).tolist()
    if len(listed) > _LISTED:
        st.caption(f"The closest {_LISTED} of {len(listed):,} matches. Type more to narrow them.")
    listed = listed[:_LISTED] or _explain_empty(run, query)

    graph = run.spec.data_hash, nodes.name
    asked_for_list = listed and url.keys("find", "list")
    wanted = url.get("node") or (None if asked_for_list else url.recall("node", graph))
    try:
        index = find_target(run.graph, wanted) if wanted else next(iter(listed), 0)
        url.pin("node", str(nodes.ids[index]), graph)
        listed = listed if index in listed else [index, *listed]
    finally:
        controls.thing("node", "Node", node_labels(nodes, listed))
    return index


def node_labels(nodes: NodeType, indices: list[int]) -> dict[str, str]:
    """By id. Nodes that would look alike show their ids."""
    names = {str(nodes.ids[index]): shorten(nodes.name_of(index), 80) for index in indices}
    counts = Counter(names.values())
    return {key: name if counts[name] == 1 else f"{name} (id {key})" for key, name in names.items()}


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
    options = [*(["mean"] if mean and count > 1 else []), *(str(number + 1) for number in range(count))]
    key, usual = label.lower(), options[0 if mean else -1]
    if count > 1:
        chosen = controls.segments(key, label, options, usual, str.capitalize)
    else:
        chosen = controls.chosen(key, options, options)[-1]
    url.mention(key, chosen)
    return None if chosen == "mean" else int(chosen) - 1
