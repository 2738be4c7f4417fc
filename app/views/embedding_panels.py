"""The parts of the Embeddings page."""

from collections.abc import Sequence

import numpy as np
import streamlit as st

from app import navigation, state
from app.components import text, training
from app.components.charts import percent
from app.server import visitors, workers
from app.workers import layouts
from hinormer.experiments import Run
from hinormer.explain import Layout, Sample, cluster_quality, in_common, nearest, pca, shorten
from hinormer.tasks import k_means
from hinormer.training import is_hyperbolic

METHOD_NAMES = {"umap": "UMAP", "tsne": "t-SNE", "pca": "PCA", "disc": "Poincaré disc"}


def layout_form(run: Run) -> Layout:
    offered = ["disc"] * is_hyperbolic(run.spec.model) + ["umap", "tsne", "pca"]
    method = st.segmented_control(
        "Layout",
        offered,
        default=offered[0],
        format_func=METHOD_NAMES.__getitem__,
        required=True,
        key=f"layout {offered[0]}",
    )
    dimensions = 3 if st.toggle("3D", key="solid") else 2
    if method == "umap":
        neighbours = st.slider(
            "Neighbours", 2, 100, Layout.neighbours, help="More shows the broad shape, fewer the fine detail."
        )
        return Layout(
            method, dimensions, neighbours, st.slider("Minimum distance", 0.0, 1.0, Layout.min_distance, 0.05)
        )
    if method == "tsne":
        return Layout(
            method,
            dimensions,
            st.slider("Perplexity", 5, 100, 30, help="Roughly, how many neighbours each point minds."),
        )
    return Layout(method, dimensions)


def points_now(run: Run, layout: Layout, vectors: np.ndarray) -> tuple[np.ndarray, bool]:
    """The layout's points and True, or PCA's and False while it is being computed."""
    points = layouts.request(run.folder, layout, vectors)
    return (pca(vectors, layout.dimensions), False) if points is None else (points, True)


@st.fragment(run_every=visitors.seconds_between_looks(0.3))
def await_layouts(run: Run, layout: Layout, pending: Sequence[np.ndarray]) -> None:
    """Redraw the page when one arrives. The charts stay outside, since polling would drop their selections."""
    workers.ensure("layouts")
    if any(layouts.settled(run.folder, layout, vectors) for vectors in pending):
        st.rerun()
    st.caption(
        f":material/hourglass_top: Showing PCA while {METHOD_NAMES[layout.method]} is computed. On a new "
        "install, the first one takes a minute or two."
    )


def clusters(run: Run, sample: Sample, stage: str, count: int) -> np.ndarray:
    """Of the drawn nodes, in the full space."""
    return state.computed(
        run, ("clusters", stage, count), lambda: k_means(sample.vectors(stage), min(count, len(sample.numbers)))
    )


def quality(run: Run, sample: Sample, stage: str) -> None:
    scores = state.computed(run, ("quality", stage, sample.with_neighbours), lambda: cluster_quality(sample, stage))
    if scores:
        st.caption(
            f"Silhouette **{scores['silhouette']:.2f}** · NMI **{scores['nmi']:.2f}** · ARI **{scores['ari']:.2f}**",
            help=(
                f"How well {scores['nodes']:,} test nodes separate by label, in the full space and "
                "not in this picture. Higher is better."
            ),
        )


def selection(run: Run, sample: Sample, chosen: Sequence[int]) -> None:
    st.subheader(f"{len(chosen):,} selected", anchor=False)
    table = sample.table.iloc[list(chosen)]
    listing, common = st.columns([1.3, 1])
    with common:
        st.caption("What they have in common: labels, and nodes within two hops.")
        shares = {"here": percent("of these"), "elsewhere": percent("of the rest")}
        st.dataframe(in_common(sample, np.array(chosen)), hide_index=True, height=300, column_config=shares)
    with listing:
        st.caption("Tick a row to choose it.")
        event = st.dataframe(
            table[["name", "type", *run.task.columns, *["split"] * bool(run.task.columns)]],
            hide_index=True,
            height=300,
            column_config={"confidence": percent()},
            placeholder="",
            on_select="rerun",
            selection_mode="single-row",
        )
        targets = table.iloc[event.selection.rows or slice(None)].dropna(subset="prediction")
        if len(targets):
            with st.container(horizontal=True, vertical_alignment="center"):
                if st.button("See the attention of", icon=":material/visibility:", type="primary"):
                    navigation.go("attention", run=run.id, node=targets["id"].iloc[0])
                text.paragraphs(shorten(targets["name"].iloc[0], 80))


def neighbours(run: Run, index: int) -> None:
    nodes = run.graph.target_nodes
    text.heading(f"Nearest to {shorten(nodes.name_of(index), 80)}")
    st.caption(
        f"By {'minus the hyperbolic distance' if is_hyperbolic(run.spec.model) else 'cosine similarity'} of the final "
        "embeddings. The node itself is ringed in the picture; choose another in the sidebar."
    )
    columns = ["name", "similarity", *run.task.columns]
    formats = {"confidence": percent(), "similarity": st.column_config.NumberColumn(format="%.3f")}
    st.dataframe(nearest(run.stored, index)[columns], hide_index=True, column_config=formats)
    if (step := training.next_step(run))[0] != "embeddings":
        navigation.link(*step, run=run.id, node=str(nodes.ids[index]))
