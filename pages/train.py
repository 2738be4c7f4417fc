import streamlit as st

from app import navigation, state
from app.components import basics, text, training
from hinormer.errors import HinormerError
from hinormer.experiments import recipe
from hinormer.training import MAX_SEED

st.title("Train", anchor=False)
if "run" in st.query_params:
    with st.container(border=True):
        try:
            training.panel(state.open_run(st.query_params["run"]))
        except HinormerError as error:
            state.forget("run")
            text.notice(str(error), error=True)

left, sliders = st.columns([1, 2], gap="large")
with left:
    chosen = basics.choose(describe=True)
    narrow, wide = st.columns([1, 1.6])
    seed = narrow.number_input("Seed", 0, MAX_SEED, key="seed", persist_state="session")
    with wide:
        device = basics.choose_device(always=True)
    pressed = st.button(
        "Train", icon=":material/play_arrow:", type="primary", width="stretch", disabled=not chosen.choice
    )
with sliders:
    overrides = chosen.form("train")

if chosen.choice:
    with left:
        try:
            chosen.settings.resolve(chosen.preset, chosen.dataset, overrides)
            if pressed:
                navigation.go("train", run=training.submit(chosen.spec(overrides, seed, device)))
        except HinormerError as error:
            text.notice(str(error), error=True)
        command, python = st.tabs(["As a command", "As Python"])
        asked = chosen.choice.pinned, chosen.model, chosen.preset, overrides, seed, device
        command.code(recipe.as_command(*asked), "bash", wrap_lines=True)
        python.code(recipe.as_python(*asked), "python", wrap_lines=True)
