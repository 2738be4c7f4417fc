"""What a few nodes reach along metapaths, and with which weights. It touches only the rows that are reached."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from hinormer.data.edits import Edits
from hinormer.data.graph import Graph
from hinormer.data.paths import Metapath, Relation, row_means


@dataclass(frozen=True, eq=False)
class Level:
    """The far end of one metapath."""

    nodes: np.ndarray
    """[reached]: local ids."""
    weights: np.ndarray
    """[reached, starts]: each one's weight in each start's mean."""
    step: sp.csr_array
    """[reached a step before, reached]: the last step's means."""
    onward: sp.csc_array
    """Its transpose."""


class Reach:
    """From sorted `starts` of one type, in the graph that `edits` leave. Paths that begin alike share their work."""

    def __init__(self, graph: Graph, kind: int, starts: np.ndarray, edits: Edits) -> None:
        self.graph, self.kind, self.starts, self.edits = graph, kind, starts, edits
        own = Level(starts, np.eye(len(starts), dtype=np.float32), (none := sp.csr_array((0, len(starts)))), none.T)
        self.levels = {Metapath(kind): own}

    def rows(self, relation: Relation, nodes: np.ndarray) -> sp.csr_array:
        """[nodes, all nodes at the relation's end]: their means over the neighbours that are left."""
        offsets, plain = self.graph.offsets, relation.plain or relation
        whole = plain.mean if len(nodes) == plain.mean.shape[0] else plain.mean[nodes]
        left = self.edits.rows(whole, nodes + offsets[relation.start], offsets[relation.end])
        if relation.plain is None:
            return whole if left.nnz == whole.nnz else row_means(left)
        # A weighted step holds each value over the old count of neighbours.
        return (relation.mean[nodes] * row_means(left) * np.diff(whole.indptr).astype(np.float32)[:, None]).tocsr()

    def at(self, path: Metapath) -> Level:
        if path not in self.levels:
            before = self.at(path.shortened)
            rows = self.rows(path.steps[-1], before.nodes)
            used = np.zeros(rows.shape[1], bool)
            used[rows.indices] = True
            nodes, place = np.flatnonzero(used), np.cumsum(used, dtype=np.int32) - 1
            step = sp.csr_array((rows.data, place[rows.indices], rows.indptr), shape=(len(before.nodes), len(nodes)))
            self.levels[path] = Level(nodes, (onward := step.T) @ before.weights, step, onward)
        return self.levels[path]

    def backwards(self, worth: Mapping[Metapath, np.ndarray]) -> Iterator[tuple[Metapath, np.ndarray]]:
        """Carry what the far ends are worth, each [reached, starts], back along the paths, the longest first.

        Yields each level with [reached, starts]: the mean worth of all that lies at or beyond each of its nodes.
        """
        waiting: dict[int, dict[Metapath, np.ndarray]] = defaultdict(dict)
        for path, own in worth.items():
            waiting[len(path.steps)][path] = own
        for length in range(max(waiting, default=0), -1, -1):
            for path, own in waiting.pop(length, {}).items():
                yield path, own
                if length:
                    earlier = waiting[length - 1]
                    earlier[path.shortened] = earlier.get(path.shortened, 0) + self.at(path).step @ own
