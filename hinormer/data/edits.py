"""Changes to a graph's data for a what-if: nodes and links that are deleted, and features that are replaced."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import scipy.sparse as sp

from hinormer.data.graph import Features, Graph
from hinormer.data.paths import relations_of


@dataclass(frozen=True, eq=False)
class Edits:
    """All ids are global. A deleted node keeps its id, and loses its links."""

    nodes: frozenset[int] = frozenset()
    links: frozenset[tuple[int, int]] = frozenset()
    """Every edge between the two is deleted, whatever its type and direction."""
    features: Mapping[int, np.ndarray] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.nodes or self.links or self.features)

    def spares(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """[edges] booleans: those that are left."""
        gone = np.isin(starts, [*self.nodes]) | np.isin(ends, [*self.nodes])
        for one, other in self.links:
            gone |= (starts == one) & (ends == other) | (starts == other) & (ends == one)
        return ~gone

    def rows(self, matrix: sp.csr_array, starts: np.ndarray, first_end: int) -> sp.csr_array:
        """`matrix` less the deleted edges. Its rows are the nodes `starts`, and its columns count from `first_end`."""
        if not (self.nodes or self.links):
            return matrix
        kept = self.spares(np.repeat(starts, np.diff(matrix.indptr)), matrix.indices + first_end)
        places = np.r_[0, np.cumsum(kept)][matrix.indptr].astype(matrix.indptr.dtype)
        return sp.csr_array((matrix.data[kept], matrix.indices[kept], places), shape=matrix.shape)

    def applied(self, graph: Graph) -> Graph:
        """A view of `graph` with the changed `adjacency` and features. Its edge types are still the original's."""
        node_types = list(graph.node_types)
        for number, row in self.features.items():
            (kind,), (index,) = graph.locate(np.array([number]))
            node_types[kind] = changed = copy.copy(node_types[kind])
            vars(changed)["features"] = _with_row(changed.features, index, row)
        edited = replace(graph, node_types=node_types, edge_types=[])
        vars(edited).update(
            edge_types=graph.edge_types, adjacency=self.rows(graph.adjacency, np.arange(graph.node_count), 0)
        )
        edited.memo("relations", None, lambda: relations_of(graph))
        return edited


def _with_row(features: Features, index: int, row: np.ndarray) -> Features:
    if isinstance(features, np.ndarray):
        return np.vstack([features[:index], row, features[index + 1 :]], dtype=np.float32)
    return sp.vstack([features[:index], sp.csr_array(row[None]), features[index + 1 :]], "csr", np.float32)
