"""PME: Projected Metric Embedding on Heterogeneous Networks for Link Prediction (Chen et al., KDD 2018).

Each edge type has a space of its own, with d(u, v) = |M u - M v|. The loss is max(0, m + d(u, v)² - d(u, n)²), with
either end of an edge replaced by noise, and no vector is longer than 1. Edge types get equal shares of the samples,
where the paper weighs them by their losses.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hinormer.config import setting
from hinormer.models.embeddings.shared.base import EmbeddingSettings
from hinormer.models.embeddings.shared.by_relation import RelationEmbedding


class PMESettings(EmbeddingSettings):
    margin: float = setting(
        2.0,
        "Embedding",
        "How much further than a neighbour noise must be.",
        (0.5, 1.0, 2.0, 4.0),
        tuned=True,
        gt=0,
        le=100,
    )

    unused = (*EmbeddingSettings.unused, "negatives")


def _within_ball(h: Tensor) -> Tensor:
    return h / h.norm(dim=1, keepdim=True).clamp(min=1)


class PME(RelationEmbedding):
    def build(self) -> None:
        self.nodes, width = self.table(), self.settings.hidden_dim
        self.changes = nn.ParameterDict({str(r.edge_type): torch.zeros(width, width) for r in self.relations})

    def projected(self, h: Tensor, relation: int) -> Tensor:
        """M starts as the identity, and moves slowly."""
        change, h = self.changes[str(self.relations[relation].edge_type)], _within_ball(h)
        return h + h @ change / len(change)

    def loss(self, rng: np.random.Generator) -> Tensor:
        losses = []
        for number, rows in enumerate(self.gathered(self.nodes, list(self.draws(rng)))):
            starts, ends, pool = (self.projected(h, number) for h in rows)
            near = (starts - ends).square().sum(1, keepdim=True)
            far = starts.square().sum(1, keepdim=True) - 2 * starts @ pool.T + pool.square().sum(1)
            losses.append(F.relu(self.settings.margin + near - far).mean())
        return torch.stack(losses).mean()

    def vectors(self, kind: int) -> Tensor:
        return _within_ball(self.look_up(self.nodes, self.nodes_of(kind)))

    def link_vectors(self, source: int, destination: int) -> tuple[Tensor, Tensor]:
        """Their dot product is -d²."""
        u, v = (self.projected(self.vectors(kind), self.predicted_relation) for kind in (source, destination))
        left, right = (-x.square().sum(1, keepdim=True) for x in (u, v))
        return torch.cat([2 * u, left, torch.ones_like(left)], 1), torch.cat([v, torch.ones_like(right), right], 1)
