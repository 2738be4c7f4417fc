import streamlit as st

from app import navigation
from app.components import datasets, text
from app.components.charts import chart, view
from app.server import visitors
from hinormer import plots
from hinormer.explain import overview, shorten
from hinormer.tasks import task_for
from hinormer.workspace import delete_import, find_import

st.title("Data", anchor=False)
with st.container(width=420):
    choice = datasets.choose(describe=False)

if choice is None:
    st.caption("Type the path of a folder or zip in the format of the Heterogeneous Graph Benchmark.")
elif datasets.ready(choice):
    graph = choice.load()
    nodes, edges, task = overview.node_counts(graph), overview.edge_counts(graph), task_for(graph)
    labels = task.label_view(graph.target)
    text.paragraphs(graph.description or graph.name)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.metric("Nodes", f"{graph.node_count:,}")
        st.metric(
            "Edges", f"{graph.edge_count:,}", help="As stored. Where a data set lists a reverse edge, it counts too."
        )
        if labels:
            summary = task.label_summary(graph.target)
            st.metric(summary.name, summary.value, help=summary.help)
            st.metric(
                "To learn from",
                f"{len(graph.target.labelled) - len(graph.target.test):,}",
                help="Labelled nodes for training and validation.",
            )
            st.metric("To test on", f"{len(graph.target.test):,}")
        if st.button("Train on it", icon=":material/play_arrow:", type="primary"):
            navigation.go("train")

    diagram, counts = st.columns([1.2, 1], gap="large")
    with diagram:
        st.subheader("Schema", anchor=False)
        chart("schema", plots.schema(nodes, edges, graph.target.node_type if graph.has_labels else None), edges)
    with counts:
        st.subheader("Counts", anchor=False)
        grouped = st.column_config.NumberColumn(format="localized")
        st.dataframe(nodes, hide_index=True, column_config={"nodes": grouped, "features": grouped})
        st.dataframe(edges, hide_index=True, column_config={"edges": grouped})

    left, right = st.columns(2, gap="large")
    with left:
        st.subheader("Degrees", anchor=False)
        degrees = overview.degree_distribution(graph)
        chart("degrees", plots.degrees(degrees), degrees)
    with right:
        if labels:
            view(labels)
        else:
            st.subheader("Labels", anchor=False)
            st.caption("This graph has no labels. Models learn from its links, and predict new ones.")

    st.subheader("Find a node", anchor=False)
    left, right = st.columns(2, gap="large")
    query = left.text_input(
        "Name or id", icon=":material/search:", placeholder=shorten(graph.target_nodes.name_of(0), 40), max_chars=200
    )
    found = overview.find_nodes(graph, query, 50 if query else 3)
    if found.empty:
        left.caption("No node has that id, or those words in its name.")
    else:
        event = left.dataframe(found, hide_index=True, on_select="rerun", selection_mode="single-row", height=280)
        row = event.selection.rows[0] if event.selection.rows else 0
        with right:
            text.paragraphs(
                f"Neighbours of {shorten(found['name'].iloc[row], 100)}",
                "Tick another row to see its own.",
                style="lead",
            )
            st.dataframe(overview.neighbours(graph, found.index[row], 500), hide_index=True, height=280)

    if graph.credit:
        st.subheader("Source and credit", anchor=False)
        text.paragraphs(graph.credit, style="quiet")

    if record := find_import(choice.source):
        st.subheader("From the import", anchor=False)
        text.paragraphs(*record.notices or ["Nothing was skipped or merged."], style="quiet")
        with st.container(horizontal=True):
            if record.mapping:
                name = f"{record.name}.toml"
                st.download_button("Mapping", record.mapping, name, icon=":material/download:", on_click="ignore")
            if visitors.may_change(record.owner):
                with st.popover("Delete", icon=":material/delete:"):
                    st.caption("Its runs stay, and so do your own files.")
                    if st.button("Delete it", type="primary") and delete_import(record.name):
                        st.rerun()
