"""PTE: Predictive Text Embedding through Large-scale Heterogeneous Text Networks (Tang et al., KDD 2015).

Each relation is a bipartite network with LINE's second-order loss, and all are trained jointly, with equal shares of
the samples. The paper's word-label network joins each class to the neighbours of its training nodes. As a document's
vector is the mean of its words', a target's is the mean of its neighbours'.
"""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from hinormer.config import setting
from hinormer.data.walks import DEAD_END
from hinormer.loader.neighbourhood import weighted_adjacency
from hinormer.models.embeddings.shared.base import EmbeddingSettings
from hinormer.models.embeddings.shared.by_relation import RelationEmbedding
from hinormer.models.embeddings.shared.negatives import NegativeSampler
from hinormer.models.embeddings.shared.skip_gram import pair_loss
from hinormer.nn.ops import SparseMatrix


class PTESettings(EmbeddingSettings):
    neighbour_labels: bool = setting(True, "Embedding", "Also learn from the network of training labels.", tuned=True)

    link_defaults = {"neighbour_labels": False}


class PTE(RelationEmbedding):
    def build(self) -> None:
        self.word, self.context = self.table(), self.table()
        self.classes = self.table(self.out_channels)

    @cached_property
    def sampler(self) -> NegativeSampler:
        return NegativeSampler(
            self.graph.adjacency[self.nodes_of(self.graph.target_type)[self.train_labels.nodes]].sum(0)
        )

    def loss(self, rng: np.random.Generator) -> Tensor:
        draws, negatives = list(self.draws(rng)), self.settings.negatives
        givens = self.gathered(self.context, [draw[:1] for draw in draws])
        words = self.gathered(self.word, [draw[1:] for draw in draws])
        losses = [pair_loss(given, real, pool, negatives) for (given,), (real, pool) in zip(givens, words, strict=True)]
        # Of numbers, those above the mean make one class.
        if self.settings.neighbour_labels and (marks := self.train_labels.labels > 0).any():
            rows, classes = rng.choice(np.argwhere(marks), len(draws[0][0])).T
            near = self.walker.step(self.graph.offsets[self.graph.target_type] + self.train_labels.nodes[rows], rng)
            ((real, pool),) = self.gathered(self.word, [(near[near != DEAD_END], self.sampler.draw(rng)[0])])
            losses.append(pair_loss(self.look_up(self.classes, classes[near != DEAD_END]), real, pool, negatives))
        return torch.stack(losses).mean()

    def vectors(self, kind: int) -> Tensor:
        nodes = self.nodes_of(kind)
        if kind != self.graph.target_type:
            return self.look_up(self.word, nodes)
        return (
            self.placed("mean", lambda on: SparseMatrix(weighted_adjacency(self.graph, "mean")[nodes], on)) @ self.word
        )

    def link_vectors(self, source: int, destination: int) -> tuple[Tensor, Tensor]:
        ends = self.look_up(self.context, self.nodes_of(source)), self.look_up(self.word, self.nodes_of(destination))
        return self.with_prior(*ends, self.edges[self.predicted_relation][1], destination)
