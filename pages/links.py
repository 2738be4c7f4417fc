import streamlit as st

from app.components import pickers
from app.views import link_panels

st.title("Links", anchor=False)
if run := pickers.trained_run("This page shows which new links a trained model recommends, and why.", level="edge"):
    with st.sidebar:
        index = pickers.target_node(run)
    end = link_panels.recommendations(run, index)
    if end is not None:
        link_panels.explanation(run, index, end)
