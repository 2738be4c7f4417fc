import streamlit as st

from app.components import training
from app.views import compare_panels
from hinormer import api
from hinormer.experiments import is_whole

st.title("Compare", anchor=False)
runs = [run for run in api.runs() if is_whole(run.folder)]
if not runs:
    training.nothing_yet("This page puts finished runs side by side, and tests whether they really differ.")
elif chosen := compare_panels.choose(runs):
    comparison = compare_panels.comparison_of(tuple(run.id for run in chosen))
    compare_panels.scores(comparison)
    compare_panels.pair(comparison)
    compare_panels.figures(comparison)
else:
    st.caption("Tick the runs to compare.")
