"""GATNE-T: Representation Learning for Attributed Multiplex Heterogeneous Network (Cen et al., KDD 2019).

Under the edge type r, a node's vector is b + M_r U softmax(w_r · tanh(W_r U)), scaled to length 1. b is its base
vector, and U has a column for each edge type: the mean of its neighbours' edge vectors under that type, over all of
them and not a sample. Each edge type has walks of its own. The embedding is the mean over edge types.
"""

from functools import partial

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hinormer.config import setting
from hinormer.data.graph import Graph
from hinormer.data.links import link_matrix, named_relations
from hinormer.data.paths import row_means
from hinormer.data.walks import Walker
from hinormer.errors import UnfitError
from hinormer.models.embeddings.shared.base import Embedding
from hinormer.models.embeddings.shared.negatives import NegativeSampler
from hinormer.models.embeddings.shared.skip_gram import walk_losses
from hinormer.models.embeddings.shared.walking import WalkSettings
from hinormer.nn.ops import SparseMatrix

MAX_LAYERS = 16


def layers_of(graph: Graph) -> list[sp.csr_array]:
    """[nodes, nodes] for each edge type. One and its reverse are the same."""

    def distinct() -> list[sp.csr_array]:
        layers: list[sp.csr_array] = []
        for links in (link_matrix(graph, edges) for edges in graph.edge_types):
            if links.nnz and all((links != other).nnz for other in layers):
                layers.append(links)
        return layers

    return graph.memo("layers", None, distinct)


class GATNESettings(WalkSettings):
    edge_dim: int = setting(
        10, "Embedding", "The width of a node's vector for each edge type.", (4, 10, 20), ge=1, le=256
    )

    defaults = {"walk_length": 10, "window": 5}

    def check_graph(self, graph: Graph) -> None:
        if not 2 <= (count := len(layers_of(graph))) <= MAX_LAYERS:
            raise UnfitError(f"This model needs from 2 to {MAX_LAYERS} edge types, and {graph.name} has {count}.")


class GATNE(Embedding):
    values_per_sample = 300

    def build(self) -> None:
        self.layers, own = layers_of(self.graph), self.settings
        self.walkers = [Walker(self.graph, links) for links in self.layers]
        self.samplers = [NegativeSampler(walker.degree[:-1]) for walker in self.walkers]
        self.base, self.context = self.table(), self.table()
        self.edge = self.table(len(self.layers) * self.graph.node_count, own.edge_dim)
        self.attend = nn.ModuleList(
            nn.Sequential(
                nn.Linear(own.edge_dim, 2 * own.edge_dim, bias=False),
                nn.Tanh(),
                nn.Linear(2 * own.edge_dim, 1, bias=False),
            )
            for _ in self.layers
        )
        self.widen = nn.ModuleList(nn.Linear(own.edge_dim, own.hidden_dim, bias=False) for _ in self.layers)

    def neighbourhoods(self) -> Tensor:
        """[nodes, edge types, edge_dim]: U."""
        means = self.placed(
            "means", lambda on: SparseMatrix(sp.block_diag([row_means(links) for links in self.layers], "csr"), on)
        )
        return (means @ self.edge).view(len(self.layers), self.graph.node_count, -1).transpose(0, 1)

    def under(self, layer: int, around: Tensor, nodes: np.ndarray) -> Tensor:
        """[..., width], from `around` [nodes, edge types times edge_dim]."""
        own = self.look_up(around, nodes).unflatten(-1, (len(self.layers), -1))
        mixed = (self.attend[layer](own).softmax(-2) * own).sum(-2)
        return F.normalize(self.look_up(self.base, nodes) + self.widen[layer](mixed), dim=-1)

    def loss(self, rng: np.random.Generator) -> Tensor:
        around, own, losses = self.neighbourhoods().flatten(1), self.settings, []
        for layer, (walker, sampler) in enumerate(zip(self.walkers, self.samplers, strict=True)):
            walks = walker.uniform(self.samples, own.walk_length, rng)
            centres, contexts = partial(self.under, layer, around), partial(self.look_up, self.context)
            losses.append(
                walk_losses(walks, centres, contexts, sampler, sampler.draw(rng), own.window, own.negatives).mean
            )
        return torch.stack(losses).mean()

    def vectors(self, kind: int) -> Tensor:
        around = self.neighbourhoods().flatten(1)
        return torch.stack([self.under(layer, around, self.nodes_of(kind)) for layer in range(len(self.layers))]).mean(
            0
        )

    def link_vectors(self, source: int, destination: int) -> tuple[Tensor, Tensor]:
        own = link_matrix(self.graph, named_relations(self.graph)[self.settings.links])
        layer = [(links != own).nnz for links in self.layers].index(0)
        sources = self.under(layer, self.neighbourhoods().flatten(1), self.nodes_of(source))
        return self.with_prior(
            sources, self.look_up(self.context, self.nodes_of(destination)), self.samplers[layer], destination
        )
