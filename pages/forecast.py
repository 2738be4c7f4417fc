import streamlit as st

from app import url
from app.components import pickers
from app.views import forecast_form, forecast_panels

st.title("Forecast", anchor=False)
if not url.get("run"):
    forecast_form.page()
elif run := pickers.trained_run("This page shows a forecast's list and its reasons."):
    forecast_panels.results(run)
