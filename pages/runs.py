import streamlit as st

from app import state
from app.components import text, training
from app.views import run_panels
from hinormer import api
from hinormer.errors import DataError

with st.container(horizontal=True, vertical_alignment="center"):
    st.title("Runs", anchor=False)
    run_panels.importer()
runs = api.runs()
if not runs:
    training.nothing_yet("Every run is listed here, whether it was started in the app, the command line or Python.")
else:
    run = state.open_run(run_panels.table(runs))
    try:
        with st.container(border=True):
            training.panel(run)
    except DataError as error:
        text.notice(str(error), error=True)
        run_panels.delete_button(run)
    else:
        run_panels.details(run)
