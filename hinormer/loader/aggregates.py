"""A graph's targets as one flat table, for trees: their own columns, and counts and means along metapaths."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from hinormer.data.graph import Features, Graph
from hinormer.data.paths import average_along, list_paths, relations_of
from hinormer.data.split import Labelled
from hinormer.loader.metapath_labels import FOLDS, NO_FOLD, deal_folds
from hinormer.workspace.files import Arrays

_MOST_OWN, _MOST_LINKED, _MOST_PER_PATH = 96, 64, 16
_MOST_PATHS, _MOST_LABEL_PATHS = 12, 6
_MOST_ROWS = 20_000


class Aggregates:
    """Of many columns it keeps those that go most with the training labels, and puts that choice into `artifacts`."""

    def __init__(self, graph: Graph, train: Labelled, seed: int, artifacts: Arrays) -> None:
        self.graph, self.train, self.artifacts = graph, train, artifacts
        if "folds" not in artifacts:
            artifacts["folds"] = deal_folds(graph.target, train.nodes, np.random.default_rng(seed))
        blocks = [*self._labels(), *self._columns(), np.zeros((len(graph.target_nodes), 1))]
        self.matrix = np.hstack(blocks, dtype=np.float32)
        """[targets, features]."""

    def _kept(self, name: str, block: Features, most: int) -> np.ndarray:
        if name not in self.artifacts:
            step = 1 + len(self.train.nodes) // _MOST_ROWS
            x, y = sp.csr_array(block[self.train.nodes[::step]]), self.train.labels[::step].astype(np.float64)
            spread = np.sqrt(np.maximum((x * x).mean(0) - x.mean(0) ** 2, 0))
            strength = abs(x.T @ ((y - y.mean(0)) / (y.std(0) + 1e-3))).max(1) / (spread + 0.05)
            self.artifacts[name] = np.sort(np.argsort(-strength, kind="stable")[:most])
        return _dense(block[:, self.artifacts[name]])

    def _columns(self) -> Iterator[np.ndarray]:
        graph, relations = self.graph, relations_of(self.graph)
        if graph.target_nodes.features is not None:
            yield self._kept("own columns", graph.target_nodes.features, _MOST_OWN)
        described = {n: nodes.features for n, nodes in enumerate(graph.node_types) if nodes.features is not None}
        plain = list_paths(relations, graph.target_type, described, 3, 1 + _MOST_PATHS)
        paths = [own for path in plain if path.steps for own in (path, *path.weighted())][: 2 * _MOST_PATHS]
        values = {end: _dense(_most_varied(described[end])) for end in {path.end for path in paths}}
        for path, means in average_along(paths, values):
            yield self._kept(f"linked columns {paths.index(path)}", means, _MOST_PER_PATH)
        for relation in (relation for relation in relations if relation.start == graph.target_type):
            busy = np.bincount(relation.mean.indices, minlength=relation.mean.shape[1])
            weighted = (own.mean.sum(1) for own in relation.weighted)
            yield np.stack([np.diff(relation.mean.indptr), relation.mean @ busy, *weighted], 1)

    def _labels(self) -> Iterator[np.ndarray]:
        """The mean label at the end of each path back to the targets. A training node reads other folds' alone."""
        graph, train, folds = self.graph, self.train, self.artifacts["folds"]
        paths = list_paths(relations_of(graph), graph.target_type, [graph.target_type], 4, 1 + _MOST_LABEL_PATHS)[1:]
        found = np.zeros((len(paths), len(folds), train.labels.shape[1]), np.float32)
        for fold in (*range(FOLDS), NO_FOLD) if paths else ():
            read = folds[train.nodes] < fold if graph.target.times is not None else folds[train.nodes] != fold
            known = np.zeros((len(folds), 1 + found.shape[2]), np.float32)
            if read.any():  # centred, or the folds' own means would tell them apart
                known[train.nodes[read]] = np.c_[read[read], train.labels[read] - train.labels[read].mean(0)]
            for path, sums in average_along(paths, {graph.target_type: known}):
                own = sums[folds == fold]
                found[paths.index(path), folds == fold] = own[:, 1:] / (own[:, :1] + 0.05)
        yield from found


def _most_varied(features: Features) -> Features:
    if features.shape[1] <= _MOST_LINKED:
        return features
    variance = (features * features).mean(0) - features.mean(0) ** 2
    return features[:, np.sort(np.argsort(-variance, kind="stable")[:_MOST_LINKED])]


def _dense(block: Features) -> np.ndarray:
    return block if isinstance(block, np.ndarray) else block.toarray()
