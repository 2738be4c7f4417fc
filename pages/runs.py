import streamlit as st

from app import listing, state, url
from app.components import jobs, pickers, text, training
from app.views import run_panels, run_table
from hinormer.errors import DataError
from hinormer.workspace import RunFolder

st.title("Runs", anchor=False)
runs = listing.runs()
wanted = pickers.run_id(runs)
with st.container(horizontal=True, vertical_alignment="center"):
    query = run_table.filter_box() if runs else ""
    run_panels.importer()
    run_panels.visitor_name()
with st.container():
    if runs:
        run_table.live(query, wanted)

if wanted in runs:
    run = state.open_run(wanted)
    try:
        with st.container(border=True):
            training.panel(run, with_buttons=True)
    except DataError as error:
        text.notice(str(error), error=True)
    else:
        run_panels.details(run)
elif url.get("run"):
    jobs.gone(RunFolder, wanted)
if not runs:
    training.nothing_yet("Every run is listed here, whether it was started in the app, the command line or Python.")
