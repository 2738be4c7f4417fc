import streamlit as st

from app import listing, url
from app.components import training
from app.views import compare_panels

st.title("Compare", anchor=False)
runs = [run for run in listing.runs().values() if run.whole]
if not runs and not url.get("runs"):
    training.nothing_yet("This page puts finished runs side by side, and tests whether they really differ.")
elif chosen := compare_panels.choose(runs):
    comparison = compare_panels.comparison_of(tuple(run.id for run in chosen))
    row = compare_panels.scores(comparison)
    tested = compare_panels.pair(comparison)
    with row:
        compare_panels.downloads(comparison, tested)
    compare_panels.figures(comparison)
else:
    st.caption("Tick the runs to compare.")
