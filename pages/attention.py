import streamlit as st

from app.components import pickers
from app.views import baseline_panels, why_panel
from app.views.what_if_form import what_if_form

st.title("Attention", anchor=False)
if run := pickers.trained_run("This page shows why a trained model predicts what it does for one node."):
    with st.sidebar:
        index = pickers.target_node(run)
        stored = baseline_panels.explained(run, index)
        changes = what_if_form(stored) if run.reads_contexts else {}
    why_panel.explained(run, stored, changes)
