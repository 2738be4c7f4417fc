"""The parts of the Sensitivity page."""

from functools import partial
from typing import Any

import streamlit as st

from app import navigation, state, url
from app.components import basics, controls, experiment_panels, text, training
from app.components.charts import chart, with_row_names
from app.views.run_summary import RunSummary, summarise, summary_file
from hinormer import plots
from hinormer.config import SettingInfo, as_typed
from hinormer.errors import SettingsError
from hinormer.experiments import SPLITS, Run, Sweep, grids
from hinormer.training import METHODS, find_method, method_of
from hinormer.workspace import Plan, RunFolder

_PREPARED_AHEAD = 30


def form() -> None:
    chosen = basics.choose(describe=False)
    infos = {info.key: info for info in chosen.offered if info.kind != "text" and len(info.options) > 1}
    start = chosen.start
    first = controls.select("vary", "Setting", infos, "beta" if "beta" in infos else next(iter(infos)))
    vary = {first: _values(infos[first], start[first])}
    others = [key for key in infos if key != first]
    if second := controls.select(
        "cross", "Crossed with", others, None, placeholder="Nothing", help="Two give a heatmap."
    ):
        vary[second] = _values(infos[second], start[second])
    repeat = controls.slider("seeds", "Seeds", range(1, 11), 3)
    fixed, device = experiment_panels.other_settings(chosen, vary), basics.choose_device()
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
    stops, key = info.stops(start), f"values.{info.key}"
    if info.kind != "number":
        picked = controls.several(key, info.key, stops, stops, pills=True, label_visibility="collapsed")
    else:
        here = stops.index(start)
        around = stops[max(0, here - 4)], stops[min(len(stops) - 1, here + 1)]
        picked = controls.span(key, info.key, stops, around, label_visibility="collapsed")
    st.caption(info.help)
    return picked


def curves(metric: str, split: str, paired: bool, sweep: Sweep) -> None:
    with st.container(key="verdict"):
        if not sweep.status.active:
            text.paragraphs(*sweep.verdicts(metric))
    numbers = partial(sweep.differences, metric, split) if paired else sweep.seed_table
    chart("sensitivity", plots.sensitivity(sweep, metric, split, paired), numbers)
    for line in sweep.notes():
        text.notice(line)


def options(sweep: Sweep) -> tuple[str, str, bool]:
    """Returns the score and the split to draw, and whether as differences."""
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        metric, split = experiment_panels.choose_metric(sweep.scores, usual=sweep.score.key), "validation"
        usual = "difference" if len(sweep.plan.seeds) > 1 and len(sweep.plan.points) > 1 else "score"
        how = "A difference sets each run against the preset's run with the same seed, and so the same validation set."
        shown = controls.segments("as", "Show", ("difference", "score"), usual, str.capitalize, help=how)
        if sweep.plan.crossed and len(sweep.plan.vary) > 1 and metric != "loss":
            split = controls.segments("split", "On", SPLITS, split, str.capitalize)
        url.mention("score", f"{metric}-{shown}")
        if not sweep.status.active:
            known = any(entry.name == sweep.plan.base.model for entry in METHODS)  # not so one from a notebook
            if known and experiment_panels.may_change(sweep):
                with st.popover("Widen", icon=":material/open_in_full:"):
                    _widen_form(sweep)
            st.download_button(
                "Notebook", sweep.notebook, f"{sweep.id}.ipynb", icon=":material/download:", on_click="ignore"
            )
            navigation.link("compare", "Compare its points", runs=sweep.id)
    return metric, split, shown == "difference"


def _widen_form(sweep: Sweep) -> None:
    plan, settings = sweep.plan, method_of(sweep.plan.base).settings
    scope = f"{sweep.id} {len(plan.points)} {len(plan.seeds)}"
    with st.form(f"widen {scope}", border=False):
        for key, values in plan.vary.items():
            unused = [as_typed(stop) for stop in settings.info(key).stops() if stop not in values]
            st.multiselect(f"More values of {key}", unused, key=f"more {key} {scope}", select_all=False)
            if settings.info(key).kind == "number":
                st.text_input("Or type some, with commas between", key=f"typed {key} {scope}", max_chars=400)
        st.text_input("Seeds", str(len(plan.seeds)), 4, key=f"seeds {scope}")

        def widen() -> None:
            typed = {
                key: st.session_state.get(f"typed {key} {scope}", "").replace(",", " ").split() for key in plan.vary
            }
            more = {key: [*st.session_state[f"more {key} {scope}"], *typed[key]] for key in plan.vary}
            if not (seeds := st.session_state[f"seeds {scope}"].strip()).isdecimal() or int(seeds) < len(plan.seeds):
                raise SettingsError(f"Seeds must be a whole number, {len(plan.seeds)} or more, not '{seeds}'.")
            experiment_panels.submit(sweep.widen({key: own for key, own in more.items() if own}, int(seeds)))

        checked = experiment_panels.owners_only(sweep, widen)
        st.form_submit_button("Train what is new", type="primary", on_click=controls.attempt, args=(checked,))


def _summary(run: Run) -> RunSummary:
    return state.computed(run, "glance", lambda: summarise(Run(run.folder).stored))


@st.fragment
def scrubber(sweep: Sweep, metric: str) -> None:
    points = sweep.points()
    shown = {n: Run(RunFolder.named(point["runs"][0])) for n, point in enumerate(points) if point["runs"]}
    if not shown:
        return
    st.subheader("Along the sweep", anchor=False)
    number = _choose_point(sweep, metric)
    if number not in shown:
        st.caption("This point has no finished run.")
        return
    point, run = points[number], shown[number]
    url.mention("at", grids.describe(point["settings"]))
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


def _choose_point(sweep: Sweep, metric: str) -> int:
    plan, best = sweep.plan, sweep.best_by(metric)
    keys = list(plan.vary)
    if not plan.crossed:
        keys = [controls.segments("along", "Along", keys, next(iter(best)))]
    labels = {}
    for column, key in zip(st.columns(max(1, len(keys)), gap="large"), keys, strict=False):
        values, usual = plan.vary[key], best.get(key, plan.vary[key][0])
        with column:
            labels[key] = controls.slider(f"at.{key}", key, values, usual) if len(values) > 1 else usual
    return [point.labels for point in plan.points].index(labels)
