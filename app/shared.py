"""The app behind its gate: what `hinormer app --host` serves."""

import streamlit as st
from starlette.middleware import Middleware

from app.server.gate import Gate

server = st.App("main.py", middleware=[Middleware(Gate)])
