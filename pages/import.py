import streamlit as st

from app.views import import_panels

st.title("Import your tables", anchor=False)
import_panels.page()
