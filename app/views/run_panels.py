"""The parts of the Runs page."""

import io
import json
from collections.abc import Callable
from dataclasses import asdict

import streamlit as st

from app import state, url
from app.components import text, training
from app.components.charts import score_frame, view
from app.server import visitors
from app.views import new_rows_panel
from hinormer.datasets import submission_file
from hinormer.errors import HinormerError
from hinormer.experiments import Run, read_archive, recipe, write_archive
from hinormer.explain import csv_bytes, submission_bytes
from hinormer.plots.report import report


def details(run: Run) -> None:
    # A resumed run still has the results that it was stopped with, until it ends again.
    spec, metrics = run.spec, None if run.status.active else run.folder.metrics()
    with st.container(horizontal=True):
        for label, (suffix, content) in _downloads(run).items() if metrics else ():
            name = submission_file(spec.dataset, spec.seed) if suffix == ".txt" else f"{run.id}{suffix}"
            st.download_button(
                label, content, name, key=f"{label} {run.id}", icon=":material/download:", on_click="ignore"
            )
    if metrics:
        if training.scores_new_rows(run):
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


def visitor_name() -> None:
    """On a shared server, what the others see beside this visitor's runs."""
    if visitors.is_shared() and not visitors.is_host():
        st.text_input(
            "Your name", visitors.given_name(visitors.current()), visitors.MAX_NAME, "own name",
            on_change=lambda: visitors.set_name(st.session_state["own name"]),
            placeholder="Your name, for the class", label_visibility="collapsed", width=220,
        )  # fmt: skip


def importer() -> None:
    with st.popover("Import a run", icon=":material/upload:"):
        key = f"run to import {st.session_state.get('imported runs', 0)}"
        if file := st.file_uploader("A zip from Export, or from `hinormer export`", "zip", key=key):
            try:
                run_id, restored = read_archive(file, file.name, visitors.current())
            except HinormerError as error:
                text.notice(str(error), error=True)
                return
            url.update(run=run_id)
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
