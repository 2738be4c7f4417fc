"""The parts of the Sensitivity page."""

from functools import partial
from typing import Any

import streamlit as st

from app import navigation, state
from app.components import basics, experiment_panels, text, training
from app.components.charts import chart, with_row_names
from app.views.run_summary import RunSummary, summarise, summary_file
from hinormer import plots
from hinormer.config import SettingInfo, as_typed
from hinormer.experiments import SPLITS, Run, Sweep, grids
from hinormer.training import METHODS, find_method, method_of
from hinormer.workspace import Plan, RunFolder

_PREPARED_AHEAD = 30


def form() -> None:
    chosen = basics.choose(describe=False)
    infos = {info.key: info for info in chosen.settings.describe() if info.kind != "text" and len(info.options) > 1}
    start = chosen.settings.resolve(chosen.preset, chosen.dataset, chosen.asked, chosen.task.name).model_dump()
    first = st.selectbox("Setting", list(infos), list(infos).index("beta") if "beta" in infos else 0)
    vary = {first: _values(infos[first], start[first])}
    others = [key for key in infos if key != first]
    if second := st.selectbox("Crossed with", others, index=None, placeholder="Nothing", help="Two give a heatmap."):
        vary[second] = _values(infos[second], start[second])
    repeat = st.slider("Seeds", 1, 10, 3)
    fixed, device = experiment_panels.other_settings(chosen, "sensitivity", vary), basics.choose_device()
    if not chosen.choice:
        return

    def own() -> Plan:
        overrides = fixed | grids.start_of(chosen.settings, chosen.preset, vary, fixed)
        return grids.plan_sweep(chosen.spec(overrides, 0, device), vary, repeat)

    def figure_4() -> Plan:
        base = chosen.spec(fixed, 0, device)
        return grids.plan_sweep(base, grids.figure_4(base), repeat, crossed=False)

    offer = partial(experiment_panels.offer, key="sweep", make=Sweep.of, ready=not chosen.choice.needs_download)
    offer("Start", plan=own)
    if find_method(chosen.model, chosen.task.reads).reads_contexts:
        offer("The paper's Figure 4", plan=figure_4, main=False)


def _values(info: SettingInfo, start: Any) -> list[Any]:
    stops = info.stops(start)
    names = list(map(as_typed, stops))
    shared: dict[str, Any] = {"key": f"range {info.key} {names}", "label_visibility": "collapsed"}
    if info.kind != "number":
        picked = st.pills(info.key, names, selection_mode="multi", default=names, **shared)
    else:
        here = stops.index(start)
        around = names[max(0, here - 4)], names[min(len(names) - 1, here + 1)]
        low, high = st.select_slider(info.key, names, around, **shared)
        picked = names[names.index(low) : names.index(high) + 1]
    st.caption(info.help)
    return [stop for stop, name in zip(stops, names, strict=True) if name in picked]


def curves(metric: str, split: str, sweep: Sweep) -> None:
    chart("sensitivity", plots.sensitivity(sweep, metric, split), sweep.seed_table)
    for line in sweep.notes():
        text.notice(line)
    for line in sweep.failures()[:5]:
        text.notice(line, error=True)


def controls(sweep: Sweep) -> tuple[str, str]:
    """Returns the score and the split to draw."""
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        metric, split = experiment_panels.choose_metric(sweep.task.scores), "validation"
        if sweep.plan.crossed and len(sweep.plan.vary) > 1:
            split = st.segmented_control("On", SPLITS, default=split, required=True, format_func=str.capitalize)
        if not sweep.status.active:
            known = any(entry.name == sweep.plan.base.model for entry in METHODS)  # not so one from a notebook
            if known and experiment_panels.may_change(sweep):
                with st.popover("Widen", icon=":material/open_in_full:"):
                    _widen_form(sweep)
            st.download_button(
                "Notebook", sweep.notebook, f"{sweep.id}.ipynb", icon=":material/download:", on_click="ignore"
            )
            navigation.link("compare", "Compare its points", runs=sweep.id)
    return metric, split


def _widen_form(sweep: Sweep) -> None:
    plan, settings = sweep.plan, method_of(sweep.plan.base).settings
    scope = f"{sweep.id} {len(plan.points)} {len(plan.seeds)}"
    with st.form(f"widen {scope}", border=False):
        for key, values in plan.vary.items():
            unused = [as_typed(stop) for stop in settings.info(key).stops() if stop not in values]
            st.multiselect(f"More values of {key}", unused, accept_new_options=True, key=f"more {key} {scope}")
        st.number_input("Seeds", len(plan.seeds), 100, key=f"seeds {scope}")

        def widen() -> None:
            more = {key: values for key in plan.vary if (values := st.session_state[f"more {key} {scope}"])}
            experiment_panels.attempt(
                sweep, lambda: experiment_panels.submit(sweep.widen(more, st.session_state[f"seeds {scope}"]))
            )

        st.form_submit_button("Train what is new", type="primary", on_click=widen)


def _summary(run: Run) -> RunSummary:
    return state.computed(run, "glance", lambda: summarise(Run(run.folder).stored))


@st.fragment
def scrubber(sweep: Sweep) -> None:
    points = sweep.points()
    shown = {n: Run(RunFolder.named(point["runs"][0])) for n, point in enumerate(points) if point["runs"]}
    if not shown:
        return
    st.subheader("Along the sweep", anchor=False)
    number = _choose_point(sweep)
    if number not in shown:
        st.caption("This point has no finished run.")
        return
    point, run = points[number], shown[number]
    with st.container(horizontal=True, vertical_alignment="center", key="point-scores"):
        for split in SPLITS:
            for score in sweep.task.scores[:2]:
                figures = (point[part][score.key] for part in (split, f"{split}_sd") if point[part])
                st.metric(f"{split.capitalize()} {score.name}", " ± ".join(score.cell(x, places=1) for x in figures))
        navigation.link(*training.next_step(run), run=run.id)
    seen, first = _summary(run), _summary(next(iter(shown.values())))
    history, placed = run.history(), seen.turned_to(first)
    panels = [
        ("point-loss", f"Learning, seed {run.spec.seed}", plots.loss_curves(history), history),
        ("point-embedding", "Embedding, by PCA", plots.embedding(placed), placed),
    ]
    if (bias := seen.bias) is not None:
        panels.insert(1, ("point-bias", "Relation bias", plots.type_pairs(bias), with_row_names(bias, "attending")))
    for column, (name, title, figure, numbers) in zip(st.columns(len(panels)), panels, strict=True):
        with column:
            st.markdown(f"**{title}**")
            chart(name, figure.update_layout(height=340), numbers)
    # The page is drawn by now. Moving the slider ends this at the next element.
    for other in sorted(shown, key=lambda n: abs(n - number))[:_PREPARED_AHEAD]:
        if not summary_file(shown[other].folder).exists():
            st.empty()
            _summary(shown[other])


def _choose_point(sweep: Sweep) -> int:
    plan, best = sweep.plan, sweep.best
    keys = list(plan.vary)
    if not plan.crossed:
        keys = [st.segmented_control("Along", keys, default=next(iter(best)), required=True, key=f"along {sweep.id}")]
    labels = {}
    for column, key in zip(st.columns(max(1, len(keys)), gap="large"), keys, strict=False):
        values = {as_typed(value): value for value in plan.vary[key]}
        name = as_typed(best.get(key, plan.vary[key][0]))
        if len(values) > 1:
            name = column.select_slider(key, list(values), name, key=f"scrub {sweep.id} {key}")
        labels[key] = values[name]
    return [point.labels for point in plan.points].index(labels)
