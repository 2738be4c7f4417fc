"""What the pages of sweeps, searches and reproductions share: starting one, choosing one, and watching it."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import pandas as pd
import streamlit as st

from app import url
from app.components import controls, jobs, text
from app.components.basics import Basics
from app.server import visitors, workers
from app.workers import queue
from hinormer.errors import HinormerError
from hinormer.experiments import Experiment, experiment_in, grids
from hinormer.experiments.estimate import estimate
from hinormer.explain import table_bytes
from hinormer.tasks import Score
from hinormer.workspace import ExperimentFolder, Plan, Status

_SECONDS_BETWEEN_LOOKS = visitors.seconds_between_looks(0.6)
_FAILURES_SHOWN = 3
_ENDINGS = {Status.CANCELLED: "Stopped", Status.INTERRUPTED: "Interrupted", Status.FAILED: "Failed"}


def other_settings(basics: Basics, varied: Collection[str]) -> dict[str, Any]:
    with st.popover("Other settings", icon=":material/tune:", width="stretch"), st.container(width=620):
        fixed = basics.form(varied)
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
            url.update(**{key: experiment.id})
    except HinormerError as error:
        text.notice(str(error), error=True)


def choose(key: str, kinds: Collection[str]) -> Any:
    """The experiment that the URL names or, where it names none, the newest. None if there is no such thing."""
    listed = {folder.id: experiment_in(folder) for folder in ExperimentFolder.listed() if folder.kind in kinds}
    wanted = url.get(key) or next(iter(listed), "")
    if wanted in listed:
        url.pin(key, wanted)
    if listed:
        labels = {name: " · ".join(filter(None, [each.name, each.note[:40], name])) for name, each in listed.items()}
        controls.thing(key, key.capitalize(), labels, label_visibility="collapsed", placeholder=f"Choose a {key}")
    if wanted not in listed:
        if wanted:
            jobs.gone(ExperimentFolder, wanted, key)
        return None
    with st.container(horizontal=True, vertical_alignment="center"):
        jobs.heading(listed[wanted])
        jobs.buttons(listed[wanted], "Its runs stay on the Runs page.")
    return listed[wanted]


def may_change(experiment: Experiment) -> bool:
    return visitors.may_change(experiment.folder.owner)


def submit(experiment: Experiment) -> None:
    queue.submit_experiment(experiment, visitors.current())
    workers.ensure("experiments")


def owners_only(experiment: Experiment, act: Callable[[], object]) -> Callable[[], None]:
    def checked() -> None:
        visitors.check(experiment.folder.owner)
        act()

    return checked


def action(label: str, experiment: Experiment, act: Callable[[], object], **more: Any) -> None:
    controls.action(label, experiment.id, owners_only(experiment, act), disabled=not may_change(experiment), **more)


def watch(experiment: Experiment, draw: Callable[[Any], None]) -> bool:
    """Its state, and what `draw` shows of it: live while it trains. Returns whether it is at rest."""
    found, (done, total) = experiment.folder.state(), experiment.counts()
    if found.status.active:
        action("Stop", experiment, experiment.cancel, icon=":material/stop:")
        _live(experiment, draw)
        return False
    if found.status is not Status.FINISHED or done < total or experiment.failures():
        with st.container(horizontal=True, vertical_alignment="center"):
            label = "Resume" if done < total else "Try the failed runs again"
            action(label, experiment, lambda: submit(experiment), icon=":material/play_arrow:", type="primary")
            text.paragraphs(f"{_ENDINGS.get(found.status, 'Ended')} with {_counted(experiment)}. {found.message}")
    _draw(experiment, draw)
    return True


def _counted(experiment: Experiment) -> str:
    (ended, total), failed = experiment.counts(), experiment.failed()
    return f"{ended - failed} of {total} runs done" + f" and {failed} failed" * bool(failed)


def _draw(experiment: Experiment, draw: Callable[[Any], None]) -> None:
    failures = experiment.failures()
    for line in failures[:_FAILURES_SHOWN]:
        text.notice(line, error=True)
    if len(failures) > _FAILURES_SHOWN:
        with st.expander(f"{len(failures) - _FAILURES_SHOWN} more failures"):
            text.paragraphs(*failures[_FAILURES_SHOWN:])
    draw(experiment)


@st.fragment(run_every=_SECONDS_BETWEEN_LOOKS)
def _live(experiment: Experiment, draw: Callable[[Any], None]) -> None:
    if not experiment.status.active:
        controls.redraw()
        return
    (done, total), stopping = experiment.counts(), experiment.folder.cancel_file.exists()
    st.progress(min(1, done / total), f"{'Stopping' if stopping else 'Training'}: {_counted(experiment)}")
    _draw(experiment, draw)


def none_yet(key: str, title: str, how: str) -> None:
    """Unless the URL names one, of which the page has said that it is gone."""
    if not url.get(key):
        with st.container(border=True):
            st.subheader(title, anchor=False)
            st.write(how)


def choose_metric(offered: Sequence[Score], label: str = "Score", key: str = "score", usual: str | None = None) -> str:
    scores = {score.key: score.name[0].upper() + score.name[1:] for score in offered}
    return controls.segments(key, label, scores, usual or offered[0].key, scores.__getitem__)


def table_downloads(name: str, words: pd.DataFrame, numbers: pd.DataFrame, notes: Sequence[str]) -> None:
    for label, suffix in (("CSV", ".csv"), ("Markdown", ".md"), ("LaTeX", ".tex")):
        content = table_bytes(suffix, words, numbers, notes)
        st.download_button(label, content, name + suffix, icon=":material/download:", on_click="ignore")
