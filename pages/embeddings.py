from functools import partial

import numpy as np
import streamlit as st

from app import state
from app.components import pickers
from app.components.charts import chart
from app.views import embedding_panels as panels
from hinormer import plots
from hinormer.explain import USUAL_CLUSTERS, Sample, stage_names

st.title("Embeddings", anchor=False)
if run := pickers.trained_run("This page shows how a trained model arranges the nodes.", level=None):
    names = stage_names(run.stored)
    with st.sidebar:
        layout = panels.layout_form(run)
        st.divider()
        index = pickers.target_node(run)
    with st.container(horizontal=True, gap="large"):
        offered = plots.colourings(run.task.columns)
        colour_by = st.segmented_control(
            "Colour by",
            offered,
            default=offered[0],
            required=True,
            key=f"colour by {offered[0]}",
            format_func=str.capitalize,
        )
        usual = min(10, len(run.graph.target.classes) or USUAL_CLUSTERS)
        clusters = st.slider("Clusters", 2, 10, usual, width=200) if colour_by == "cluster" else 0
        picked = (
            names
            if len(names) == 1
            else st.segmented_control(
                "Stages",
                names,
                selection_mode="multi",
                default=names[-1],
                key=f"stages {names}",
                format_func=str.capitalize,
                help=(
                    "Pick several to see them side by side: each node's own features, then after the "
                    "structure encoder, then after each layer."
                ),
            )
        )
    stages = [name for name in names if name in picked] or names[-1:]
    with_neighbours = colour_by == "type"
    sample = state.computed(run, ("sample", with_neighbours), partial(Sample, run.stored, with_neighbours))
    marked = np.flatnonzero(sample.numbers == run.graph.offsets[run.graph.target_type] + index).tolist()
    status, lasso = st.container(horizontal=True), f"lasso {run.id} {with_neighbours}"

    def keep_selection(key: str) -> None:
        # Plotly drops its selection whenever the figure changes, so it is kept here.
        points = st.session_state[key].selection.points
        st.session_state[lasso] = sorted({int(point["customdata"]) for point in points if "customdata" in point})

    columns, pending = st.columns(min(3, len(stages))), []
    for place, stage in enumerate(stages):
        points, ready = panels.points_now(run, layout, sample.vectors(stage))
        pending += [] if ready else [sample.vectors(stage)]
        table, name = sample.placed(points), f"embedding-{stage.replace(' ', '-')}"
        if clusters:
            table["cluster"] = panels.clusters(run, sample, stage, clusters)
        with columns[place % len(columns)]:
            st.markdown(f"**{stage.capitalize()}** · {panels.METHOD_NAMES[layout.method if ready else 'pca']}")
            figure = plots.embedding(
                table, colour_by, marked, height=500 if len(stages) == 1 else 400, disc=layout.method == "disc"
            )
            chart(
                name,
                figure,
                table,
                on_select=partial(keep_selection, name),
                selection_mode=("lasso", "box", "points"),
            )
            panels.quality(run, sample, stage)
    with status:
        how = " Drag around some to see what they share." if layout.dimensions == 2 else ""
        st.caption(f"{len(sample.numbers):,} of {sample.population:,} shown.{how}", width="content")
        if pending:
            panels.await_layouts(run, layout, pending)

    if chosen := st.session_state.get(lasso):
        panels.selection(run, sample, chosen)
    panels.neighbours(run, index)
