"""Training labels averaged along metapaths, such that no node ever meets its own label.

The training nodes are dealt into folds. For each fold the averages are computed from scratch without its labels, their
mean and scale included, and a training node's whole context is read from its own fold's result. Every other node is in
`NO_FOLD`, and reads all the training labels.

A group is dealt whole. Where the nodes have times, the folds follow each other, and each reads only the earlier ones.
"""

from dataclasses import dataclass

import numpy as np

from hinormer.data.graph import Graph, Target, split_by_type
from hinormer.data.paths import Metapath, average_along, paths_by_type
from hinormer.data.reach import Reach
from hinormer.data.split import Labelled
from hinormer.loader.channels import Channel, Channels, Trace
from hinormer.loader.contexts import PADDING

FOLDS = NO_FOLD = 8
FOLD_IDS = FOLDS + 1

# Shrinks an average towards the prior where few labels arrive: by half at this share of the usual amount.
_SHRINKAGE = 0.25
_VALUES_PER_PASS = 1 << 23


def deal_folds(target: Target, train: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """[targets]: each one's fold. They are not stratified, since that would depend on the labels."""
    folds = np.full(len(target.labels), NO_FOLD, np.int8)
    if target.times is not None:
        times = target.times[train]
        folds[train] = np.searchsorted(np.sort(times), times) * FOLDS // max(1, len(train))
    elif target.groups is not None:
        distinct, group = np.unique(target.groups[train], return_inverse=True)
        folds[train] = rng.permutation(len(distinct))[group] % FOLDS
    else:
        folds[train] = rng.permutation(len(train)) % FOLDS
    return folds


@dataclass(frozen=True, eq=False)
class LabelTable:
    """Per type, one channel for each path: the mean label that arrives, and how much arrives."""

    channels: list[Channels]
    keys: np.ndarray
    """[rows of all types], sorted: a node's global id times `FOLD_IDS`, plus the fold that reads it."""
    firsts: np.ndarray
    """[types + 1]: where each type's keys start."""

    def rows(self, nodes: np.ndarray, folds: np.ndarray) -> list[np.ndarray]:
        """Per type, the rows of `channels` for these pairs, which are sorted by global id."""
        return split_by_type(np.searchsorted(self.keys, nodes.astype(np.int64) * FOLD_IDS + folds), self.firsts)


@dataclass(frozen=True)
class MetapathLabels:
    hops: int
    budget: int
    edge_values: bool = True
    zero_where_empty: bool = False
    """Whether a path along which no label arrives gives zero in every column."""

    def paths(self, graph: Graph) -> list[list[Metapath]]:
        return paths_by_type(graph, [graph.target_type], self.hops, self.budget, self.edge_values)

    def fit_transform(self, graph: Graph, train: Labelled, folds: np.ndarray, contexts: np.ndarray) -> LabelTable:
        """Only the pairs of a node and a fold that some of the `contexts` [targets, size] holds get a row."""
        needed = np.zeros((graph.node_count + 1, FOLD_IDS), bool)
        needed[contexts, folds[:, None]] = True
        keys = np.flatnonzero(needed[:PADDING])
        firsts = np.searchsorted(keys, graph.offsets * FOLD_IDS)
        paths, width = self.paths(graph), train.labels.shape[1] + 1
        channels = [
            Channels.zeros(
                [Channel(label_channel(p.describe(graph.type_names)), width, "labels", p) for p in own], rows
            )
            for own, rows in zip(paths, np.diff(firsts).tolist(), strict=True)
        ]

        timed, fitted = graph.target.times is not None, graph.fitted_counts
        per_pass = max(1, _VALUES_PER_PASS // (max(map(len, graph.node_types)) * width))
        for first in range(0, FOLD_IDS, per_pass):
            group = range(first, min(first + per_pass, FOLD_IDS))
            picks = [_pick(own, group) for own in split_by_type(keys, graph.offsets * FOLD_IDS)]
            source = np.stack([visible_labels(train, folds, fold, timed) for fold in group], axis=1)
            usual = np.maximum(source[: fitted[graph.target_type], :, -1].mean(0), 1e-9)
            sent = {graph.target_type: source.reshape(len(source), -1)}
            for path, arrived in average_along([path for own in paths for path in own], sent):
                rows, indices, slots = picks[path.start]
                arrived = arrived.reshape(len(arrived), len(group), width)
                # Long paths blur the labels, so each is scaled by its typical size, over evenly spaced nodes.
                sample = arrived[: fitted[path.start] : max(1, fitted[path.start] // 2000)] / usual[:, None]
                typical = np.sqrt((self._shrunk(sample, path)[..., :-1] ** 2).mean((0, 2))) + 1e-3
                values = self._shrunk(arrived[indices, slots] / usual[slots, None], path)
                values[:, :-1] /= typical[slots, None]
                table, number = channels[path.start], paths[path.start].index(path)
                table.columns(number)[rows] = values
                table.each[number].fitted.update({f"fold {n}": (usual[n - first], typical[n - first]) for n in group})
        return LabelTable(channels, keys, firsts)

    def _shrunk(self, arrived: np.ndarray, path: Metapath) -> np.ndarray:
        """[..., columns + 1], changed in place: from what arrives to the mean label, and the log of the amount."""
        if path.is_weighted:  # weights of both signs leave no amount to divide by
            arrived[..., -1] = 0
            return arrived
        amount = arrived[..., -1:].copy()
        arrived /= amount + _SHRINKAGE
        arrived[..., -1:] = np.log2(1 + amount) - ((amount > 0) if self.zero_where_empty else 1)
        return arrived

    def trace(self, channel: Channel, reach: Reach, sent: np.ndarray, fold: int) -> Trace:
        """`sent` holds the rows of the fold's `visible_labels` that the path reaches."""
        usual, typical = channel.fitted[f"fold {fold}"]
        arrived = reach.at(channel.path).weights.T @ sent
        values = self._shrunk(arrived / usual, channel.path)
        values[:, :-1] /= typical
        return Trace(channel, values, sent, np.divide(values, arrived, np.zeros_like(values), where=arrived != 0))


def _pick(keys: np.ndarray, group: range) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows of one type that belong to these folds, with their nodes' local ids and their places in the group."""
    nodes, folds = np.divmod(keys, FOLD_IDS)
    rows = np.flatnonzero((folds >= group.start) & (folds < group.stop))
    return rows, nodes[rows], folds[rows] - group.start


def visible_labels(train: Labelled, folds: np.ndarray, fold: int, timed: bool) -> np.ndarray:
    """[targets, columns + 1]: the labels that a fold may see, less their mean, and a 1 beside each."""
    shown = folds[train.nodes] < fold if timed else folds[train.nodes] != fold
    source = np.zeros((len(folds), train.labels.shape[1] + 1), np.float32)
    if shown.any():
        centred = train.labels[shown] - train.labels[shown].mean(0, dtype=np.float64)
        if train.labels.dtype != bool:  # numbers come in any units
            centred /= centred.std(0) + 1e-30
        source[train.nodes[shown], :-1], source[train.nodes[shown], -1] = centred, 1
    return source


def label_channel(path: str) -> str:
    return f"labels of {path}"
