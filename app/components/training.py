"""Starting a run, and watching it learn."""

import statistics
from functools import partial

import streamlit as st

from app import listing, navigation
from app.components import controls, jobs, text
from app.components.charts import chart
from app.components.datasets import Choice
from app.server import visitors, workers
from app.workers import queue
from hinormer import plots
from hinormer.data import link_choices
from hinormer.errors import RunError
from hinormer.experiments import Run, duration
from hinormer.training import check_device, describe_run
from hinormer.workspace import RunFolder, Spec, Status

_SECONDS_BETWEEN_LOOKS = visitors.seconds_between_looks(0.4)


def submit(spec: Spec, owner: str | None = None) -> str:
    """Queue a run, by default as this visitor's, and return its id. A second click gives the run of the first."""
    check_device(spec)
    owner = owner or visitors.current()
    workers.ensure("training")
    for run in listing.runs().values():
        if run.status.active and (run.owner, run.spec.key, run.spec.device) == (owner, spec.key, spec.device):
            return run.id
    return queue.submit(spec, owner).id


def _resume(run: Run) -> None:
    visitors.check(run.folder.owner)
    run.check_same_code()
    queue.resubmit(run.folder, visitors.current())
    workers.ensure("training")


def _stop(run: Run) -> None:
    if not visitors.may_change(run.folder.owner):
        return
    try:
        run.cancel()
    except RunError:
        st.toast("It had already ended.")


def panel(run: Run, with_buttons: bool = False) -> None:
    """The run's state and curves: live while it trains, and then with its scores and the next steps."""
    found = run.folder.state()
    with st.container(horizontal=True, vertical_alignment="center"):
        jobs.heading(run, _PHRASES[found.status])
        mine = visitors.may_change(run.folder.owner)
        if found.status.active:
            why = "It keeps its best weights, and can be resumed." if mine else visitors.NOT_YOURS
            controls.action("Stop", run.id, partial(_stop, run), icon=":material/stop:", disabled=not mine, help=why)
        elif found.status is not Status.FINISHED and mine:
            controls.action("Resume", run.id, partial(_resume, run), icon=":material/play_arrow:", type="primary")
        if with_buttons:
            jobs.buttons(run)
    if found.status.active:
        _live(run, found.status)
        return
    metrics = run.folder.metrics()
    if found.status is Status.FAILED:
        text.notice(found.message, error=True)
    if metrics:
        with st.container(horizontal=True):
            for each in run.task.highlights(metrics):
                # In grey: nothing has tested whether a lead is luck.
                st.metric(each.name, each.value, each.beside, "off", help=each.help, delta_arrow="off")
            st.metric(
                "Epoch kept",
                f"{metrics['best_epoch']} of {metrics['epochs']}",
                help="The one with the lowest validation loss.",
            )
            st.metric("Training time", duration(metrics["training_seconds"]), help=text.plain(metrics["device"]))
        if verdict := run.task.verdict(metrics):
            text.paragraphs(verdict)
        for line in run.spec.notes:
            text.notice(line)
        with st.container(horizontal=True, vertical_alignment="center"):
            page, label = next_step(run)
            if st.button(label, f"next step {run.id}", icon=":material/visibility:", type="primary"):
                navigation.go(page, run=run.id)
            if run.reads_contexts:
                navigation.link("relations", "Relation bias", run=run.id)
            if page != "embeddings":
                navigation.link("embeddings", "Embeddings", run=run.id)
    _curves(run)


def scores_new_rows(run: Run) -> bool:
    """Whether it was trained on imported tables, by a model that can read nodes that it has not seen."""
    return "plain_model" in run.metrics and run.reads_contexts and run.spec.settings["structure_encoder"] == "paths"


def next_step(run: Run) -> tuple[str, str]:
    """The page that says most about a run, and a label for it."""
    if run.is_forecast:
        return "forecast", "See its list and its reasons"
    if run.task.level == "edge":
        return "links", "See its recommendations"
    probed = not run.metrics.keys().isdisjoint(("linear_probe", "clustering"))
    return ("embeddings", "See its embeddings") if probed else ("attention", "See its attention")


_PHRASES = {
    Status.QUEUED: "is queued",
    Status.RUNNING: "is training",
    Status.FINISHED: "has finished",
    Status.CANCELLED: "was stopped",
    Status.INTERRUPTED: "was interrupted",
    Status.FAILED: "has failed",
}


@st.fragment(run_every=_SECONDS_BETWEEN_LOOKS)
def _live(run: Run, status: Status) -> None:
    """It holds no widget but the charts' downloads, so that its redrawing can lose no click."""
    found, history, epochs = run.folder.state(), run.folder.history(), run.spec.settings["epochs"]
    if found.status is not status:
        controls.redraw()
        return
    if run.folder.cancel_file.exists():
        st.progress(len(history) / epochs, "Stopping after this epoch…")
    elif not history or found.message != "Training":
        ahead = [*(job.id for job in queue.waiting(RunFolder)), run.id].index(run.id)
        waiting = f"Waiting, behind {ahead}" if ahead else "Waiting for the worker"
        st.progress(len(history) / epochs, f"{found.message or waiting}…")
    else:
        pace, best = (
            statistics.median(epoch.seconds for epoch in history),
            min(history, key=lambda epoch: epoch.validation_loss),
        )
        most = epochs - len(history)
        least = min(most, best.epoch + run.spec.settings["patience"] - len(history))
        left = (
            f"about {duration(most * pace)}"
            if least == most
            else f"{duration(least * pace)} to {duration(most * pace)}"
        )
        score = run.task.headline({run.task.score().key: history[-1].main_score})
        st.progress(
            len(history) / epochs,
            f"Epoch {len(history)} of at most {epochs} · validation {score} · {left} left",
        )
    _curves(run)


def _curves(run: Run) -> None:
    history = run.history()
    if len(history):
        left, right = st.columns(2)
        with left:
            chart("loss", plots.loss_curves(history), history)
        with right:
            chart("f1", plots.f1_curves(history), history)


def demo_button(links: bool = False) -> None:
    label = "Train the demo to recommend links" if links else "Train the demo and see its attention"
    if st.button(label, icon=":material/play_arrow:", type="primary"):
        graph = Choice("demo", False).load()
        task = {"links": next(iter(link_choices(graph)))} if links else {}
        spec = describe_run(graph, "demo", "hinormer", "default", task, 0, "auto")
        navigation.go("links" if links else "attention", run=submit(spec))


def nothing_yet(purpose: str, links: bool = False) -> None:
    with st.container(border=True):
        st.subheader("No runs yet", anchor=False)
        st.write(f"{purpose} The demo trains in a few seconds.")
        with st.container(horizontal=True, vertical_alignment="center"):
            demo_button(links)
            navigation.link("train", "Or choose a data set")
