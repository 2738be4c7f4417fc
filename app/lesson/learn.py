"""The frame of the Learn page: which run and node, which step, and the diagram that marks it."""

import threading

import streamlit as st

from app import listing, state, url
from app.components import controls, jobs, pickers, training
from app.lesson import kitchen
from app.lesson.lesson import Lesson
from app.lesson.steps import STEPS
from hinormer.data import Graph
from hinormer.experiments import Run
from hinormer.explain import Explanation
from hinormer.training import describe_run
from hinormer.workspace import HOST, RunFolder, Spec, Status

_KITCHEN = "kitchen"
_starting = threading.Lock()
# Each part's label, and its column and rows in the grid.
_BOXES = {
    "graph": ("Typed graph", "1 / 1 / 3"),
    "context": ("Context", "1 / 3 / 3"),
    "projection": ("Projection", "1 / 5"),
    "structure": ("Structure encoder", "1 / 7"),
    "attention": ("Attention scores", "1 / 9"),
    "relation": ("Relation encoder", "2 / 5 / 3 / 8"),
    "bias": ("Relation bias", "2 / 9"),
    "readout": ("Add, norm, predict", "1 / 11 / 3"),
    "training": ("Loss", "1 / 13 / 3"),
}
_ARROWS = ("1 / 2 / 3", "1 / 4", "2 / 4", "1 / 6", "1 / 8", "2 / 8", "1 / 10", "2 / 10", "1 / 12 / 3")


@st.cache_resource(show_spinner=False)
def _kitchen() -> Graph:
    return kitchen.kitchen()


def _kitchen_spec() -> Spec:
    return describe_run(_kitchen(), None, "hinormer", "default", kitchen.SETTINGS, 0, "cpu")


def _kitchen_run() -> str:
    """One for a whole class, trained by whoever comes first."""
    spec, usable = _kitchen_spec(), (Status.FINISHED, Status.QUEUED, Status.RUNNING)
    with _starting:
        alike = (run for run in listing.runs().values() if run.spec.data_hash == spec.data_hash)
        found = next((run.id for run in alike if run.spec.key == spec.key and run.status in usable), None)
        return found or training.submit(spec, HOST)


def _choose_run() -> Run | None:
    """It starts in the kitchen, whatever run the other pages show. None where the URL names one that is gone."""
    own = _kitchen_run()
    others = (run for run in listing.runs().values() if run.reads_contexts and run.has_results and run.id != own)
    # A link to the kitchen holds no id, so that it works on any machine.
    labels = {_KITCHEN: "The kitchen: 18 dishes"} | {run.id: run.label for run in others}
    wanted = _KITCHEN if url.get("run") in (None, own) else url.get("run") or ""
    url.fill(run=wanted)
    url.mention("run", wanted)
    controls.thing("run", "Run", labels)
    return state.open_run(own if wanted == _KITCHEN else wanted) if wanted in labels else None


def _next_step() -> None:
    url.update(step=str(min(int(url.get("step") or 1) + 1, len(STEPS))))


def _diagram(current: str) -> None:
    boxes = (
        f'<div class="box{" current" * (part == current)}" style="grid-area:{area}">{label}</div>'
        for part, (label, area) in _BOXES.items()
    )
    arrows = (f'<div style="grid-area:{area}">→</div>' for area in _ARROWS)
    label = f"The architecture, with {_BOXES[current][0]} marked"
    st.html(f'<div class="hn-diagram" role="img" aria-label="{label}">{"".join(boxes)}{"".join(arrows)}</div>')


def page() -> None:
    steps = range(1, len(STEPS) + 1)
    number = (controls.chosen("step", steps) or [1])[-1]
    step = STEPS[number - 1]
    with st.container(horizontal=True, vertical_alignment="center"):
        st.header(f"{number}. {step.title}", anchor=False)
        with st.popover("Run and node", icon=":material/swap_horiz:"):
            run = _choose_run()
            index = pickers.target_node(run) if run and not run.status.active else None
        controls.segments("step", "Step", steps, 1, label_visibility="collapsed")
        st.button("Next", type="primary", on_click=_next_step, disabled=number == len(STEPS))
    if run is None:
        jobs.gone(RunFolder, url.get("run") or "", "trained HINormer run")
        return
    _diagram(step.part)
    words, picture = st.columns([1, 1.75], gap="medium")
    with words, st.container(key="lesson-words"):
        st.markdown(step.idea)
        st.latex(r"\begin{gathered}" + r"\\".join(step.equations) + r"\end{gathered}")
        st.caption(f"The paper's {step.source}.")
        with st.container(border=True):
            st.markdown(f"**Ask the class.** {step.question}")
            with st.popover("An answer", type="tertiary"):
                st.write(step.answer)
    with picture:
        if index is None:
            training.panel(run)
        else:
            step.draw(run, state.computed(run, ("lesson", index), lambda: Lesson(Explanation(run.results, index))))
