import streamlit as st

from app.components import pickers, text
from app.components.charts import chart
from app.views import baseline_panels, forecast_panels
from app.views.attention_tabs import TABS
from app.views.what_if_form import what_if_form
from hinormer import plots

st.title("Attention", anchor=False)
if run := pickers.trained_run("This page shows why a trained model predicts what it does for one node."):
    with st.sidebar:
        index = pickers.target_node(run)
        stored = baseline_panels.explained(run, index)
    if run.is_forecast:
        forecast_panels.explained(stored)
        st.stop()
    with st.sidebar:
        changes = what_if_form(stored) if run.reads_contexts else {}
    explanation = stored.what_if(**changes) if changes else stored

    words, chances = st.columns([2.1, 1], vertical_alignment="center")
    with words, st.container(key="summary"):
        verdict, *reasons = explanation.sentences()
        text.paragraphs(verdict, " ".join(reasons), style="lead")
    with chances:
        st.caption(f"**{stored.node['split'].capitalize()}** node. {explanation.outcome.title}")
        chart("probabilities", plots.outcome(explanation), explanation.probabilities)
    with st.container():
        if changes:
            change = stored.task.change_in_words(stored.logits, explanation.logits, stored.focus)
            text.notice(f"What if: {change}")

    if run.reads_contexts:
        for tab, draw in zip(st.tabs(list(TABS), key="view", on_change="rerun"), TABS.values(), strict=True):
            if tab.open:
                with tab:
                    draw(run, explanation)
    else:
        baseline_panels.side_by_side(run, explanation)
