"""Scoring and explaining new rows with a trained run."""

import streamlit as st

from app.components import text
from app.components.charts import chart, percent
from app.components.uploads import kept, once, tables_of, uploader
from app.views import import_form
from hinormer import plots
from hinormer.errors import HinormerError
from hinormer.experiments import Run
from hinormer.explain import Explanation, NewRows, csv_bytes

_ROWS_SHOWN = 5000


def panel(run: Run) -> None:
    st.subheader("Predict new rows", anchor=False)
    st.caption("Upload rows like those that were imported, with their rows in other tables. Nothing is retrained.")
    if not (files := uploader("New rows", f"new rows {run.id}")):
        return
    store, conventions = kept("scored rows", [file.file_id for file in files]), import_form.conventions("new rows")
    try:
        tables = tables_of(files, store)
        with st.spinner("Scoring…"):
            key = run.id, run.metrics["epochs"], conventions
            scored = once(store, "scored", key, lambda: NewRows(run.results, tables, *conventions))
    except HinormerError as error:
        text.notice(import_form.message(error), error=True)
        return
    for line in scored.notices:
        text.notice(line)
    table = once(store, "table", key, scored.predictions)
    st.download_button(
        f"All {len(table):,} predictions", lambda: csv_bytes(table), f"{run.id}-new-rows.csv",
        icon=":material/download:", on_click="ignore",
    )  # fmt: skip
    left, right = st.columns(2, gap="large")
    with left:
        cut = f" These are the first {_ROWS_SHOWN:,}; the download has all." * (len(table) > _ROWS_SHOWN)
        st.caption(f"Tick a row to see why.{cut}")
        event = st.dataframe(
            table.iloc[:_ROWS_SHOWN][["id", "name", *(name for name in run.task.columns if name != "label")]],
            hide_index=True,
            on_select="rerun",
            selection_mode="single-row",
            column_config={"confidence": percent()},
        )
    with right:
        explanation = Explanation(scored.results, int(scored.nodes[(event.selection.rows or [0])[0]]))
        verdict, *reasons = explanation.sentences()
        text.paragraphs(verdict, " ".join(reasons), style="lead")
        opened = plots.reason_groups(explanation).get(0)
        chart("new-row-reasons", plots.waterfall(explanation, opened, most=6), explanation.reasons)
