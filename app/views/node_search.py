"""Finding a node of any type on the Data page, and listing its neighbours."""

import streamlit as st

from app import url
from app.components import controls, text
from hinormer.data import Graph, search_all
from hinormer.explain import csv_bytes, overview, shorten

_HITS_SHOWN, _NEIGHBOURS_SHOWN = 1000, 20_000


def panel(graph: Graph) -> None:
    st.subheader("Find a node", anchor=False)
    left, right = st.columns(2, gap="large")
    with left:
        example = shorten(graph.target_nodes.name_of(0), 40)
        query = controls.line("find", "Name or id", icon=":material/search:", placeholder=example, max_chars=200)
        found = overview.find_nodes(graph, query, _HITS_SHOWN)
        if found.empty:
            st.caption("No node has that id, or those words in its name.")
            return
        ids = [f"{kind}:{own}" for kind, own in zip(found["type"], found["id"], strict=True)]
        ticked = (controls.chosen("node", ids) or ids)[0]
        controls.rows("node", found, ids, [ticked], height=280)
        if query:
            st.caption(_counted(len(search_all(graph, query)), _HITS_SHOWN, "Matches, the closest first"))
    with right:
        node = found.iloc[ids.index(ticked)]
        text.paragraphs(f"Neighbours of {shorten(node['name'], 100)}", "Tick another row to see its own.", style="lead")
        st.dataframe(overview.neighbours(graph, node.name, _NEIGHBOURS_SHOWN), hide_index=True, height=280)
        with st.container(horizontal=True, vertical_alignment="center"):
            st.caption(_counted(node["neighbours"], _NEIGHBOURS_SHOWN, "Neighbours"))
            url.mention("node", ticked)
            st.download_button(
                "All of them", lambda: csv_bytes(overview.neighbours(graph, node.name, node["neighbours"])),
                f"{url.file_name('neighbours')}.csv", on_click="ignore", type="tertiary",
            )  # fmt: skip


def _counted(count: int, most: int, what: str) -> str:
    return f"{what}: {count:,}." + f" The first {most:,} are listed." * bool(count > most)
