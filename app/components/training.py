"""Starting a run, and watching it learn."""

import statistics
from typing import Any

import streamlit as st

from app import navigation
from app.components import text
from app.components.charts import chart
from app.components.datasets import Choice
from app.server import visitors, workers
from app.workers import queue
from hinormer import plots
from hinormer.data import link_choices
from hinormer.errors import RunError
from hinormer.experiments import Run, duration
from hinormer.tasks import against_plain_model
from hinormer.training import check_device, describe_run
from hinormer.workspace import SCORE_NAMES, RunFolder, Spec, Status

_SECONDS_BETWEEN_LOOKS = visitors.seconds_between_looks(0.4)


def submit(spec: Spec, owner: str | None = None) -> str:
    """Queue a run, by default as this visitor's, and return its id."""
    check_device(spec)
    folder = queue.submit(spec, owner or visitors.current())
    workers.ensure("training")
    return folder.id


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


def panel(run: Run) -> None:
    """The run's state and curves: live while it trains, and then with its scores and the next steps."""
    if run.status.active:
        _live(run)
        return
    found, metrics = run.folder.state(), run.folder.metrics()
    with st.container(horizontal=True, vertical_alignment="center"):
        text.heading(f"{run.id} {_ENDINGS.get(found.status, '')}")
        resumable = found.status is not Status.FINISHED and visitors.may_change(run.folder.owner)
        if resumable and st.button("Resume", icon=":material/play_arrow:", type="primary"):
            _resume(run)
            st.rerun()
    if found.status is Status.FAILED:
        text.notice(found.message, error=True)
    if metrics:
        with st.container(horizontal=True):
            (_link_scores if run.spec.links else _class_scores)(metrics)
            st.metric(
                "Epoch kept",
                f"{metrics['best_epoch']} of {metrics['epochs']}",
                help="The one with the lowest validation loss.",
            )
            st.metric("Training time", duration(metrics["training_seconds"]), help=text.plain(metrics["device"]))
        if verdict := against_plain_model(metrics):
            text.paragraphs(verdict)
        for line in run.spec.notes:
            text.notice(line)
        with st.container(horizontal=True, vertical_alignment="center"):
            page, label = next_step(run)
            if st.button(label, icon=":material/visibility:", type="primary"):
                navigation.go(page, run=run.id)
            if run.reads_contexts:
                navigation.link("relations", "Relation bias", run=run.id)
            if page != "embeddings":
                navigation.link("embeddings", "Embeddings", run=run.id)
    _curves(run)


def next_step(run: Run) -> tuple[str, str]:
    """The page that says most about a run, and a label for it."""
    if run.spec.links:
        return "links", "See its recommendations"
    return ("embeddings", "See its embeddings") if "clustering" in run.metrics else ("attention", "See its attention")


def _class_scores(metrics: dict[str, Any]) -> None:
    st.metric("Test Micro-F1", f"{metrics['test']['micro_f1']:.1%}")
    st.metric("Test Macro-F1", f"{metrics['test']['macro_f1']:.1%}")
    if "auroc" in metrics["test"]:
        how = "How often a row of one class is ranked above a row of the other. Guessing gets 50%."
        st.metric("Test AUROC", f"{metrics['test']['auroc']:.1%}", help=how)
    if metrics.get("has_rare_class") and metrics["pr_auc"] is not None:
        st.metric("Test PR-AUC", f"{metrics['pr_auc']:.1%}", help="The fairest score where classes are rare.")
    st.metric(
        "Majority floor",
        f"{metrics['majority_floor']['micro_f1']:.1%}",
        help="The Micro-F1 of always answering the commonest class.",
    )
    if found := metrics.get("clustering"):
        how = "K-means of the test nodes' embeddings, against their labels. The F1 scores are a linear probe's."
        st.metric("NMI / ARI", f"{found['nmi']:.2f} / {found['ari']:.2f}", help=how)


def _link_scores(metrics: dict[str, Any]) -> None:
    for key, value in metrics["test"].items():
        lead = f"{100 * (value - metrics['popularity'][key]):+.1f} on popularity"
        # In grey: nothing has tested whether the lead is luck.
        st.metric(f"Test {SCORE_NAMES[key]}", f"{value:.1%}", lead, "off", delta_arrow="off")


_ENDINGS = {
    Status.FINISHED: "has finished",
    Status.CANCELLED: "was stopped",
    Status.INTERRUPTED: "was interrupted",
    Status.FAILED: "has failed",
}


@st.fragment(run_every=_SECONDS_BETWEEN_LOOKS)
def _live(run: Run) -> None:
    found, history, epochs = run.folder.state(), run.folder.history(), run.spec.settings["epochs"]
    if not found.status.active:
        st.rerun()
    if found.status is Status.QUEUED:
        workers.ensure("training")
    stopping, mine = run.folder.cancel_file.exists(), visitors.may_change(run.folder.owner)
    with st.container(horizontal=True, vertical_alignment="center"):
        text.heading(
            f"{run.id} is {'stopping' if stopping else 'queued' if found.status is Status.QUEUED else 'training'}"
        )
        st.button(
            "Stop",
            icon=":material/stop:",
            on_click=_stop,
            args=(run,),
            disabled=stopping or not mine,
            help="It keeps its best weights, and can be resumed." if mine else visitors.NOT_YOURS,
        )
    if not history or found.message != "Training":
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
        score = run.spec.headline({run.spec.score_key(): history[-1].main_score})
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
