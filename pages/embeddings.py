from functools import partial

import numpy as np
import streamlit as st

from app import state
from app.components import controls, pickers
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
        colour_by = controls.segments("colour", "Colour by", offered, offered[0], str.capitalize)
        usual = max(2, min(10, len(run.graph.target.classes) or USUAL_CLUSTERS))
        clusters = (
            controls.slider("clusters", "Clusters", range(2, 11), usual, width=200) if colour_by == "cluster" else 0
        )
        how = (
            "Pick several to see them side by side: each node's own features, then after the structure encoder, then "
            "after each layer."
        )
        picked = names[1:] and controls.several(
            "stages", "Stages", names, names[-1:], str.capitalize, pills=True, help=how
        )
    stages = [name for name in names if name in picked] or names[-1:]
    with_neighbours = colour_by == "type"
    sample = state.computed(run, ("sample", with_neighbours), partial(Sample, run.stored, with_neighbours))
    marked = np.flatnonzero(sample.numbers == run.graph.offsets[run.graph.target_type] + index).tolist()
    status, (pictures, beside) = st.container(horizontal=True), st.columns([1.6, 1], gap="medium")
    columns, pending = pictures.columns(min(2, len(stages))), []
    for place, stage in enumerate(stages):
        points, ready = panels.points_now(run, layout, sample.vectors(stage))
        pending += [] if ready else [sample.vectors(stage)]
        table, name = sample.placed(points), f"embedding-{stage.replace(' ', '-')}"
        if clusters:
            table["cluster"] = panels.clusters(run, sample, stage, clusters)
        with columns[place % len(columns)]:
            st.markdown(f"**{stage.capitalize()}** · {panels.METHOD_NAMES[layout.method if ready else 'pca']}")
            figure = plots.embedding(
                table, colour_by, marked, height=480 if len(stages) == 1 else 340, disc=layout.method == "disc"
            )
            chart(
                name,
                figure,
                table,
                on_select=partial(panels.keep_selection, name, sample),
                selection_mode=("lasso", "box", "points"),
            )
            panels.quality(run, sample, stage)
    with status:
        how = " Click one, or drag around some to see what they share." if layout.dimensions == 2 else ""
        st.caption(f"{len(sample.numbers):,} of {sample.population:,} shown.{how}", width="content")
        if pending:
            panels.await_layouts(run, layout, pending)

    with beside:
        if chosen := panels.selected_rows(sample):
            panels.selection(run, sample, chosen, index)
        else:
            panels.neighbours(run, index, ringed=bool(marked))
