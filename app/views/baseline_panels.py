"""The Attention page for a baseline, and one node under two models side by side."""

from functools import partial
from typing import Any

import streamlit as st

from app import listing, state, url
from app.components import controls, jobs, text
from app.components.charts import chart
from hinormer import plots
from hinormer.experiments import Run
from hinormer.tasks import question
from hinormer.training import METHODS
from hinormer.workspace import RunFolder

_MEANINGS = {
    True: "One attention step reaches every token, however many hops away.",
    "attention": "It attends along edges only, so each hop costs a layer. Size is an edge's attention.",
    "influence": "It has no attention along edges. Size is influence: how far a node's input moves the margin.",
}


def explained(run: Run, index: int) -> Any:
    return state.computed(run, ("explanation", index), partial(run.explain_index, index))


def _picture(run: Run, explanation: Any, name: str) -> None:
    if len(explanation.tokens) > 1:
        st.caption(_MEANINGS[run.reads_contexts or explanation.measure])
        chart(f"{name}-graph", plots.context_graph(explanation), explanation.tokens)
    if not run.reads_contexts and len(explanation.paths):
        st.caption("The weight that it gives each meta-path, or each type of neighbour.")
        chart(f"{name}-paths", plots.path_weights(explanation), explanation.paths)


def side_by_side(run: Run, explanation: Any) -> None:
    known = {entry.name for entry in METHODS}
    others = {
        other.id: other
        for other in listing.runs().values()
        if question(other.spec) == question(run.spec) and other.id != run.id and other.spec.model in known
        if other.status == "finished"
    }
    # Another kind of model comes first.
    ids = sorted(others, key=lambda key: others[key].reads_contexts == run.reads_contexts)
    if not ids and not url.get("beside"):
        if not run.reads_contexts:
            _picture(run, explanation, "own")
        st.caption("Train another model on this data set to see the same node under both.")
        return
    url.fill(beside=(chosen := url.get("beside") or ids[0]))
    controls.thing("beside", "Beside", {key: others[key].label for key in ids}, width=520)
    if chosen not in others:
        jobs.gone(RunFolder, chosen, "other finished run of this data called")
        return
    other = state.open_run(chosen)
    with st.spinner("Opening the other run…"):
        pairs = (run, explanation, "own"), (other, explained(other, explanation.index), "other")
    for column, (each, seen, name) in zip(st.columns(2, gap="large"), pairs, strict=True):
        with column:
            text.paragraphs(f"{each.spec.model} says {seen.task.brief(seen.logits)}", style="lead")
            _picture(each, seen, name)
    st.subheader("How far each one sees", anchor=False)
    st.caption("By hops from the node: HINormer's rolled-out attention, or a baseline's influence.")
    reaches = {f"{each.spec.model} · {each.id}": seen for each, seen, _ in pairs}
    chart("range", plots.reach(reaches), lambda: plots.reach_table(reaches))
