"""Training labels averaged along type paths, such that no node ever meets its own label.

The training nodes are dealt into folds. Each fold has a *view*, computed from scratch without that fold's labels
(the class prior included), and a training node's whole context is read from its own fold's view. Every other node
reads the last view, which holds all training labels.

A group is dealt whole. Where the nodes have times, the folds follow each other, and a view holds only the earlier ones.
"""

import numpy as np

from hinormer.data.graph import Graph, Target, split_by_type
from hinormer.data.paths import TypePath, average_along, paths_by_type
from hinormer.data.split import Labelled
from hinormer.loader.channels import Channels
from hinormer.loader.contexts import PADDING, Contexts

FOLDS = 8
VIEWS = FOLDS + 1

# Shrinks an average towards the prior where few labels arrive: by half at this share of the usual amount.
_SHRINKAGE = 0.25
_VALUES_PER_PASS = 1 << 23


def deal_views(target: Target, train: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """[targets]: the view that each reads. The folds are not stratified, since that would depend on the labels."""
    views = np.full(len(target.labels), FOLDS, np.int8)
    if target.times is not None:
        times = target.times[train]
        views[train] = np.searchsorted(np.sort(times), times) * FOLDS // len(train)
    elif target.groups is not None:
        distinct, group = np.unique(target.groups[train], return_inverse=True)
        views[train] = rng.permutation(len(distinct))[group] % FOLDS
    else:
        views[train] = rng.permutation(len(train)) % FOLDS
    return views


def label_paths(graph: Graph, hops: int, budget: int) -> list[list[TypePath]]:
    return paths_by_type(graph, [graph.target_type], hops, budget)


class PathLabels:
    """Per type, one channel for each path: the mean label that arrives, and how much arrives.

    Only the (node, view) pairs that some context holds get a row.
    """

    def __init__(
        self, graph: Graph, train: Labelled, views: np.ndarray, contexts: Contexts, hops: int, budget: int
    ) -> None:
        needed = np.zeros((graph.node_count + 1, VIEWS), bool)
        needed[contexts.nodes, views[:, None]] = True
        self._keys = np.flatnonzero(needed[:PADDING])
        self._firsts = np.searchsorted(self._keys, graph.offsets * VIEWS)
        paths, width = label_paths(graph, hops, budget), train.labels.shape[1] + 1
        self.channels = [
            Channels.zeros([_name(graph, path) for path in own], [width] * len(own), rows)
            for own, rows in zip(paths, np.diff(self._firsts).tolist(), strict=True)
        ]

        timed, fitted = graph.target.times is not None, graph.fitted_counts
        per_pass = max(1, _VALUES_PER_PASS // (max(map(len, graph.node_types)) * width))
        for first in range(0, VIEWS, per_pass):
            group = range(first, min(first + per_pass, VIEWS))
            picks = [self._pick(graph, number, group) for number in range(len(graph.node_types))]
            source = np.stack([_visible(train, views, view, timed) for view in group], axis=1)
            usual = np.maximum(source[: fitted[graph.target_type], :, -1].mean(0), 1e-9)
            sent = {graph.target_type: source.reshape(len(source), -1)}
            for path, arrived in average_along([path for own in paths for path in own], sent):
                rows, indices, slots = picks[path.start]
                values = arrived.reshape(len(arrived), len(group), width)[indices, slots] / usual[slots, None]
                amount = values[:, -1:].copy()
                values /= amount + _SHRINKAGE
                values[:, -1:] = np.log2(1 + amount) - 1
                values[:, :-1] /= _typical_size(arrived[: fitted[path.start]], usual)[slots, None]
                self.channels[path.start].columns(paths[path.start].index(path))[rows] = values

    def _pick(self, graph: Graph, number: int, group: range) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows of one type that belong to these views, with their nodes' indices and their places in the group."""
        nodes, views = np.divmod(self._keys[self._firsts[number] : self._firsts[number + 1]], VIEWS)
        rows = np.flatnonzero((views >= group.start) & (views < group.stop))
        return rows, nodes[rows] - graph.offsets[number], views[rows] - group.start

    def rows(self, nodes: np.ndarray, views: np.ndarray) -> list[np.ndarray]:
        """Per type, the rows of `channels` for these pairs, which are sorted by node number."""
        places = np.searchsorted(self._keys, nodes.astype(np.int64) * VIEWS + views)
        return split_by_type(places, self._firsts)


def _visible(train: Labelled, views: np.ndarray, view: int, timed: bool) -> np.ndarray:
    """[targets, classes + 1]: the labels that a view may see, less their mean, and a 1 beside each."""
    shown = views[train.nodes] < view if timed else views[train.nodes] != view
    source = np.zeros((len(views), train.labels.shape[1] + 1), np.float32)
    if shown.any():
        source[train.nodes[shown], :-1] = train.labels[shown] - train.labels[shown].mean(0)
        source[train.nodes[shown], -1] = 1
    return source


def _typical_size(arrived: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """[views]: the root mean square of the shrunk labels, over evenly spaced nodes. Long paths blur them."""
    sample = arrived[:: max(1, len(arrived) // 2000)]
    sample = sample.reshape(len(sample), len(usual), -1)
    shrunk = sample[..., :-1] / (sample[..., -1:] + _SHRINKAGE * usual[:, None])
    return np.sqrt(np.einsum("nvc,nvc->v", shrunk, shrunk) / shrunk[:, 0].size) + 1e-3


def _name(graph: Graph, path: TypePath) -> str:
    return f"labels of {path.describe(graph.type_names)}"
