"""The parts of the Compare page."""

from collections.abc import Sequence

import streamlit as st

from app import navigation, state
from app.components import experiment_panels, text
from app.components.charts import chart, percent, score_frame
from app.views import run_panels
from hinormer import api, plots
from hinormer.errors import RunError
from hinormer.experiments import Comparison, Run, scores_note
from hinormer.explain import csv_bytes
from hinormer.plots import CURVES
from hinormer.tasks import question
from hinormer.workspace import ExperimentFolder

_DISAGREEMENTS_SHOWN = 1000


def choose(runs: Sequence[Run]) -> list[Run]:
    """The URL lists runs or experiments. With none, the two latest settings on the latest data are compared."""
    by_id, ids = {run.id: run for run in runs}, [run.id for run in runs]
    wanted = state.recall("runs")
    if wanted is None:
        alike = [r for r in runs if question(r.spec) == question(runs[0].spec)]
        latest = {run.spec.design: run.id for run in reversed(alike)}
        wanted = ",".join([name for name in ids if name in latest.values()][:2])
    chosen: list[str] = []
    linked = ExperimentFolder.exists(wanted)
    for name in filter(None, wanted.split(",")):
        if ExperimentFolder.exists(name):
            chosen += [run.id for run in api.open_experiment(name).runs()]
        elif name in by_id:
            chosen.append(name)
        elif name != "-":
            text.notice(f"There is no finished run '{name}' in this workspace.", error=True)
    state.remember("runs", wanted)
    chosen = [name for name in chosen if name in by_id]

    # A list or a link that changes gets a table of its own, with a new selection.
    origin = st.session_state.get("compare origin", {})
    key = origin.get((wanted, hash(tuple(ids))), f"compare {wanted} {hash(tuple(ids))}")

    def ticked() -> None:
        listed = ",".join(ids[row] for row in st.session_state[key].selection.rows) or "-"
        st.session_state["compare origin"] = {(listed, hash(tuple(ids))): key}
        state.remember("runs", listed)

    with st.expander("Choose runs", icon=":material/checklist:", expanded=not linked):
        run_panels.listing(
            runs,
            key=key,
            on_select=ticked,
            selection_mode="multi-row",
            selection_default={"selection": {"rows": sorted({ids.index(name) for name in chosen})}},
        )
        every_seed = st.toggle("Add the other seeds of the same settings", value=True)
    designs = {by_id[name].spec.design for name in chosen}
    more = [run for run in runs if every_seed and run.spec.design in designs and run.id not in chosen]
    taken = {by_id[name].spec.key for name in chosen}
    return [*(by_id[name] for name in chosen), *{r.spec.key: r for r in more if r.spec.key not in taken}.values()]


@st.cache_resource(max_entries=4, show_spinner=False)
def comparison_of(run_ids: tuple[str, ...]) -> Comparison:
    return api.compare(run_ids)


def scores(comparison: Comparison) -> None:
    for note in comparison.notes():
        text.notice(note)
    report = comparison.report()
    st.dataframe(report, hide_index=True)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(scores_note(comparison.spec))
        if len(settings := comparison.settings()):
            with st.popover("Settings that differ"):
                st.dataframe(settings, hide_index=True, width=520)
        experiment_panels.table_downloads(
            "comparison", report, comparison.table(), [scores_note(comparison.spec), *comparison.notes()]
        )


def pair(comparison: Comparison) -> None:
    names = list(comparison.groups)
    if len(names) < 2:
        st.caption("Tick a run with other settings to test whether the two really differ.")
        return
    st.subheader("Is the difference real?", anchor=False)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        first = st.selectbox("This group", names, 1, format_func=comparison.labels.__getitem__)
        others = [name for name in names if name != first]
        second = st.selectbox("Less this one", others, format_func=comparison.labels.__getitem__)
        metric = experiment_panels.choose_metric(comparison.task.scores, "Test score")
    try:
        difference = comparison.test(first, second, metric)
    except RunError as error:
        text.notice(str(error))
        return
    how = "A paired test, which allows for the luck of both the seeds and the choice of test nodes."
    text.paragraphs(str(difference), how, style="lead")
    if comparison.task.level != "node":
        return

    runs, table = comparison.paired_runs(first, second), comparison.disagreements(first, second)
    right = table["right"].value_counts()
    with st.expander(
        f"{runs[0].id} and {runs[1].id} disagree on {len(table):,} of {difference.nodes:,} test nodes: "
        f"{first} is {comparison.task.wins} on {right.get(first, 0):,}, and {second} on {right.get(second, 0):,}"
    ):
        event = st.dataframe(
            table.head(_DISAGREEMENTS_SHOWN),
            hide_index=True,
            height=260,
            on_select="rerun",
            selection_mode="single-row",
            column_config={"confidence": percent("lower confidence")},
        )
        with st.container(horizontal=True, vertical_alignment="center"):
            for row in (event.selection.rows or [0])[: len(table)]:
                for name, run in zip((first, second), runs, strict=True):
                    navigation.link(
                        "attention", f"The ticked node under {name}", run=run.id, node=table["id"].iloc[row]
                    )
            st.download_button("All of them", lambda: csv_bytes(table), "disagreements.csv", on_click="ignore")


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
    column = st.segmented_control(
        "Curve", [key for key in CURVES if key in comparison.task.history_columns()],
        default="validation_loss", format_func=CURVES.__getitem__, required=True,
        label_visibility="collapsed",
    )  # fmt: skip
    chart("curves", plots.overlaid_curves(comparison, column), comparison.curves)
