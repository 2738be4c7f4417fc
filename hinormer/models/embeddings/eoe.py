"""EOE: Embedding of Embedding, Joint Embedding for Coupled Heterogeneous Networks (Xu et al., WSDM 2017).

An edge within a type has the probability σ(u · v), and one between two types σ(u M v), where M harmonises their
spaces. Pairs without an edge, drawn uniformly, get the opposite. The paper has two types; here each pair has its M.
"""

import numpy as np
import torch
from torch import Tensor, nn

from hinormer.data.graph import Graph
from hinormer.data.metapaths import steps_of
from hinormer.errors import UnfitError
from hinormer.models.embeddings.shared.base import EmbeddingSettings
from hinormer.models.embeddings.shared.by_relation import RelationEmbedding
from hinormer.models.embeddings.shared.skip_gram import pair_loss


class EOESettings(EmbeddingSettings):
    defaults = {"weight_decay": 0.3}

    def check_graph(self, graph: Graph) -> None:
        if all(start == end for start, end in steps_of(graph)):
            raise UnfitError(f"This model couples node types, and {graph.name} has no edge between two of them.")


class EOE(RelationEmbedding):
    noise_power = 0

    def build(self) -> None:
        self.nodes, width = self.table(), self.settings.hidden_dim
        self.changes = nn.ParameterDict(
            {f"{a}-{b}": torch.zeros(width, width) for a, b in steps_of(self.graph) if a < b}
        )

    def harmonised(self, h: Tensor, start: int, end: int) -> Tensor:
        """Vectors of the type `start`, in the space of `end`. M starts as the identity, and moves slowly."""
        if start == end:
            return h
        change = self.changes[f"{start}-{end}"] if start < end else self.changes[f"{end}-{start}"].T
        return h + h @ change / len(change) ** 0.5

    def loss(self, rng: np.random.Generator) -> Tensor:
        rows = self.gathered(self.nodes, list(self.draws(rng)))
        losses = [
            pair_loss(self.harmonised(starts, relation.start, relation.end), ends, pool, self.settings.negatives)
            for relation, (starts, ends, pool) in zip(self.relations, rows, strict=True)
        ]
        return torch.stack(losses).mean()

    def vectors(self, kind: int) -> Tensor:
        return self.look_up(self.nodes, self.nodes_of(kind))

    def link_vectors(self, source: int, destination: int) -> tuple[Tensor, Tensor]:
        return self.harmonised(self.vectors(source), source, destination), self.vectors(destination)
