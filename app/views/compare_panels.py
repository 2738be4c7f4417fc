"""The parts of the Compare page."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from app import navigation, url
from app.components import controls, experiment_panels, jobs, text
from app.components.charts import chart, percent, score_frame
from app.listing import Entry
from app.views import run_table
from hinormer import api, plots
from hinormer.errors import RunError
from hinormer.experiments import Comparison, scores_note
from hinormer.explain import csv_bytes
from hinormer.plots import CURVES
from hinormer.tasks import question
from hinormer.workspace import ExperimentFolder, RunFolder


def choose(runs: Sequence[Entry]) -> list[Entry]:
    """The URL lists runs or experiments. With none, the two latest settings on the latest data are compared."""
    by_id = {run.id: run for run in runs}
    wanted = url.get("runs")
    if wanted is None:
        alike = [r for r in runs if question(r.spec) == question(runs[0].spec)]
        latest = {run.design: run.id for run in reversed(alike)}
        wanted = ",".join(sorted(latest.values(), key=lambda name: by_id[name].spec.created, reverse=True)[:2])
    chosen: list[str] = []
    linked = ExperimentFolder.exists(wanted)
    for name in filter(None, wanted.split(",")):
        if ExperimentFolder.exists(name):
            chosen += [run.id for run in api.open_experiment(name).runs()]
        elif name in by_id:
            chosen.append(name)
        elif name != "-":
            jobs.gone(ExperimentFolder if ExperimentFolder.in_trash(name) else RunFolder, name, "finished run")
    url.fill(runs=wanted)
    chosen = [name for name in chosen if name in by_id]

    with st.expander("Choose runs", icon=":material/checklist:", expanded=not linked):
        listed = run_table.matching(runs, run_table.filter_box(), chosen)
        run_table.table("runs", listed, chosen, many=lambda names: ",".join(names) or "-")
        every_seed = controls.toggle("all_seeds", "Add the other seeds of the same settings", True)
    designs = {by_id[name].design for name in chosen}
    more = [run for run in runs if every_seed and run.design in designs and run.id not in chosen]
    taken = {by_id[name].spec.key for name in chosen}
    return [*(by_id[name] for name in chosen), *{r.spec.key: r for r in more if r.spec.key not in taken}.values()]


@st.cache_resource(max_entries=4, show_spinner=False)
def comparison_of(run_ids: tuple[str, ...]) -> Comparison:
    return api.compare(run_ids)


def scores(comparison: Comparison) -> Any:
    """Returns the place for its downloads, which hold the test that is chosen further down."""
    url.mention("dataset", comparison.spec.dataset)
    for note in comparison.notes():
        text.notice(note)
    st.dataframe(comparison.report(), hide_index=True)
    with (row := st.container(horizontal=True, vertical_alignment="center")):
        st.caption(scores_note(comparison.spec))
        if len(settings := comparison.settings()):
            with st.popover("Settings that differ"):
                st.dataframe(settings, hide_index=True, width=520)
    return row


def downloads(comparison: Comparison, tested: list[tuple[str, str, str]]) -> None:
    experiment_panels.table_downloads(url.file_name("comparison"), *comparison.saved(*tested))


def pair(comparison: Comparison) -> list[tuple[str, str, str]]:
    """Returns the groups and the score that were tested, if any were."""
    names = list(comparison.groups)
    if len(names) < 2:
        st.caption("Tick a run with other settings to test whether the two really differ.")
        return []
    st.subheader("Is the difference real?", anchor=False)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        first = controls.select("this", "This group", names, names[1], comparison.labels.__getitem__)
        others = [name for name in names if name != first]
        second = controls.select("other", "Less this one", others, others[0], comparison.labels.__getitem__)
        metric = experiment_panels.choose_metric(comparison.task.scores, "Test score")
    try:
        difference = comparison.test(first, second, metric)
    except RunError as error:
        text.notice(str(error))
        return []
    how = "A paired test, which allows for the luck of both the seeds and the choice of test nodes."
    text.paragraphs(str(difference), how, style="lead")
    if comparison.task.level == "node":
        _disagreements(comparison, first, second, difference.nodes)
    return [(first, second, metric)]


def _disagreements(comparison: Comparison, first: str, second: str, nodes: int) -> None:
    runs, table = comparison.paired_runs(first, second), comparison.disagreements(first, second)
    right = table["right"].value_counts()
    with st.expander(
        f"{runs[0].id} and {runs[1].id} disagree on {len(table):,} of {nodes:,} test nodes: "
        f"{first} is {comparison.task.wins} on {right.get(first, 0):,}, and {second} on {right.get(second, 0):,}"
    ):
        ids = list(table["id"])
        ticked = (controls.chosen("node", ids) or ids)[:1]
        controls.rows("node", table, ids, ticked, height=260, column_config={"confidence": percent("lower confidence")})
        with st.container(horizontal=True, vertical_alignment="center"):
            for node in ticked:
                for name, run in zip((first, second), runs, strict=True):
                    navigation.link("attention", f"The ticked node under {name}", run=run.id, node=node)
            st.download_button(
                "All of them",
                lambda: csv_bytes(table),
                f"{runs[0].id}_{runs[1].id}_disagreements.csv",
                on_click="ignore",
            )


def figures(comparison: Comparison) -> None:
    left, right = st.columns(2, gap="large")
    with left:
        st.subheader("Accuracy against time", anchor=False)
        chart("accuracy-against-time", plots.accuracy_against_time(comparison), comparison.table)
    with right:
        if parts := comparison.task.breakdown:
            st.subheader(f"By {parts.by}", anchor=False)
            chart("per-class", plots.per_class(comparison), comparison.per_class)
        else:
            st.subheader(comparison.task.floor[1], anchor=False)
            score_frame(comparison.task.score_table(comparison.group("A").runs[0].metrics).tail(1))
    st.subheader("Learning curves", anchor=False)
    offered = [key for key in CURVES if key in comparison.task.history_columns()]
    column = controls.segments(
        "curve", "Curve", offered, "validation_loss", CURVES.__getitem__, label_visibility="collapsed"
    )
    chart("curves", plots.overlaid_curves(comparison, column), comparison.curves)
