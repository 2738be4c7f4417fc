import streamlit as st

from app.views import train_form

st.title("Train", anchor=False)
with st.container():
    run = train_form.shown_run()
train_form.form(run)
