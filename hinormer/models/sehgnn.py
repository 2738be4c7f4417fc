"""SeHGNN: Simple and Efficient Heterogeneous Graph Neural Network (Yang et al., AAAI 2023).

Features and training labels are averaged along each meta-path, once. Each path has an MLP of its own, a Transformer
lets a node's paths attend to each other, h' = h + β Σ softmax(q · k) v, and an MLP reads them all. Here wide features
are first reduced by SVD, a node's own label is hidden by folds rather than by zeroing a diagonal, and layer norm
replaces batch norm.
"""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from hinormer.config import SettingInfo, setting
from hinormer.data.graph import Graph
from hinormer.data.split import Labelled
from hinormer.loader.metapath_features import DEGREE, MetapathFeatures
from hinormer.loader.metapath_labels import MetapathLabels, deal_folds
from hinormer.models.shared.settings import RATES, NetworkSettings
from hinormer.models.shared.whole_graph import RowBatch, RowModel
from hinormer.nn.ops import dropout
from hinormer.workspace.files import Arrays

_ROWS_AT_ONCE = 4096


class SeHGNNSettings(NetworkSettings):
    layers: int = setting(2, "Network", "The depth of each path's MLP.", (1, 2, 3), tuned=True, ge=1, le=8)
    features: Literal["stored", "identity"] = setting(
        "stored", "Inputs", "Use the graph's features, or only its links."
    )
    hops: int = setting(4, "Inputs", "The longest path for features.", (1, 2, 3, 4, 5), ge=1, le=16)
    feature_dim: int = setting(
        96, "Inputs", "Columns that each type's features are reduced to.", (32, 64, 96, 128, 256, 512), ge=1, le=1024
    )
    neighbour_labels: bool = setting(True, "Inputs", "Also average the training labels along paths.")
    label_hops: int = setting(4, "Inputs", "The longest path for labels.", (2, 3, 4, 6), ge=1, le=16)
    path_budget: int = setting(
        32, "Inputs", "The most paths of each kind, shortest first.", (8, 16, 32, 64), ge=1, le=512
    )
    input_dropout: float = setting(
        0.3, "Inputs", "The share of inputs zeroed in training.", RATES, tuned=True, ge=0, le=0.99
    )

    defaults = {"epochs": 20, "batch_size": "auto", "lr": 3e-3}
    by_dataset = {
        "dblp": {"layers": 1, "lr": 0.001, "epochs": 40, "dropout": 0.3, "hidden_dim": 128},
        "imdb": {"layers": 1},
        "freebase": {"layers": 1},
        "aminer": {"dropout": 0.3, "hidden_dim": 128},
    }
    paper = {"hidden_dim": 512, "feature_dim": 512, "epochs": 200, "lr": 1e-3, "input_dropout": 0.1}
    paper_by_dataset = {"dblp": {"hops": 2}}

    @classmethod
    def describe(cls) -> list[SettingInfo]:
        return [info for info in super().describe() if info.key != "input_gain"]  # its inputs are standardised


class SeHGNN(RowModel):
    values: Tensor

    def __init__(self, graph: Graph, train: Labelled, settings: SeHGNNSettings, seed: int, artifacts: Arrays) -> None:
        super().__init__(graph, train, settings, seed, artifacts)
        inputs = self._inputs()
        self.names, widest, width = list(inputs), max(x.shape[1] for x in inputs.values()), settings.hidden_dim
        values = np.stack([np.pad(x, ((0, 0), (0, widest - x.shape[1]))) for x in inputs.values()])
        self.register_buffer("values", torch.from_numpy(values), persistent=False)

        sizes = torch.tensor([x.shape[1] for x in inputs.values()])[:, None, None]
        count = len(inputs)
        first = torch.empty(count, widest, width).uniform_(-1, 1) * sizes**-0.5
        later = (torch.empty(count, width, width).uniform_(-1, 1) * width**-0.5 for _ in range(settings.layers - 1))
        self.weights = nn.ParameterList([first, *later])
        self.biases = nn.ParameterList(torch.zeros(count, 1, width) for _ in self.weights)
        self.activations = nn.ModuleList(nn.Sequential(nn.LayerNorm([count, width]), nn.PReLU()) for _ in self.weights)
        self.query, self.key = (nn.Linear(width, max(1, width // 4)) for _ in range(2))
        self.value, self.gain = nn.Linear(width, width), nn.Parameter(torch.zeros(()))
        self.join = nn.Sequential(nn.Linear(count * width, width), nn.LayerNorm(width), nn.PReLU())
        self.predict = nn.Linear(width, self.out_channels)

    def _inputs(self) -> dict[str, np.ndarray]:
        """[targets, columns] for each path."""
        graph, own, artifacts = self.graph, self.settings, self.artifacts
        if "folds" not in artifacts:
            artifacts["folds"] = deal_folds(graph.target, self.train_labels.nodes, np.random.default_rng(self.seed))
        stored = own.features == "stored"
        features = MetapathFeatures(own.feature_dim, own.hops, own.path_budget, stored, own.neighbour_labels, False)
        tables = [features.transform(graph, features.fit(graph, artifacts))[graph.target_type]]
        if own.neighbour_labels:
            alone = graph.global_ids(graph.target_type)[:, None]
            labels = MetapathLabels(own.label_hops, own.path_budget, edge_values=False)
            tables.append(
                labels.fit_transform(graph, self.train_labels, artifacts["folds"], alone).channels[graph.target_type]
            )
        found = {name: table.columns(number) for table in tables for number, name in enumerate(table.names)}
        # A node's own label is always hidden, and degree is not one of SeHGNN's inputs.
        useless = (DEGREE, f"labels of {graph.target.node_type}")
        return {name: x for name, x in found.items() if name not in useless} or {DEGREE: found[DEGREE]}

    def embed_rows(self, rows: Tensor) -> Tensor:
        h = dropout(self.values.index_select(1, rows).float(), self.settings.input_dropout, self.training).transpose(
            0, 1
        )
        for weight, bias, activation in zip(self.weights, self.biases, self.activations, strict=True):
            h = self.drop(activation(torch.baddbmm(bias, h.transpose(0, 1), weight).transpose(0, 1)))
        query, key = self.query(h), self.key(h)
        attention = (query @ key.mT * key.shape[-1] ** -0.5).softmax(-1)
        self.attention = attention.detach()
        return self.join((h + self.gain * (attention @ self.value(h))).flatten(1))

    def batches(self, nodes: np.ndarray) -> Iterator[RowBatch]:
        return (self._batch(nodes[first : first + _ROWS_AT_ONCE]) for first in range(0, len(nodes), _ROWS_AT_ONCE))

    def path_weights(self, index: int) -> dict[str, float]:
        self.embed_rows(torch.tensor([index]))
        return dict(zip(self.names, self.attention[0].mean(0).tolist(), strict=True))

    @classmethod
    def memory_needs(cls, graph: Graph, settings: Any) -> dict[str, int]:
        paths, columns = 2 * settings.path_budget, max(settings.feature_dim, graph.target.width + 1)
        return {
            "the size of the graph": (600 << 20) + 100 * graph.edge_count,
            "path_budget or feature_dim": paths * columns * (graph.node_count + 4 * len(graph.target_nodes)),
            "hidden_dim": 4 * paths * settings.hidden_dim * (18 * settings.hidden_dim + 8 * _ROWS_AT_ONCE),
        }
