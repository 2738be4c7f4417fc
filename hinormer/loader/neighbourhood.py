"""The part of the graph that a few rounds of aggregation must touch to produce some nodes' rows, and no more."""

from typing import Literal

import numpy as np
import scipy.sparse as sp
import torch

from hinormer.data.graph import Graph
from hinormer.data.paths import row_means
from hinormer.loader.batch import Csr, Hop

Aggregation = Literal["symmetric", "mean", "sum"]


def weighted_adjacency(graph: Graph, aggregation: Aggregation) -> sp.csr_array:
    """D^-1/2 A D^-1/2, D^-1 A or A. An isolated node is its own neighbour, so that it keeps its features."""

    def compute() -> sp.csr_array:
        links = graph.adjacency
        if (isolated := np.diff(links.indptr) == 0).any():
            links = links + sp.diags_array(isolated, dtype=bool, format="csr")
        if aggregation == "mean":
            return row_means(links)
        degree = np.diff(links.indptr)
        scale = degree.astype(np.float32) ** (-0.5 if aggregation == "symmetric" else 0)
        return sp.csr_array((np.repeat(scale, degree) * scale[links.indices], links.indices, links.indptr), links.shape)

    return graph.memo(f"{aggregation} adjacency", None, compute)


def plan_hops(
    adjacency: sp.csr_array, nodes: np.ndarray, count: int, with_own: bool
) -> tuple[list[Hop], list[np.ndarray]]:
    """`count` hops in the order of computing, and the global ids of each one's input rows, followed by `nodes`.

    `with_own` keeps each output node among the inputs.
    """
    hops: list[Hop] = []
    levels = [nodes]
    for _ in range(count):
        rows = adjacency[levels[0]]
        used = np.zeros(adjacency.shape[0], bool)
        used[rows.indices] = True
        used[levels[0]] |= with_own
        place, inputs = np.cumsum(used, dtype=np.int32) - 1, np.flatnonzero(used)
        matrix = sp.csr_array((rows.data, place[rows.indices], rows.indptr), shape=(len(levels[0]), len(inputs)))
        hops.insert(0, Hop(Csr.of(matrix), torch.from_numpy(place[levels[0]])))
        levels.insert(0, inputs)
    return hops, levels
