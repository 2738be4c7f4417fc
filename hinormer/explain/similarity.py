"""Questions about embeddings that are answered in the full space, never in a picture of it."""

import numpy as np
import pandas as pd

from hinormer.errors import SettingsError
from hinormer.explain.results import BaseResults, describe_nodes
from hinormer.explain.stages import Sample
from hinormer.tasks.evaluation.clustering import agreement, k_means
from hinormer.training.catalog import is_hyperbolic

_MOST_FOR_SILHOUETTE = 2000
USUAL_CLUSTERS, MOST_CLUSTERS = 8, 1000


def nearest(results: BaseResults, index: int, count: int = 10) -> pd.DataFrame:
    """The targets whose final embeddings have the highest cosine similarity to this one's.

    In the Poincaré ball, the similarity is minus the distance.
    """
    vectors = results.embeddings
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors)) + 1e-12
    similarity = vectors @ vectors[index] / (lengths * lengths[index])
    if is_hyperbolic(results.run.spec.model):
        room = np.maximum(1 - lengths.astype(float) ** 2, 1e-12)
        similarity = -np.arccosh(1 + 2 * np.square(vectors - vectors[index]).sum(1) / (room * room[index]))
    similarity[index] = -np.inf
    nodes = np.argsort(-similarity, kind="stable")[: min(count, len(vectors) - 1)]
    return results.table(nodes).assign(similarity=similarity[nodes])


def _kinds(sample: Sample, column: str) -> pd.Series:
    return sample.results.task.kinds(sample.table[column])


def cluster_quality(sample: Sample, stage: str | None = None) -> dict[str, float] | None:
    """How well the sample's test nodes separate by label: silhouette, and NMI and ARI of k-means.

    With several labels, each combination is a group, and of numbers each range.
    None where there are too few nodes or groups.
    """
    from sklearn.metrics import silhouette_score

    tested = np.flatnonzero(sample.table["split"] == "test")
    tested = tested[:: 1 + len(tested) // (_MOST_FOR_SILHOUETTE + 1)]
    vectors, (groups, names) = sample.vectors(stage)[tested], pd.factorize(_kinds(sample, "label").iloc[tested])
    if not 1 < len(names) < len(tested):
        return None
    return {"silhouette": float(silhouette_score(vectors, groups)), **agreement(vectors, groups), "nodes": len(tested)}


def clusters(results: BaseResults, count: int | None = None, node_type: str | None = None) -> pd.DataFrame:
    """Each node of a type with its k-means cluster. By default there are as many as classes."""
    kind, graph = results.embedded_type(node_type), results.graph
    vectors = results.embeddings_by_type[kind]
    most = min(MOST_CLUSTERS, len(vectors))
    if count is not None and not 1 <= count <= most:
        raise SettingsError(f"Ask for from 1 to {most:,} clusters, not {count}.")
    named = describe_nodes(graph, graph.global_ids(kind)).drop(columns="type")
    return named.assign(cluster=k_means(vectors, count or min(most, len(graph.target.classes) or USUAL_CLUSTERS)))


def in_common(sample: Sample, points: np.ndarray, per_type: int = 4) -> pd.DataFrame:
    """What sets some points of a sample apart: their classes, and the nodes within two hops that they share.

    `here` is the share of the chosen points that have it, and `elsewhere` the share of the sample's others.
    """
    chosen = np.isin(np.arange(len(sample.numbers)), points)
    inside, outside = max(1, chosen.sum()), max(1, (~chosen).sum())
    parts = []
    for column in ("label", "prediction"):
        here, elsewhere = (_kinds(sample, column)[rows].value_counts() for rows in (chosen, ~chosen))
        others = elsewhere.reindex(here.index, fill_value=0).to_numpy()
        shares = {"here": here.to_numpy() / inside, "elsewhere": others / outside}
        parts.append(pd.DataFrame({"what": column, "name": here.index, **shares}).head(2))

    graph = sample.results.graph
    near = graph.adjacency[sample.numbers]
    # Going on through a hub would reach nearly everything, slowly, and tell nothing.
    quiet = np.diff(graph.adjacency.indptr) <= 100
    near = near + (near * quiet) @ graph.adjacency
    here, elsewhere = near[chosen].sum(0) / inside, near[~chosen].sum(0) / outside
    lead = pd.Series(here - elsewhere)[(here > elsewhere) & (np.round(here * inside) >= min(2, inside))]
    lead = lead.sort_values(ascending=False, kind="stable")
    top = lead.groupby(graph.locate(lead.index.to_numpy())[0]).head(per_type).index.to_numpy()
    shared = describe_nodes(graph, top)
    parts.append(
        pd.DataFrame({"what": shared["type"], "name": shared["name"], "here": here[top], "elsewhere": elsewhere[top]})
    )
    return pd.concat(parts, ignore_index=True)
