from functools import partial

import streamlit as st

from app.components import experiment_panels
from app.views import sweep_panels

st.title("Sensitivity", anchor=False)
with st.sidebar:
    sweep_panels.form()

if sweep := experiment_panels.choose("sweep", ["sweep"]):
    metric, split, paired = sweep_panels.options(sweep)
    if experiment_panels.watch(sweep, partial(sweep_panels.curves, metric, split, paired)):
        sweep_panels.scrubber(sweep, metric)
else:
    experiment_panels.none_yet(
        "sweep",
        "No sweeps yet",
        "How much does a setting matter? Choose one in the sidebar, drag its range and press **Start**. The curve "
        "fills in as the runs finish, and a slider then moves along it.",
    )
