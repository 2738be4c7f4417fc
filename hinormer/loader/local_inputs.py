"""One context's inputs, computed afresh from the graph or from a changed one, with the way that each came.

What was fitted before training stays as it is: bases, means, scales and folds.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hinormer.data.edits import Edits
from hinormer.data.graph import split_by_type
from hinormer.data.reach import Reach
from hinormer.data.split import Labelled
from hinormer.loader.channels import Channel, Channels, Trace
from hinormer.loader.contexts import PADDING
from hinormer.loader.metapath_labels import visible_labels
from hinormer.loader.node_inputs import NodeInputs, raw_features
from hinormer.loader.rows import Rows


@dataclass(frozen=True, eq=False)
class Traced:
    """Some nodes of one type, which are the starts of `reach`."""

    reach: Reach
    traces: dict[Channel, Trace]


class LocalInputs(NodeInputs):
    def __init__(
        self, inputs: NodeInputs, context: np.ndarray, edits: Edits, train: Labelled, folds: np.ndarray
    ) -> None:
        """`context` holds global ids, the target's first, and `folds` every target's fold."""
        vars(self).update(vars(inputs))
        self.fitted_graph, self.edits, self.train, self.folds = inputs.graph, edits, train, folds
        self.target = int(context[0] - self.graph.offsets[self.graph.target_type])
        self.members = split_by_type(np.unique(context[context != PADDING]), self.graph.offsets)
        if self.whole is not None:
            self.largest = inputs.largest
        if edits:
            self.graph = edits.applied(inputs.graph)
            self.raw = raw_features(self.graph, self.options.features) if self.raw else []
            self.whole = None if self.whole is None else self.graph.target_nodes.features

    @cached_property
    def of_target(self) -> Traced:
        kind = self.graph.target_type
        tables = self.features[kind : kind + 1] + (self.labels.channels[kind : kind + 1] if self.labels else [])
        return self._traced(kind, np.array([self.target]), (own for table in tables for own in table.each))

    @cached_property
    def of_neighbours(self) -> list[Traced]:
        """For each type that the context holds."""
        found = []
        for kind, nodes in enumerate(self.members):
            if len(nodes := nodes[(nodes != self.target) | (kind != self.graph.target_type)]):
                channels = (own for each in (self.token_features, self.token_labels) if each for own in each[kind])
                found.append(self._traced(kind, nodes, channels))
        return found

    @cached_property
    def visible_labels(self) -> np.ndarray:
        timed = self.graph.target.times is not None
        return visible_labels(self.train, self.folds, int(self.folds[self.target]), timed)

    def _traced(self, kind: int, nodes: np.ndarray, channels: Iterable[Channel]) -> Traced:
        reach, traces = Reach(self.graph, kind, nodes, self.edits), {}
        features, labels = self.options.feature_transform(self.graph), self.options.label_transform()
        for channel in channels:
            if channel.kind == "labels":
                sent = self.visible_labels[reach.at(channel.path).nodes]
                traces[channel] = labels.trace(channel, reach, sent, int(self.folds[self.target]))
            elif channel.kind == "features":
                traces[channel] = features.trace(
                    channel, reach, self._sent(channel.path.end, reach.at(channel.path).nodes)
                )
            else:
                traces[channel] = features.trace_edges(channel, reach)
        return Traced(reach, traces)

    def reads_stored(self, kind: int) -> bool:
        return self.options.features == "stored" and self.graph.node_types[kind].features is not None

    def usual_features(self, kind: int) -> np.ndarray:
        """[features]: the means that a type's were centred by."""
        graph = self.fitted_graph
        features = graph.node_types[kind].features
        assert features is not None
        return graph.memo(
            f"usual features {kind}", None, lambda: features[: graph.fitted_counts[kind]].mean(0, np.float64)
        )

    @cached_property
    def _sources(self) -> dict[int, np.ndarray]:
        return self.options.feature_transform(self.fitted_graph).kept_sources(self.fitted_graph, self.bases)

    def _sent(self, kind: int, nodes: np.ndarray) -> np.ndarray:
        """These rows of `MetapathFeatures.sources`, with any changed features."""
        graph, sent = self.fitted_graph, self._sources[kind][nodes]
        for number, row in self.edits.features.items() if self.reads_stored(kind) else ():
            if (met := nodes + graph.offsets[kind] == number).any():
                sent[met, :-1] += (row - graph.node_types[kind].features[nodes[met]]) @ self.bases[kind]  # type: ignore[index]
        return sent

    def _rows(self, table: Channels, kind: int, nodes: np.ndarray, read: list[Channel] | None = None) -> Rows:
        local = Channels.zeros(table.each, len(self.members[kind]))
        for group in (group for group in (self.of_target, *self.of_neighbours) if group.reach.kind == kind):
            rows = np.searchsorted(self.members[kind], group.reach.starts)
            for channel in (channel for channel in table.each if channel in group.traces):
                local.values[rows, local.span(channel)] = group.traces[channel].values
        return Rows.of(local, np.searchsorted(self.members[kind], nodes), read)

    def _feature_rows(self, rows: list[np.ndarray]) -> list[Rows]:
        return [self._rows(table, n, rows[n], self.token_features[n]) for n, table in enumerate(self.features)]

    def _label_rows(self, n_id: np.ndarray, folds: np.ndarray) -> list[Rows]:
        rows, tables = split_by_type(n_id, self.graph.offsets), self.labels.channels if self.labels else []
        return [self._rows(table, n, rows[n], self.token_labels[n]) for n, table in enumerate(tables)]

    def _summary_rows(self, targets: np.ndarray, folds: np.ndarray) -> list[Rows]:
        kind = self.graph.target_type
        tables = [self.features[kind], *([self.labels.channels[kind]] if self.labels else [])]
        return [self._rows(table, kind, targets) for table in tables]
