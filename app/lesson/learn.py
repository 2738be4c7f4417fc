"""The frame of the Learn page: which run and node, which step, and the diagram that marks it."""

import threading

import streamlit as st

from app import state
from app.components import pickers, text, training
from app.lesson import kitchen
from app.lesson.lesson import Lesson
from app.lesson.steps import STEPS
from hinormer import api
from hinormer.data import Graph
from hinormer.experiments import Run
from hinormer.explain import Explanation
from hinormer.training import describe_run
from hinormer.workspace import HOST, Spec, Status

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


def _kitchen_run(runs: list[Run]) -> str:
    """One for a whole class, trained by whoever comes first."""
    spec = _kitchen_spec()

    def found(among: list[Run]) -> str | None:
        usable = (Status.FINISHED, Status.QUEUED, Status.RUNNING)
        return next((run.id for run in among if run.spec.key == spec.key and run.status in usable), None)

    with _starting:
        return found(runs) or found(api.runs()) or training.submit(spec, HOST)


def _choose_run() -> Run:
    """It starts in the kitchen, whatever run the other pages show."""
    runs = api.runs()
    own = _kitchen_run(runs)
    names = {
        run.id: f"{run.id} · {run.spec.preset}"
        for run in runs
        if run.reads_contexts and run.folder.metrics_file.exists()
    }
    names = {own: "The kitchen: 18 dishes"} | {key: name for key, name in names.items() if key != own}
    wanted = st.query_params.get("run") or st.session_state.get("learn run")
    if wanted not in names and "run" in st.query_params:
        text.notice(
            f"There is no trained HINormer run '{wanted}' in this workspace, so this is the kitchen.", error=True
        )
    st.session_state["learn run"] = current = wanted if wanted in names else own

    def chosen() -> None:
        st.query_params["run"] = st.session_state["learn run"] = st.session_state["learn choice"]

    st.session_state["learn choice"] = current
    st.selectbox("Run", list(names), format_func=names.__getitem__, key="learn choice", on_change=chosen)
    # A link to the kitchen names no run, so that it works on any machine.
    if current == own:
        st.query_params.pop("run", None)
    elif st.query_params.get("run") != current:
        st.query_params["run"] = current
    return state.open_run(current)


def _step_number() -> int:
    wanted = state.recall("step") or "1"
    number = int(wanted) if wanted in map(str, range(1, len(STEPS) + 1)) else 1
    # Not a callback: after a quick click, the browser's URL and step control may still be those of the step before.
    if st.session_state.get("learn next"):
        number = min(st.session_state.get("learn shown", number) + 1, len(STEPS))
    st.session_state["learn shown"] = number
    state.remember("step", str(number))
    return number


def _diagram(current: str) -> None:
    boxes = (
        f'<div class="box{" current" * (part == current)}" style="grid-area:{area}">{label}</div>'
        for part, (label, area) in _BOXES.items()
    )
    arrows = (f'<div style="grid-area:{area}">→</div>' for area in _ARROWS)
    label = f"The architecture, with {_BOXES[current][0]} marked"
    st.html(f'<div class="hn-diagram" role="img" aria-label="{label}">{"".join(boxes)}{"".join(arrows)}</div>')


def page() -> None:
    number = _step_number()
    step = STEPS[number - 1]
    with st.container(horizontal=True, vertical_alignment="center"):
        st.header(f"{number}. {step.title}", anchor=False)
        with st.popover("Run and node", icon=":material/swap_horiz:"):
            run = _choose_run()
            index = None if run.status.active else pickers.target_node(run)
        st.session_state["learn step"] = number
        st.segmented_control(
            "Step", range(1, len(STEPS) + 1), required=True, key="learn step", label_visibility="collapsed",
            on_change=lambda: state.remember("step", str(st.session_state["learn step"])),
        )  # fmt: skip
        st.button("Next", key="learn next", type="primary", disabled=number == len(STEPS))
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
