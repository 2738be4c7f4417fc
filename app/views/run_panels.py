"""The parts of the Runs page."""

import io
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any

import pandas as pd
import streamlit as st

from app import state
from app.components import text
from app.components.charts import score_column, score_frame, view
from app.server import visitors
from app.views import new_rows_panel
from hinormer.datasets import submission_file
from hinormer.errors import HinormerError, RunError
from hinormer.experiments import Run, describe, read_archive, recipe, write_archive
from hinormer.explain import csv_bytes, submission_bytes
from hinormer.plots.report import report
from hinormer.tasks import SCORES


def table(runs: Sequence[Run]) -> str:
    """All runs. Returns the id of the chosen one."""
    ids, wanted = [run.id for run in runs], state.recall("run")
    current = wanted if wanted is not None and wanted in ids else ids[0]
    # Row numbers mean other runs once the list changes, so it then gets a new selection.
    key = f"runs {hash(tuple(ids))}"

    def chosen() -> None:
        state.remember("run", ids[st.session_state[key].selection.rows[0]])

    selection = {"selection": {"rows": [ids.index(current)]}}
    listing(runs, key=key, on_select=chosen, selection_mode="single-row-required", selection_default=selection)
    state.remember("run", current)
    return current


def listing(runs: Sequence[Run], **selecting: Any) -> None:
    summaries = [run.summary() for run in runs]
    shown = {score.key: score for run in runs for score in run.task.scores}
    if any("auroc" in (row["test"] or {}) for row in summaries):
        shown["auroc"] = SCORES["auroc"]
    mains = [*dict.fromkeys(run.task.score() for run in runs)]
    # A column has one format, so scores that are no percentages have a column of their own.
    validation = {score: "validation" if score.percent else f"validation {score.name}" for score in mains}
    rows = pd.DataFrame(
        {
            "run": row["id"],
            **{key: str(row[key]) for key in ("status", "dataset", "model", "preset")},
            "changes": describe(row["overrides"]),
            "seed": row["seed"],
            **dict.fromkeys(validation.values()),
            validation[run.task.score()]: next(iter((row["validation"] or {}).values()), None),
            **{key: (row["test"] or {}).get(key) for key in shown},
            "seconds": row["training_seconds"],
            "started": row["created"],
        }
        for run, row in zip(runs, summaries, strict=True)
    ).astype({"started": "datetime64[us, UTC]"})
    st.dataframe(
        rows,
        hide_index=True,
        height=min(300, 38 + 35 * len(rows)),
        placeholder="",
        column_config={
            **{name: score_column(replace(score, help="The run's main score.")) for score, name in validation.items()},
            **{key: score_column(score, f"test {score.name}") for key, score in shown.items()},
            "seconds": st.column_config.NumberColumn(format="%.1f"),
            "started": st.column_config.DatetimeColumn(format="distance"),
        },
        **selecting,
    )


def details(run: Run) -> None:
    spec, metrics = run.spec, run.folder.metrics()
    with st.container(horizontal=True):
        for label, (suffix, content) in _downloads(run).items() if metrics else ():
            name = submission_file(spec.dataset, spec.seed) if suffix == ".txt" else f"{run.id}{suffix}"
            st.download_button(label, content, name, icon=":material/download:", on_click="ignore")
        delete_button(run)
    if metrics:
        if "plain_model" in metrics:
            new_rows_panel.panel(run)
        views = run.stored.views()
        left, right = st.columns(2, gap="large") if views else (st.container(),) * 2
        with left:
            st.subheader("Scores", anchor=False)
            score_frame(run.task.score_table(metrics))
        for shown in views:
            with right if shown.figure else left:
                view(shown)
    with st.expander("Settings, and how to repeat it"):
        st.code(recipe.repeating(spec), "bash", wrap_lines=True)
        st.code(json.dumps(asdict(spec), indent=2), "json")


def delete_button(run: Run) -> None:
    mine = visitors.may_change(run.folder.owner)
    unusable, why = run.status == "running" or not mine, None if mine else visitors.NOT_YOURS
    if st.button("Delete", icon=":material/delete:", disabled=unusable, help=why):
        _confirm_delete(run)


def importer() -> None:
    with st.popover("Import a run", icon=":material/upload:"):
        key = f"run to import {st.session_state.get('imported runs', 0)}"
        if file := st.file_uploader("A zip from Export, or from `hinormer export`", "zip", key=key):
            try:
                run_id, restored = read_archive(file, file.name, visitors.current())
            except HinormerError as error:
                text.notice(str(error), error=True)
                return
            state.remember("run", run_id)
            if restored:
                state.reopen_runs()
            st.session_state["imported runs"] = st.session_state.get("imported runs", 0) + 1
            st.rerun()


def _exported(run: Run) -> bytes:
    write_archive(run.folder, content := io.BytesIO())
    return content.getvalue()


def _downloads(run: Run) -> dict[str, tuple[str, Callable[[], bytes | str]]]:
    """Each is made only when it is clicked."""
    return {
        "Report": (".html", lambda: report(run.stored)),
        "Notebook": (".ipynb", run.notebook),
        "Predictions": ("-predictions.csv", lambda: csv_bytes(run.predictions())),
        "Embeddings": ("-embeddings.csv", lambda: csv_bytes(run.embeddings().reset_index())),
        **({"HGB submission": (".txt", lambda: submission_bytes(run.results))} if run.task.has_submission else {}),
        "Export": (".zip", lambda: _exported(run)),
        "Weights": (".safetensors", run.folder.weights_file.read_bytes),
    }


@st.dialog("Delete this run?")
def _confirm_delete(run: Run) -> None:
    text.paragraphs(f"{run.id}, with its weights and predictions, will be gone for good.")
    with st.container(horizontal=True):
        if st.button("Keep it"):
            st.rerun()
        if st.button("Delete it", type="primary"):
            try:
                visitors.check(run.folder.owner)
                run.delete()
            except RunError as error:
                text.notice(str(error), error=True)
                return
            state.forget("run")
            st.rerun()
