import streamlit as st

from app.components import datasets
from app.views import metapath_panels

st.title("Meta-paths", anchor=False)
with st.sidebar:
    choice = datasets.choose(describe=False)
if choice and datasets.ready(choice):
    graph = choice.load()
    paths = metapath_panels.paths_in_url(graph)
    building, listing = st.columns(2, gap="large")
    with listing:
        metapath_panels.listing(graph, paths)
    with building:
        found = metapath_panels.builder(graph, paths)
    if found:
        with building:
            metapath_panels.send(choice, found)
        metapath_panels.details(found)
