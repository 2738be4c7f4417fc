"""The entry script. It runs before every page."""

import sys
from pathlib import Path

import streamlit as st

ROOT = Path(__file__).resolve().parents[1]
if str(ROOT) not in sys.path:
    sys.path.insert(0, str(ROOT))

from app import navigation, url  # noqa: E402
from app.components import controls, text  # noqa: E402
from app.navigation import ASSETS  # noqa: E402
from hinormer.errors import HinormerError  # noqa: E402

st.set_page_config(page_icon=str(ASSETS / "logo.svg"), layout="wide")
st.logo(str(ASSETS / "wordmark.svg"), size="large")
page = st.navigation(navigation.sections(), position="top")
st.set_page_config(page_title=f"{page.title} · hinormer")
st.html(ASSETS / "app.css")
scripts = "".join((ASSETS / name).read_text() for name in ("history.js", "downloads.js", "points.js"))
with st.container(key="scripts"):
    st.html(f"<script>{scripts}{controls.scrolling()}</script>", unsafe_allow_javascript=True)
url.arrive(page.title)
controls.begin_page()
try:
    page.run()
except HinormerError as error:
    text.notice(str(error), error=True)
