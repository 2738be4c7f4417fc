import streamlit as st

from app import navigation, url
from app.components import datasets, jobs, text
from app.components.charts import chart, view
from app.server import visitors
from app.views import node_search
from hinormer import plots
from hinormer.explain import overview
from hinormer.tasks import task_for
from hinormer.workspace import discard_import, find_import

st.title("Data", anchor=False)
with st.container(width=420):
    choice = datasets.choose(describe=False)

if choice is None and url.get("dataset") == "(path)":
    st.caption("Type the path of a folder or zip in the format of the Heterogeneous Graph Benchmark.")
elif choice and datasets.ready(choice):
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
            navigation.go("train", dataset=url.get("dataset") or "")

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

    node_search.panel(graph)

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

            def delete(name: str = record.name, owner: str = record.owner) -> None:
                visitors.check(owner)
                discard_import(name)
                url.forget(url.get("dataset") or "")

            line = f"The data set {record.name} will be deleted. Its runs stay, and so do your own files."
            jobs.offer_deletion("data set", f"{record.name} {record.data_hash}", line, record.owner, delete)
