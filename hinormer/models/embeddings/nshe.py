"""NSHE: Network Schema Preserving Heterogeneous Information Network Embedding (Zhao et al., IJCAI 2020).

Each type's features are projected, and graph convolutions give vectors of length 1. One loss keeps edges, by
skip-gram. The other keeps instances of the schema, which have a node of every type: for each type, an MLP reads that
node and an encoding of the others, and tells whether the node was swapped for noise.
"""

from functools import cached_property
from typing import Literal

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hinormer.config import setting
from hinormer.data.graph import Graph
from hinormer.data.metapaths import sample_tree, schema_tree
from hinormer.data.paths import row_means
from hinormer.data.walks import DEAD_END
from hinormer.errors import UnfitError
from hinormer.models.embeddings.shared.base import Embedding, EmbeddingSettings
from hinormer.models.embeddings.shared.negatives import NegativeSampler
from hinormer.models.embeddings.shared.skip_gram import pair_loss
from hinormer.models.shared.inputs import InputProjection
from hinormer.nn.ops import Linear, SparseMatrix

_CONTEXT_DIM = 16


class NSHESettings(EmbeddingSettings):
    layers: int = setting(1, "Embedding", "Graph convolutions.", (1, 2, 3), tuned=True, ge=1, le=8)
    beta: float = setting(
        1.0, "Embedding", "The weight of the schema's loss.", (0.0, 0.1, 1.0, 10.0), tuned=True, ge=0, le=1000
    )
    features: Literal["stored", "identity"] = setting(
        "stored", "Embedding", "Use the graph's features, or only each node's identity."
    )

    defaults = {"lr": 0.01, "steps": 20}

    def check_graph(self, graph: Graph) -> None:
        if len(schema_tree(graph, graph.target_type, 1)) < 2:
            raise UnfitError(f"This model needs a schema that joins {graph.target.node_type} to another type.")


class NSHE(Embedding):
    def build(self) -> None:
        graph, width = self.graph, self.settings.hidden_dim
        self.tree = schema_tree(graph, graph.target_type, len(graph.node_types))
        self.project = InputProjection(graph, self.settings.features, width, 1)
        self.layers = nn.ModuleList(Linear(width, width) for _ in range(self.settings.layers))
        self.encode = nn.ModuleList(nn.Linear(width, _CONTEXT_DIM) for _ in self.tree)
        read = width + _CONTEXT_DIM * (len(self.tree) - 1)
        self.classify = nn.ModuleList(
            nn.Sequential(nn.Linear(read, 32), nn.ReLU(), nn.Linear(32, 1)) for _ in self.tree
        )

    @cached_property
    def sampler(self) -> NegativeSampler:
        return NegativeSampler(self.walker.degree[:-1])

    def everyone(self) -> Tensor:
        """[nodes, width]."""
        graph = self.graph
        h = self.project(self.placed("inputs", self.project.inputs))
        mean = self.placed(
            "mean",
            lambda on: SparseMatrix(row_means(graph.adjacency + sp.eye_array(graph.node_count, format="csr")), on),
        )
        for number, layer in enumerate(self.layers):
            h = layer(mean @ (h.relu() if number else h))
        return F.normalize(h)

    def schema_loss(self, h: Tensor, instances: np.ndarray, swaps: np.ndarray) -> Tensor:
        """Both are [instances, types]. A type that an instance lacks is read as zeros, and not judged."""
        present = self.tensor(instances.T != DEAD_END)[..., None]
        real, fake = self.look_up(h, np.stack([instances.T, swaps.T])) * present
        encoded, total = [encode(own) for encode, own in zip(self.encode, real, strict=True)], h.new_zeros(())
        for place, classify in enumerate(self.classify):
            others = encoded[:place] + encoded[place + 1 :]
            yes, no = (classify(torch.cat([own[place], *others], dim=1)) for own in (real, fake))
            total = total + ((F.softplus(-yes) + F.softplus(no)) * present[place]).sum()
        return total / present.sum()

    def loss(self, rng: np.random.Generator) -> Tensor:
        h, (starts, ends) = self.everyone(), self.walker.edges(self.samples, rng).T
        ((centres, real, noise),) = self.gathered(h, [(starts, ends, self.sampler.draw(rng)[0])])
        instances = sample_tree(self.graph, self.tree, self.samples // 4 + 1, rng)
        offsets, kinds = self.graph.offsets, np.array(list(self.tree))
        swaps = rng.integers(offsets[kinds], offsets[kinds + 1], instances.shape)
        edges = pair_loss(centres, real, noise, self.settings.negatives)
        return edges + self.settings.beta * self.schema_loss(h, instances, swaps)

    def vectors(self, kind: int) -> Tensor:
        return self.look_up(self.everyone(), self.nodes_of(kind))

    def link_vectors(self, source: int, destination: int) -> tuple[Tensor, Tensor]:
        ((sources, destinations),) = self.gathered(
            self.everyone(), [(self.nodes_of(source), self.nodes_of(destination))]
        )
        return self.with_prior(sources, destinations, self.sampler, destination)
