"""The parts of the Embeddings page."""

import zlib
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Sequence

import numpy as np
import streamlit as st

from app import navigation, state, url
from app.components import controls, text, training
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
    method = controls.segments("layout", "Layout", offered, offered[0], METHOD_NAMES.__getitem__)
    dimensions = 3 if controls.toggle("solid", "3D") else 2
    url.mention("layout", method)
    if method == "umap":
        how = "More shows the broad shape, fewer the fine detail."
        neighbours = controls.slider("neighbours", "Neighbours", range(2, 101), Layout.neighbours, help=how)
        distances = [step / 20 for step in range(21)]
        return Layout(
            method,
            dimensions,
            neighbours,
            controls.slider("distance", "Minimum distance", distances, Layout.min_distance),
        )
    if method == "tsne":
        how = "Roughly, how many neighbours each point minds."
        return Layout(method, dimensions, controls.slider("perplexity", "Perplexity", range(5, 101), 30, help=how))
    return Layout(method, dimensions)


def keep_selection(chart: str, sample: Sample) -> None:
    """A click on a target chooses it. Anything else that is selected goes into the URL, as a compressed mask."""
    points = st.session_state[chart].selection.points
    rows = sorted({int(point["customdata"]) for point in points if "customdata" in point})
    if len(rows) == 1 and sample.table["type"].iloc[rows[0]] == sample.results.graph.target.node_type:
        url.update(node=str(sample.table["id"].iloc[rows[0]]), lasso=None)
    elif rows:
        mask = np.packbits(np.isin(np.arange(len(sample.numbers)), rows))
        url.update(lasso=urlsafe_b64encode(zlib.compress(mask.tobytes())).decode())


def selected_rows(sample: Sample) -> list[int]:
    count = len(sample.numbers)
    if not (word := url.get("lasso")):
        return []
    try:
        mask = zlib.decompressobj().decompress(urlsafe_b64decode(word), count)
    except (ValueError, zlib.error):
        mask = b""
    if len(mask) != -(-count // 8):
        text.notice("The link's selection is not one of these points.", error=True)
        url.fill(lasso=None)
        return []
    return np.flatnonzero(np.unpackbits(np.frombuffer(mask, np.uint8), count=count)).tolist()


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


def selection(run: Run, sample: Sample, chosen: Sequence[int], index: int) -> None:
    table, nodes = sample.table.iloc[list(chosen)], run.graph.target_nodes
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader(f"{len(chosen):,} selected", anchor=False)
        st.button("Clear", type="tertiary", on_click=url.clear, args=("lasso",))
    st.caption("What they have in common: labels, and nodes within two hops.")
    shares = {"here": percent("of these"), "elsewhere": percent("of the rest")}
    st.dataframe(in_common(sample, np.array(chosen)), hide_index=True, height=178, column_config=shares)
    targets = table[table["type"] == nodes.name]
    shown = (targets if len(targets) else table)[
        ["name", "type", *run.task.columns, *["split"] * bool(run.task.columns)]
    ]
    if not len(targets):
        st.dataframe(shown, hide_index=True, height=213, placeholder="")
        return
    ids, current = list(map(str, targets["id"])), str(nodes.ids[index])
    text.paragraphs(f"{len(ids):,} of type {nodes.name}. Tick one to choose it.", style="quiet")
    controls.rows("node", shown, ids, [current], height=213, column_config={"confidence": percent()}, slot="lassoed")
    if (step := training.next_step(run))[0] != "embeddings":
        node = current if current in ids else ids[0]
        with st.container(horizontal=True, vertical_alignment="center"):
            label = "See the attention of" if step[0] == "attention" else "See the links of"
            if st.button(label, f"see {run.id} {node}", icon=":material/visibility:", type="primary"):
                navigation.go(step[0], run=run.id, node=node)
            text.paragraphs(shorten(targets["name"].iloc[ids.index(node)], 80))


def neighbours(run: Run, index: int, ringed: bool) -> None:
    nodes = run.graph.target_nodes
    text.heading(f"Nearest to {shorten(nodes.name_of(index), 80)}")
    st.caption(
        f"By {'minus the hyperbolic distance' if is_hyperbolic(run.spec.model) else 'cosine similarity'} of the final "
        f"embeddings. The node itself is {'ringed in the picture' if ringed else 'not among the points drawn'}. "
        "Click a point to choose another."
    )
    columns = ["name", "similarity", *run.task.columns]
    formats = {"confidence": percent(), "similarity": st.column_config.NumberColumn(format="%.3f")}
    st.dataframe(nearest(run.stored, index)[columns], hide_index=True, column_config=formats)
    if (step := training.next_step(run))[0] != "embeddings":
        navigation.link(*step, run=run.id, node=str(nodes.ids[index]))
