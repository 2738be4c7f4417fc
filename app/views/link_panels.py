"""The parts of the Links page."""

import numpy as np
import streamlit as st

from app import state
from app.components import text
from app.components.charts import chart
from app.views import attention_tabs
from hinormer import plots
from hinormer.experiments import Run
from hinormer.explain import csv_bytes, shorten
from hinormer.training import reads_contexts


def recommendations(run: Run, index: int) -> int | None:
    """Returns the index of the chosen destination."""
    results = run.links
    with st.sidebar:
        count = st.select_slider("Recommendations", (5, 10, 20, 50, 100), 10)
        checking = st.toggle(
            "Check against test links",
            True,
            help="Rank the held-out links too, and mark them. Off shows only new ones.",
        )
    table = results.recommend(np.array([index]), count, new_only=not checking)
    left, right = st.columns([1.6, 1], gap="large")
    with left:
        text.heading(f"Recommended for {shorten(run.graph.target_nodes.name_of(index), 60)}")
        event = st.dataframe(
            table.drop(columns=["source id", "source"]),
            hide_index=True,
            height=min(388, 38 + 35 * len(table)),
            key=f"recommended {run.id} {index} {count} {checking}",
            on_select="rerun",
            selection_mode="single-row",
            column_config={"score": st.column_config.NumberColumn(format="%.3f")},
        )
        st.download_button(
            "Everyone's new links", lambda: csv_bytes(results.predictions(count)), f"{run.id}-links.csv",
            icon=":material/download:", on_click="ignore", type="tertiary",
        )  # fmt: skip
    with right:
        known = results.linked_to(index)
        text.heading(f"Its {len(known):,} links in training")
        st.dataframe(known.head(1000), hide_index=True, height=min(388, 38 + 35 * len(known)))
    return int(table.index[(event.selection.rows or [0])[0]]) if len(table) else None


def explanation(run: Run, index: int, end: int) -> None:
    if not reads_contexts(run.spec.model):
        st.caption("This model's score comes from two vectors alone. A run of hinormer also shows why.")
        return
    explained = state.computed(run, ("link", index, end), lambda: run.explain_link(index, end))
    text.heading(f"Why {shorten(explained.prediction, 60)}?")
    verdict, *reasons = explained.sentences()
    text.paragraphs(verdict, " ".join(reasons), style="lead")
    st.caption("Tick another row above to explain it. The margin is the log-odds of this link against all the others.")
    mattered, context, maps = st.tabs(
        ["What mattered", "Context graph", "Attention map"], key="link view", on_change="rerun"
    )
    if mattered.open and len(explained.ranking):
        with mattered:
            chart("token-effects", plots.ranking(explained), explained.ranking)
    if context.open:
        with context:
            chart("context-graph", plots.context_graph(explained), explained.tokens)
    if maps.open:
        with maps:
            attention_tabs.maps(run, explained)
