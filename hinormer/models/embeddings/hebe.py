"""HEBE: Large-Scale Embedding Learning in Heterogeneous Event Data (Gui et al., ICDM 2016).

A sampled event has one member of each type. A member u scores S(u, C) = u · the mean of the others, and noise pairwise
ranking puts it above noise n of its type: -log σ(S(u, C) - S(n, C)). The event's own node counts as a member.
"""

from functools import cached_property

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from hinormer.data.metapaths import sample_tree
from hinormer.data.walks import DEAD_END
from hinormer.models.embeddings.shared.base import Embedding, EmbeddingSettings
from hinormer.models.embeddings.shared.events import EventSettings
from hinormer.models.embeddings.shared.negatives import NegativeSampler


class HEBESettings(EventSettings):
    unused = (*EmbeddingSettings.unused, "negatives")


class HEBE(Embedding):
    values_per_sample = 60

    def build(self) -> None:
        self.nodes, self.tree = self.table(), self.settings.tree(self.graph)

    @cached_property
    def sampler(self) -> NegativeSampler:
        return NegativeSampler(self.walker.degree[:-1], self.graph.offsets)

    def ranking_loss(self, events: np.ndarray, pools: np.ndarray) -> Tensor:
        """Of `events` [events, members], with `pools` [members, pool]."""
        present = self.tensor(events.T != DEAD_END)[..., None]
        rows = self.look_up(self.nodes, np.c_[events.T, pools])
        members, noise = rows[:, : len(events)] * present, rows[:, len(events) :]
        company = present.sum(0) - 1
        others = (members.sum(0) - members) / company.clamp(min=1)
        lead = (members * others).sum(-1, keepdim=True) - others @ noise.mT
        counted = present & (company > 0)
        return (F.softplus(-lead).mean(-1, keepdim=True) * counted).sum() / counted.sum().clamp(min=1)

    def loss(self, rng: np.random.Generator) -> Tensor:
        events = sample_tree(self.graph, self.tree, self.samples, rng)
        return self.ranking_loss(events, self.sampler.draw(rng)[list(self.tree)])

    def vectors(self, kind: int) -> Tensor:
        return self.look_up(self.nodes, self.nodes_of(kind))

    def link_vectors(self, source: int, destination: int) -> tuple[Tensor, Tensor]:
        return self.with_prior(self.vectors(source), self.vectors(destination), self.sampler, destination)
