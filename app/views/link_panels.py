"""The parts of the Links page."""

import numpy as np
import streamlit as st

from app import state, url
from app.components import controls, text
from app.components.charts import chart
from app.views import attention_tabs, why_panel
from hinormer import plots
from hinormer.experiments import Run
from hinormer.explain import csv_bytes, shorten
from hinormer.training import reads_contexts


def recommendations(run: Run, index: int) -> int | None:
    """Returns the index of the chosen destination."""
    results = run.links
    with st.sidebar:
        count = controls.slider("count", "Recommendations", (5, 10, 20, 50, 100), 10)
        checking = controls.toggle(
            "check", "Check against test links", help="Also rank the links that it has in the test set, and mark them."
        )
    table = results.recommend(np.array([index]), count, new_only=not checking)
    left, right = st.columns([1.6, 1], gap="large")
    with left:
        text.heading(f"Recommended for {shorten(run.graph.target_nodes.name_of(index), 60)}")
        ids = [str(results.destinations.ids[end]) for end in table.index]
        chosen = next(iter(controls.chosen("link", ids) or ids), None)
        shown = table.drop(columns=["source id", "source"])
        # The mark comes before the names, which can be long enough to push it out of sight.
        order = sorted(shown, key=lambda name: (name != "rank", shown[name].dtype != bool))
        controls.rows(
            "link", shown[order], ids, [chosen], height=min(388, 38 + 35 * len(table)),
            column_config={"score": st.column_config.NumberColumn(format="%.3f")},
        )  # fmt: skip
        if chosen:
            url.mention("link", chosen)
        st.download_button(
            "Everyone's new links", lambda: csv_bytes(results.predictions(count)), f"{run.id}-links.csv",
            icon=":material/download:", on_click="ignore", type="tertiary",
        )  # fmt: skip
    with right:
        known = results.linked_to(index)
        text.heading(f"Its {len(known):,} links in training")
        st.dataframe(known, hide_index=True, height=min(388, 38 + 35 * len(known)))
    return int(table.index[ids.index(chosen)]) if chosen else None


def explanation(run: Run, index: int, end: int) -> None:
    if not reads_contexts(run.spec.model):
        st.caption("This model's score comes from two vectors alone. A run of hinormer also shows why.")
        return
    explained = state.computed(run, ("link", index, end), lambda: run.explain_link(index, end))
    text.heading(f"Why {shorten(explained.prediction, 60)}?")
    verdict, *reasons = explained.sentences()
    text.paragraphs(verdict, " ".join(reasons), style="lead")
    st.caption("Tick another row above to explain it.")
    label, tab = controls.tabs("tab", ["Reasons", "Context graph", "Attention map"])
    with tab:
        if label == "Attention map":
            attention_tabs.maps(run, explained)
        elif label == "Context graph":
            chart("context-graph", plots.context_graph(explained), explained.tokens)
        else:
            why_panel.waterfall(explained)
