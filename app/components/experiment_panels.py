"""What the pages of sweeps, searches and reproductions share: starting one, choosing one, and watching it."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import pandas as pd
import streamlit as st

from app import state
from app.components import text
from app.components.basics import Basics
from app.server import visitors, workers
from app.workers import queue
from hinormer import api
from hinormer.errors import HinormerError, RunError
from hinormer.experiments import Experiment, experiment_in, grids
from hinormer.experiments.estimate import estimate
from hinormer.explain import table_bytes
from hinormer.tasks import Score
from hinormer.workspace import ExperimentFolder, Plan, Status

_SECONDS_BETWEEN_LOOKS = visitors.seconds_between_looks(0.6)
_ENDINGS = {Status.CANCELLED: "Stopped", Status.INTERRUPTED: "Interrupted", Status.FAILED: "Failed"}


def other_settings(basics: Basics, page: str, varied: Collection[str]) -> dict[str, Any]:
    with st.popover("Other settings", icon=":material/tune:", width="stretch"), st.container(width=620):
        fixed = {key: value for key, value in basics.form(page).items() if key not in varied}
    if fixed:
        text.paragraphs(f"With {grids.describe(fixed)}.", style="quiet")
    return fixed


def offer(
    label: str, key: str, plan: Callable[[], Plan], make: Callable[[Plan], Experiment], ready: bool, main: bool = True
) -> None:
    """A button that starts the plan, under the time that it will take. `ready` is false before a download."""
    workers.ensure("experiments")  # so that it is warm when the button is pressed
    try:
        words = str(estimate(plan())) if ready else "The data is downloaded first, and the time is known after that."
        pressed = st.button(
            label, icon=":material/play_arrow:", type="primary" if main else "secondary", width="stretch"
        )
        st.caption(words)
        if pressed:
            queue.check_room(ExperimentFolder, visitors.current())
            earlier = {folder.id for folder in ExperimentFolder.listed()}
            if (experiment := make(plan())).id not in earlier:
                experiment.folder.set_owner(visitors.current())
            # Someone else's equal experiment is only shown.
            if not experiment.status.active and visitors.may_change(experiment.folder.owner):
                queue.submit_experiment(experiment, visitors.current())
            state.remember(key, experiment.id)
    except HinormerError as error:
        text.notice(str(error), error=True)


def choose(key: str, kinds: Collection[str]) -> Any:
    """The stored experiment to look at, or None if there is none of these kinds."""
    listed = {folder.id: experiment_in(folder) for folder in ExperimentFolder.listed() if folder.kind in kinds}
    wanted = state.recall(key)
    if wanted not in listed and key in st.query_params:
        text.notice(f"There is no {key} '{wanted}' in this workspace.", error=True)
    if not listed:
        state.forget(key)
        return None
    current = wanted if wanted is not None and wanted in listed else next(iter(listed))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        state.linked_selectbox(
            key, key.capitalize(), list(listed), current, lambda name: f"{listed[name].title} · {name}",
            label_visibility="collapsed",
        )  # fmt: skip
        if not listed[current].status.active and may_change(listed[current]):
            with st.popover("Delete", icon=":material/delete:"):
                st.caption("Its runs stay on the Runs page.")
                st.button("Delete it", type="primary", on_click=_delete, args=(key, listed[current]))
    return listed[current]


def _delete(key: str, experiment: Experiment) -> None:
    attempt(experiment, experiment.delete)
    state.forget(key)


def may_change(experiment: Experiment) -> bool:
    return visitors.may_change(experiment.folder.owner)


def submit(experiment: Experiment) -> None:
    queue.submit_experiment(experiment, visitors.current())


def attempt(experiment: Experiment, action: Callable[[], object]) -> None:
    """For a callback, which runs before the page and has nowhere else to report."""
    try:
        visitors.check(experiment.folder.owner)
        action()
    except HinormerError as error:
        st.session_state["experiment error"] = str(error)


def watch(experiment: Experiment, draw: Callable[[Any], None]) -> bool:
    """Its state, and what `draw` shows of it: live while it trains. Returns whether it is at rest."""
    if message := st.session_state.pop("experiment error", None):
        text.notice(message, error=True)
    if experiment.status.active:
        _live(experiment, draw)
        return False
    found, (done, total) = experiment.folder.state(), experiment.counts()
    if found.status is not Status.FINISHED or done < total or experiment.failures():
        with st.container(horizontal=True, vertical_alignment="center"):
            label = "Resume" if done < total else "Try the failed runs again"
            st.button(
                label,
                icon=":material/play_arrow:",
                type="primary",
                on_click=attempt,
                args=(experiment, lambda: submit(experiment)),
                disabled=not may_change(experiment),
            )
            ending = _ENDINGS.get(found.status, "Ended")
            text.paragraphs(f"{ending} with {done} of {total} runs done. {found.message}")
    draw(experiment)
    return True


@st.fragment(run_every=_SECONDS_BETWEEN_LOOKS)
def _live(experiment: Experiment, draw: Callable[[Any], None]) -> None:
    try:
        status = api.open_experiment(experiment.id).status
    except RunError:
        st.rerun()
    if not status.active:
        st.rerun()
    if status is Status.QUEUED:
        workers.ensure("experiments")
    (done, total), stopping = experiment.counts(), experiment.folder.cancel_file.exists()
    with st.container(horizontal=True, vertical_alignment="center"):
        st.progress(min(1, done / total), f"{'Stopping' if stopping else 'Training'}: {done} of {total} runs done")
        st.button(
            "Stop",
            icon=":material/stop:",
            on_click=attempt,
            args=(experiment, experiment.cancel),
            disabled=stopping or not may_change(experiment),
        )
    draw(experiment)


def choose_metric(offered: Sequence[Score], label: str = "Score") -> str:
    scores = {score.key: score.name for score in offered}
    return st.segmented_control(
        label, list(scores), default=next(iter(scores)), format_func=scores.__getitem__, required=True
    )


def table_downloads(name: str, words: pd.DataFrame, numbers: pd.DataFrame, notes: Sequence[str]) -> None:
    for label, suffix in (("CSV", ".csv"), ("Markdown", ".md"), ("LaTeX", ".tex")):
        content = table_bytes(suffix, words, numbers, notes)
        st.download_button(label, content, name + suffix, icon=":material/download:", on_click="ignore")
