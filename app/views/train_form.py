"""The Train page: the run that the URL names, and a form that starts from it."""

import streamlit as st

from app import state, url
from app.components import basics, controls, jobs, text, training
from hinormer.config import as_typed
from hinormer.errors import HinormerError
from hinormer.experiments import Run, recipe
from hinormer.training import METHODS, available_devices, check_seed
from hinormer.workspace import RunFolder, Spec


def shown_run() -> Run | None:
    if not (wanted := url.get("run")):
        return None
    with st.container(border=True):
        try:
            spec = (run := state.open_run(wanted)).spec
        except HinormerError:
            jobs.gone(RunFolder, wanted)
            return None
        url.pin("run", run.id)
        if not url.get("dataset"):
            url.fill(**_words(spec))
        training.panel(run)
    return run


def _words(spec: Spec) -> dict[str, url.Words]:
    """What makes the form show a run."""
    settings = {f"set.{key}": as_typed(value) for key, value in recipe.overrides_of(spec).items() if key != "links"}
    known = any(entry.name == spec.model for entry in METHODS)  # not so one from a notebook
    device = spec.device if spec.device in available_devices() else None
    method = {"model": spec.model, "preset": spec.preset, **settings} if known else {}
    about = {"predict": spec.overrides.get("links"), "seed": str(spec.seed), "device": device}
    return {"dataset": recipe.data_of(spec), **about, **method}


def form(shown: Run | None) -> None:
    left, sliders = st.columns([1, 2], gap="large")
    with left:
        chosen = basics.choose(describe=True)
        narrow, wide = st.columns([1, 1.6])
        with narrow:
            typed = controls.line("seed", "Seed", "0", max_chars=20)
        with wide:
            device = basics.choose_device(always=True)
    with sliders:
        overrides = chosen.form()
    with left:
        seed = int(typed) if typed.isdecimal() else typed
        try:
            check_seed(seed)
            settings = chosen.settings.resolve(chosen.preset, chosen.dataset, overrides, chosen.task.name)
        except HinormerError as error:
            st.button("Train", icon=":material/play_arrow:", type="primary", width="stretch", disabled=True)
            text.notice(str(error), error=True)
            return
        # Not a callback: a click that also ends the typing in a box must train what was typed.
        if st.button(
            "Train", icon=":material/play_arrow:", type="primary", width="stretch", disabled=not chosen.choice
        ):
            _train(chosen, overrides, int(seed), device)
        if shown and chosen.choice:
            spec, form = shown.spec, (chosen.model, settings.model_dump(), seed)
            same = chosen.choice.holds(spec.data_hash) and form == (spec.model, spec.settings, spec.seed)
            st.caption("These are the settings of the run above." if same else "These differ from the run above.")
        if chosen.choice:
            command, python = st.tabs(["As a command", "As Python"])
            asked = chosen.choice.pinned, chosen.model, chosen.preset, overrides, int(seed), device
            command.code(recipe.as_command(*asked), "bash", wrap_lines=True)
            python.code(recipe.as_python(*asked), "python", wrap_lines=True)


def _train(chosen: basics.Basics, overrides: dict, seed: int, device: str) -> None:
    try:
        url.update(run=training.submit(chosen.spec(overrides, seed, device)))
    except HinormerError as error:
        text.notice(str(error), error=True)
        return
    controls.scroll_to_top()
    st.rerun()
