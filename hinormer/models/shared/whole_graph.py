"""The base of the models that work on the whole graph at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hinormer.data.graph import Graph
from hinormer.data.split import Labelled
from hinormer.loader.neighbourhood import weighted_adjacency
from hinormer.models.base import BaseModel, Batch, Output
from hinormer.models.shared.inputs import InputProjection
from hinormer.models.shared.messages import EdgeAttention
from hinormer.nn.ops import SparseMatrix, dropout
from hinormer.workspace.files import Arrays

_PROCESS_BYTES = 600 << 20


@dataclass(frozen=True, eq=False)
class RowBatch(Batch):
    rows: Tensor


class RowModel(BaseModel):
    """A model whose batches are plain lists of targets."""

    predict: nn.Module

    def embed_rows(self, rows: Tensor) -> Tensor:
        """[rows] indices of targets to [rows, hidden_dim]: what the classifier reads."""
        raise NotImplementedError

    def classify(self, h: Tensor) -> Tensor:
        return self.predict(self.drop(h))

    def drop(self, h: Tensor) -> Tensor:
        return dropout(h, self.settings.dropout, self.training)

    def forward(self, batch: RowBatch) -> Output:
        h = self.embed_rows(batch.rows)
        return Output(self.classify(h), h)

    def _batch(self, nodes: np.ndarray) -> RowBatch:
        return RowBatch(nodes, torch.tensor(nodes, device=self.device))

    def training_batches(self, nodes: np.ndarray) -> list[RowBatch]:
        parts = np.array_split(np.random.default_rng(0).permutation(nodes), self.settings.steps_per_epoch(len(nodes)))
        return [self._batch(part) for part in parts]

    def batches(self, nodes: np.ndarray) -> Iterator[RowBatch]:
        yield self._batch(nodes)

    def edge_attention(self) -> list[EdgeAttention]:
        """Per layer, first to last. Empty for a model that does not attend along edges."""
        return []

    def path_weights(self, index: int) -> dict[str, float]:
        """How a target weighs its meta-paths or its neighbours' types. Empty for a model that does not."""
        return {}


class WholeGraphModel(RowModel):
    """A subclass makes its layers in `build`, and says in `embed` how the targets get their vectors.

    Its settings extend `NetworkSettings`. `self.graph` has no labels, and `self.train_labels` holds the training ones.
    """

    values_per_edge = 0.0
    """For the memory estimate: how many vectors each layer keeps for each edge."""

    def __init__(self, graph: Graph, train: Labelled, settings: Any, seed: int, artifacts: Arrays) -> None:
        super().__init__(graph, train, settings, seed, artifacts)
        self._watched: Tensor | None = None
        self.project = InputProjection(graph, settings.features, settings.hidden_dim, settings.input_gain)
        self.predict = nn.Linear(settings.hidden_dim, max(1, self.out_channels))
        self.build()

    def build(self) -> None:
        """Make the layers. Anything drawn at random that is not a weight belongs in `self.artifacts`."""

    def embed(self) -> Tensor:
        """[targets, hidden_dim]: what the classifier reads."""
        raise NotImplementedError

    def inputs(self) -> Tensor:
        """[nodes, hidden_dim]: every node's features through its own type's linear layer, one type after another."""
        if self._watched is not None:
            return self._watched
        return self.project(self.placed("inputs", self.project.inputs))

    @contextmanager
    def watched_inputs(self) -> Iterator[Tensor]:
        """Within this block the model reads the tensor that is yielded, so that a gradient can be taken at it."""
        self._watched = self.inputs().detach().requires_grad_()
        try:
            yield self._watched
        finally:
            self._watched = None

    def neighbour_mean(self, h: Tensor) -> Tensor:
        """[nodes, width] to the same: the mean over each node's neighbours, of any type."""
        return self.placed("mean", lambda on: SparseMatrix(weighted_adjacency(self.graph, "mean"), on)) @ h

    def by_type(self, h: Tensor) -> list[Tensor]:
        """[nodes, ...] as each type's rows."""
        return list(h.split([len(nodes) for nodes in self.graph.node_types]))

    def targets(self, h: Tensor) -> Tensor:
        """[nodes, ...] to [targets, ...]."""
        return self.by_type(h)[self.graph.target_type]

    def embed_rows(self, rows: Tensor) -> Tensor:
        return self.embed().index_select(0, rows)

    @classmethod
    def memory_needs(cls, graph: Graph, settings: Any) -> dict[str, int]:
        vectors = (
            graph.node_count * (6 + 8 * settings.layers) + cls.values_per_edge * graph.edge_count * settings.layers
        )
        return {
            "the size of the graph": _PROCESS_BYTES + 100 * graph.edge_count,
            "hidden_dim or layers": int(4 * settings.hidden_dim * vectors),
        }
