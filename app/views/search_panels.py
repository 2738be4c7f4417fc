"""The parts of the Search page."""

import pandas as pd
import streamlit as st

from app import navigation
from app.components import experiment_panels, text, training
from app.components.charts import chart, score_column
from hinormer import plots
from hinormer.config import as_typed
from hinormer.experiments import Search, describe

_MORE_TRIALS = 20


def progress(search: Search) -> None:
    if best := search.best_trial():
        text.paragraphs(
            f"The best is trial {best['trial']}, with a validation {search.score.name} of "
            f"{search.score.text(best['validation'])}.",
            describe(search.best) or "That is the preset as it stands.",
            style="lead",
        )
    chart("trials", plots.search_progress(search), search.table)


def details(search: Search) -> None:
    table = search.table()
    with st.container(horizontal=True, vertical_alignment="center"):
        if search.best_trial() and st.button(
            "Train with the best", f"best of {search.id}", icon=":material/play_arrow:", type="primary"
        ):
            navigation.go("train", run=training.submit(search.best_spec()))
        more = search.plan.trials + _MORE_TRIALS
        experiment_panels.action(
            f"{_MORE_TRIALS} more trials",
            search,
            lambda: experiment_panels.submit(search.widen(more)),
            icon=":material/add:",
        )
        st.caption("The best of many is partly lucky, so it trains again with the next seed.")
    if search.best_trial():
        st.subheader(
            "Finished trials", anchor=False, help="Drag along an axis to keep only the lines that cross there."
        )
        chart("parallel-coordinates", plots.parallel_coordinates(search), table)
    left, right = st.columns([1, 1.6], gap="large")
    with left:
        st.subheader("Importance", anchor=False, help="Each setting's share in what sets the best trials apart.")
        if shares := search.importances():
            chart("importances", plots.importances(search), pd.DataFrame(shares.items(), columns=["setting", "share"]))
        else:
            st.caption("It needs at least three finished trials with different scores.")
    with right:
        st.subheader("All trials", anchor=False)
        shown = table.assign(**{key: table[key].map(as_typed) for key in search.plan.vary})
        st.dataframe(
            shown,
            hide_index=True,
            height=min(340, 38 + 35 * len(shown)),
            placeholder="",
            column_config={"validation": score_column(search.score)},
        )
