import streamlit as st

from app import state
from app.views import forecast_form, forecast_panels

st.title("Forecast", anchor=False)
if "run" in st.query_params:
    forecast_panels.results(state.open_run(st.query_params["run"]))
else:
    forecast_form.page()
