"""The fitted inputs of a graph's nodes, from which any of them can be cut."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from hinormer.data.graph import Features, Graph, split_by_type
from hinormer.data.paths import relations_of
from hinormer.loader.batch import ContextBatch, Csr, Hop, Nodes, Schema
from hinormer.loader.channels import Channel, Channels, layout
from hinormer.loader.contexts import PADDING, Contexts
from hinormer.loader.metapath_features import feature_channel
from hinormer.loader.metapath_labels import FOLD_IDS, LabelTable
from hinormer.loader.neighbourhood import Aggregation, plan_hops, weighted_adjacency
from hinormer.loader.options import LoaderOptions
from hinormer.loader.routes import Routes
from hinormer.loader.rows import Rows, SummaryRows
from hinormer.workspace.files import Arrays

_AGGREGATIONS: dict[str, Aggregation] = {"sage": "mean", "gin": "sum"}


def raw_features(graph: Graph, features: str) -> list[Features]:
    """Per type. One-hot for those without any, and for those that `features` (stored, target, identity) omits."""
    return [
        nodes.features
        if features in ("stored", "target" if nodes is graph.target_nodes else "") and nodes.features is not None
        else sp.eye_array(len(nodes), dtype=np.float32, format="csr")
        for nodes in graph.node_types
    ]


def with_ones(x: Features) -> Tensor | Csr:
    """[rows, columns + 1]. The last column multiplies a bias."""
    ones = np.ones((x.shape[0], 1), np.float32)
    if sp.issparse(x):
        return Csr.of(sp.hstack([x, sp.csr_array(ones)], format="csr"))
    return torch.from_numpy(np.hstack([x, ones]))


class NodeInputs:
    def __init__(self, graph: Graph, options: LoaderOptions, labels: LabelTable | None, artifacts: Arrays) -> None:
        self.graph, self.options, self.labels = graph, options, labels
        own = [feature_channel(name) for name in graph.type_names]
        self.bases: dict[int, np.ndarray] = {}
        self.features: list[Channels] = []
        self.raw: list[Features] = []
        if options.structure_encoder == "paths":
            self.bases = (transform := options.feature_transform(graph)).fit(graph, artifacts)
            self.features = transform.transform(graph, self.bases)
        else:
            self.raw = raw_features(graph, options.features)
        self.whole: Any = graph.target_nodes.features if options.reads_whole_features(graph) else None

        label_tables = labels.channels if labels else []
        self.token_features = [self._near(table, options.structure_hops) for table in self.features]
        self.token_labels = [self._near(table, options.label_hops) for table in label_tables]
        """Each of the two has, per type, the channels that a node's token holds."""
        tables = [each[graph.target_type] for each in (self.features, label_tables) if each and options.has_summaries]
        self.summaries = [channel for table in tables for channel in table.each if not channel.is_own]
        self.routes = Routes(graph, options.context_depth, self.summaries)
        self.schema = Schema(
            node_types=graph.type_names,
            num_nodes=graph.node_count,
            features=[*map(layout, self.token_features)]
            or [{n: x.shape[1]} for n, x in zip(own, self.raw, strict=True)],
            own_channels=own,
            labels=[*map(layout, self.token_labels)],
            whole_width=0 if self.whole is None else self.whole.shape[1],
            edge_dim=sum(2 * len(relation.values.names) for relation in relations_of(graph) if relation.values),
            structure_encoder=options.structure_encoder,
            structure_hops=0 if options.structure_encoder in ("paths", "none") else options.structure_hops,
            relation_hops=options.relation_hops if options.relation_encoder else 0,
            relation_residual=options.relation_residual,
            summaries=[channel.width for channel in self.summaries],
            routes=len(self.routes) if options.relation_encoder and options.relation_edges else 0,
        )

    def _near(self, table: Channels, hops: int) -> list[Channel]:
        """Beside summary tokens, a neighbour looks half as far as the target, whatever its type."""
        most = (hops + 1) // 2 if self.options.has_summaries else hops
        return [channel for channel in table.each if len(channel.path.steps) <= most]

    def batch(self, contexts: Contexts, folds: np.ndarray) -> ContextBatch:
        """Of some targets' contexts and their folds [targets], with `Rows` in place of its metapath inputs."""
        numbers, folds = contexts.nodes.astype(np.int64), folds.astype(np.int64) * bool(self.labels)
        mask, targets = numbers == PADDING, numbers[:, 0] - self.graph.offsets[self.graph.target_type]
        # A node has a row for each fold that reads it, and as a target one more, which holds its own features alone.
        alone = (mask | (np.arange(mask.shape[1]) == 0)) & bool(self.summaries)
        keys = (np.where(mask, numbers[:, :1], numbers) * FOLD_IDS + folds[:, None]) * 2 + alone
        distinct, rows = np.unique(keys, return_inverse=True)
        nodes = self.plan(distinct // 2 // FOLD_IDS, distinct // 2 % FOLD_IDS, distinct % 2 == 1)
        summaries = None
        if self.summaries:
            summaries = SummaryRows.of(self._summary_rows(targets, folds), self.summaries)
            mask = np.hstack([mask, summaries.empty()])
        route = torch.from_numpy(self.routes.of(numbers, contexts.parents)) if self.schema.routes else None
        edge_attr = self.edge_attr(numbers, contexts.parents)
        context, key_padding_mask, input_id = map(torch.from_numpy, (rows, mask, targets))
        return ContextBatch(nodes, context, summaries, key_padding_mask, route, edge_attr, input_id, None)

    def plan(
        self,
        n_id: np.ndarray,
        folds: np.ndarray | None = None,
        alone: np.ndarray | None = None,
        structure_hops: int | None = None,
        relation_hops: int | None = None,
    ) -> Nodes:
        """For sorted global ids, each read by one of `folds`. Either count of hops stops its encoder early."""
        graph, kind = self.graph, self.options.structure_encoder
        count = self.schema.structure_hops if structure_hops is None else structure_hops
        adjacency = weighted_adjacency(graph, _AGGREGATIONS.get(kind, "symmetric")) if count else None
        hops, (x_id, *_) = plan_hops(adjacency, n_id, count, with_own=kind in _AGGREGATIONS)
        rows = split_by_type(x_id, graph.offsets)
        x: list[Any] = self._feature_rows(rows) or [with_ones(x[own]) for x, own in zip(self.raw, rows, strict=True)]
        labels = self._label_rows(n_id, folds) if self.labels and folds is not None else []
        if alone is not None and alone.any():
            own = torch.from_numpy(alone[graph.locate(n_id)[0] == graph.target_type])
            for each in filter(None, (x, labels)):
                each[graph.target_type] = replace(each[graph.target_type], alone=own)
        whole_x = None if self.whole is None else Csr.of(self._whole_rows(rows))
        relations = self._relations(n_id, self.schema.relation_hops if relation_hops is None else relation_hops)
        return Nodes(torch.from_numpy(n_id), torch.from_numpy(x_id), x, whole_x, labels, hops, *relations)

    def _feature_rows(self, rows: list[np.ndarray]) -> list[Rows]:
        return [Rows.of(*own) for own in zip(self.features, rows, self.token_features, strict=False)]

    def _label_rows(self, n_id: np.ndarray, folds: np.ndarray) -> list[Rows]:
        assert self.labels
        parts = self.labels.channels, self.labels.rows(n_id, folds), self.token_labels
        return [Rows.of(*own) for own in zip(*parts, strict=True)]

    def _summary_rows(self, targets: np.ndarray, folds: np.ndarray) -> list[Rows]:
        kind = self.graph.target_type
        found = [Rows.of(self.features[kind], targets)]
        if self.labels:
            keys = (targets + self.graph.offsets[kind]) * FOLD_IDS + folds
            places = np.searchsorted(self.labels.keys, keys) - self.labels.firsts[kind]
            found.append(Rows.of(self.labels.channels[kind], places))
        return found

    def _relations(self, n_id: np.ndarray, steps: int) -> tuple[list[Tensor], Tensor, list[Hop]]:
        if not steps:
            return [], torch.empty(0), []
        graph, residual = self.graph, self.options.relation_residual
        aggregation: Aggregation = "mean" if residual else "symmetric"
        adjacency = weighted_adjacency(graph, aggregation)
        type_of = graph.memo("types", None, lambda: graph.locate(np.arange(graph.node_count))[0])
        one_hot = np.eye(len(graph.node_types), dtype=np.float32)
        mix = graph.memo("type mix", aggregation, lambda: adjacency @ one_hot[type_of])
        hops, levels = plan_hops(adjacency, n_id, steps - 1, with_own=residual)
        return [torch.from_numpy(type_of[level]) for level in levels], torch.from_numpy(mix[levels[0]]), hops

    def _whole_rows(self, rows: list[np.ndarray]) -> sp.csr_array:
        number = self.graph.target_type
        own = sp.csr_array(self.whole[rows[number]])
        starts = np.pad(own.indptr, (sum(map(len, rows[:number])), sum(map(len, rows[number + 1 :]))), "edge")
        values = own.data / self.largest[own.indices]
        return sp.csr_array((values, own.indices, starts), (len(starts) - 1, own.shape[1]))

    @cached_property
    def largest(self) -> np.ndarray:
        """[columns]. Each counts for at most 1, whatever its units."""
        fitted = self.whole[: self.graph.fitted_counts[self.graph.target_type]]
        return np.maximum(abs(sp.csr_array(fitted)).max(0).toarray(), 1)

    def edge_attr(self, contexts: np.ndarray, parents: np.ndarray) -> Tensor | None:
        """[targets, tokens, edge_dim]: under each relation with values, those between a token and its parent."""
        if not self.schema.edge_dim:
            return None
        (types, ends), columns = self.graph.locate(contexts), []
        types[:, 0] = -1  # no edge leads to the target, nor to padding, which has this type already
        parent_types, starts = self.graph.locate(np.take_along_axis(contexts, parents.astype(np.int64), 1))
        for relation in relations_of(self.graph):
            if relation.values:
                met = (parent_types == relation.start) & (types == relation.end)
                columns.append(np.zeros((*contexts.shape, 2 * len(relation.values.names)), np.float32))
                columns[-1][met] = relation.values.between(starts[met], ends[met])
        return torch.from_numpy(np.concatenate(columns, -1))
