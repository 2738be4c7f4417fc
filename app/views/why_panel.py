"""One prediction and its reasons, above the tabs of the Attention page."""

from typing import Any

import streamlit as st

from app.components import controls, text
from app.components.charts import chart
from app.views import baseline_panels
from app.views.attention_tabs import TABS
from hinormer import plots
from hinormer.errors import HinormerError
from hinormer.experiments import Run
from hinormer.explain import changes_in_words

_OPENED = 6


def explained(run: Run, stored: Any, changes: dict[str, Any]) -> None:
    """`changes` are the arguments of a what-if, if there is one."""
    explanation = stored
    with st.container():
        try:
            if changes:
                explanation = stored.what_if(**changes).refocused
                how = changes_in_words(explanation) or "with the model changed"
                text.notice(
                    f"As stored it is {stored.task.brief(stored.logits)}. But {how}, {stored.in_brief(explanation)}."
                )
        except HinormerError as error:
            text.notice(f"This what-if was not applied. {error}", error=True)

    words, chances = st.columns([2.1, 1], vertical_alignment="center")
    with chances:
        st.caption(f"**{stored.node['split'].capitalize()}** node. {explanation.outcome.title}")
        chart("probabilities", plots.outcome(explanation), explanation.probabilities)
    # The reasons stand first and are drawn last, since with a learned encoder they take seconds.
    reasons = st.container()
    if run.reads_contexts:
        label, tab = controls.tabs("tab", list(TABS))
        with tab:
            TABS[label](run, explanation)
    else:
        baseline_panels.side_by_side(run, explanation)
    with words, st.container(key="summary"):
        with st.spinner("Finding the reasons…"):
            verdict, *said = explanation.sentences()
        text.paragraphs(verdict, " ".join(said), style="lead")
    if run.reads_contexts:
        with reasons:
            waterfall(explanation)


def waterfall(explanation: Any) -> None:
    groups = plots.reason_groups(explanation)
    named = groups[explanation.reasons["kind"] != "rest"]
    each = explanation.reasons["contribution"].abs().groupby(named)
    sizes = each.apply(lambda own: own.nlargest(_OPENED).sum()).sort_values(ascending=False)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader(
            "Reasons", anchor=False, help="Each bar is a contribution, and together they lead to the prediction."
        )
        options = sorted(sizes.index)
        opened = options and controls.select(
            "open", "Open", options, sizes.index[0], "Open {}".format, label_visibility="collapsed", width=240
        )
    chart("reasons", plots.waterfall(explanation, opened or None, most=_OPENED), explanation.reasons)
