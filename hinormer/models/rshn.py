"""RSHN: Relation Structure-Aware Heterogeneous Graph Neural Network (Zhu et al., ICDM 2019).

The coarsened line graph has a node for each relation, and joins two by how often a walk takes one after the other. A
GNN on it gives each relation a vector e, which is taken from every message: h_i' = tanh(W (h_i + Σ_j (h_j - e_ij))).
The counts are their exact expectation here, and not sampled.
"""

from typing import Literal

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hinormer.config import setting
from hinormer.data.graph import Graph
from hinormer.data.paths import relations_of
from hinormer.models.shared.messages import messages_into
from hinormer.models.shared.settings import NetworkSettings
from hinormer.models.shared.whole_graph import WholeGraphModel
from hinormer.nn.ops import Linear, SparseMatrix


class RSHNSettings(NetworkSettings):
    edge_layers: int = setting(1, "Network", "Rounds on the coarsened line graph.", (1, 2, 3), ge=1, le=8)
    aggregation: Literal["sum", "mean"] = setting(
        "mean", "Network", "The authors sum the messages, which saturates tanh at a hub."
    )

    defaults = {"layers": 3}
    by_dataset = {
        "dblp": {"features": "target", "input_gain": 10.0, "hidden_dim": 128},
        "imdb": {"input_gain": 1.0},
        "freebase": {"input_gain": 10.0, "layers": 2, "dropout": 0.3},
        "aminer": {"layers": 4, "hidden_dim": 128},
    }
    paper = {"hidden_dim": 32, "layers": 3, "aggregation": "sum"}


def typed_links(graph: Graph) -> tuple[sp.csr_array, np.ndarray]:
    """[nodes, nodes] counts of edges, and [nodes, relations] degrees."""
    own, count = messages_into(graph, range(len(graph.node_types))), len(relations_of(graph))
    real, ones = own.kinds < count, np.ones((own.kinds < count).sum(), np.float32)
    links = sp.csr_array((ones, (own.receivers[real], own.senders[real])), shape=(graph.node_count,) * 2)
    return links, sp.csr_array(
        (ones, (own.receivers[real], own.kinds[real])), shape=(graph.node_count, count)
    ).toarray()


def line_graph(graph: Graph) -> np.ndarray:
    """[relations, relations], symmetric, with 1 as its largest weight."""
    relations, degrees = relations_of(graph), typed_links(graph)[1]
    onward = degrees / np.maximum(degrees.sum(1, keepdims=True), 1)
    counts = np.zeros((len(relations),) * 2, np.float32)
    for number, relation in enumerate(relations):
        counts[number] = onward[relation.mean.indices + graph.offsets[relation.end]].sum(0)
    counts += counts.T
    return counts / counts.max(initial=1e-9)


class RSHN(WholeGraphModel):
    line: Tensor

    def build(self) -> None:
        own = self.settings
        self.register_buffer("line", torch.from_numpy(line_graph(self.graph)), persistent=False)
        self.beta = nn.Parameter(torch.ones(own.edge_layers))
        self.relation = nn.Parameter(torch.randn(len(self.line), own.hidden_dim) * 0.01)
        self.layers = nn.ModuleList(Linear(own.hidden_dim, own.hidden_dim) for _ in range(own.layers))

    def relation_vectors(self) -> Tensor:
        """[relations, width]."""
        x = torch.eye(len(self.line), device=self.device)
        for beta in self.beta:
            weights = (beta * self.line).masked_fill(self.line == 0, -1e9).softmax(1)
            x = (x + weights @ F.normalize(x, dim=1)).relu()
        return x @ self.relation

    def _links(self, device: torch.device) -> tuple[SparseMatrix, Tensor]:
        links, degrees = typed_links(self.graph)
        scale = 1 / np.maximum(degrees.sum(1, keepdims=True), 1) if self.settings.aggregation == "mean" else 1
        return SparseMatrix(sp.csr_array(links * scale), device), torch.from_numpy(degrees * scale).to(device)

    def embed(self) -> Tensor:
        (links, degrees), h = self.placed("links", self._links), self.inputs()
        taken = degrees @ self.relation_vectors()
        for layer in self.layers:
            h = self.drop(h)
            h = layer(h + links @ h - taken).tanh()
        return self.targets(h)
