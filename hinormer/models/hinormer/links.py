"""HINormer for predicting links, which its paper leaves open.

A source's vector is the Transformer's reading of its context. A destination's is its token, and a pair's score is
their dot product, plus a bias for the destination. Each token has a learned vector for its very node added to it.

Each step hides some of a source's links from its context, and raises their softmax among all destinations. So it learns
what it will be asked: to find links that the context does not show.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hinormer.data.graph import Graph
from hinormer.data.links import link_matrix, named_relations
from hinormer.data.split import Labelled
from hinormer.loader import ContextBatch
from hinormer.models.embeddings.shared.negatives import NegativeSampler
from hinormer.models.hinormer import memory
from hinormer.models.hinormer.model import ContextModel
from hinormer.models.hinormer.settings import HINormerSettings
from hinormer.models.self_supervised import SelfSupervised, link_ends
from hinormer.nn.hinormer import Encoded, HINormer
from hinormer.workspace.files import Arrays

_POOL = 2048
_BLOCK = 1 << 15
_MOST_PAIRS = 1 << 29


class LinkModel(ContextModel, SelfSupervised):
    def __init__(self, graph: Graph, train: Labelled, settings: HINormerSettings, seed: int, artifacts: Arrays) -> None:
        super().__init__(graph, train, settings, seed, artifacts)
        self.destination = link_ends(graph, settings)[1]
        self.destinations = graph.global_ids(self.destination)
        links = link_matrix(graph, named_relations(graph)[settings.links])
        self.links = links[graph.global_ids(graph.target_type)]
        """[sources, nodes]."""
        self.bias = nn.Parameter(torch.from_numpy(np.log1p(self.links.sum(0), dtype=np.float32)))

    def build(self, config: dict[str, Any]) -> HINormer:
        return HINormer(self.loader.schema, self.settings.hidden_dim, **config)

    def read(self, batch: ContextBatch, tokens: Encoded | None = None, all_rows: bool = False) -> Tensor:
        """The source's side of the score."""
        return super().read(batch, tokens, all_rows) * self.settings.hidden_dim**-0.5

    def tokens_of(self, nodes: np.ndarray) -> Tensor:
        """[nodes, width], for sorted global ids."""
        blocks = np.array_split(nodes, 1 + len(nodes) // _BLOCK)
        return torch.cat([self.network.structure(self.inputs_of(block, relation_hops=0)) for block in blocks])

    def steps(self) -> int:
        return self.settings.link_steps(len(self._linked))

    @classmethod
    def memory_needs(cls, graph: Graph, settings: HINormerSettings) -> dict[str, int]:
        steps = settings.link_steps(sources := len(graph.target_nodes))
        needs = memory.estimate(graph, settings, sources, steps)
        needs["hidden_dim"] += 32 * graph.node_count * settings.hidden_dim
        needs["batch_size"] += 32 * (sources // steps) * memory.values_per_target(settings) * settings.layers
        return needs

    @cached_property
    def _linked(self) -> np.ndarray:
        return np.flatnonzero(np.diff(self.links.indptr))

    @cached_property
    def sampler(self) -> NegativeSampler:
        return NegativeSampler(self.links.sum(0)[self.destinations] + 1)

    def loss(self, rng: np.random.Generator) -> Tensor:
        sources = rng.choice(self._linked, -(-len(self._linked) // self.steps()), replace=False)
        rows, ends = self.links[sources].nonzero()
        hidden = rng.random(len(rows)) < self.settings.hidden_links
        rows, ends, batch, on = rows[hidden], ends[hidden], self.batch(sources).gathered(), self.device
        count = self.graph.node_count
        masked = np.isin(
            np.arange(len(sources))[:, None] * count + self.contexts.nodes[sources],
            rows.astype(np.int64) * count + ends,
        )
        # What the context reached through a hidden node would give it away.
        parents, everyone = self.contexts.parents[sources], np.arange(len(sources))
        for position in range(1, masked.shape[1]):
            masked[:, position] |= masked[everyone, parents[:, position]]
        masked = np.pad(masked, ((0, 0), (0, len(self.loader.schema.summaries))))
        read = self.read(replace(batch, key_padding_mask=batch.key_padding_mask | torch.from_numpy(masked).to(on)))

        drawn = self.sampler.draw(rng, _POOL)[0]
        nodes, places = np.unique(np.r_[ends, self.destinations[drawn]], return_inverse=True)
        candidates, bias = self.tokens_of(nodes), self.bias[torch.from_numpy(nodes).to(on)]
        real, noise, rows = (
            torch.from_numpy(x).to(on).long() for x in (places[: len(ends)], places[len(ends) :], rows)
        )
        # Each drawn destination stands for as many as it is unlikely to be drawn.
        weights = torch.from_numpy(-np.log(_POOL * self.sampler.chances(drawn))).to(bias)
        rest = (read @ F.embedding(noise, candidates).T + bias.index_select(0, noise) + weights).logsumexp(1)
        scores = (F.embedding(rows, read) * F.embedding(real, candidates)).sum(1) + bias.index_select(0, real)
        return F.softplus(rest.index_select(0, rows) - scores).sum() / max(1, len(rows))

    def _read_all(self) -> list[Tensor]:
        outputs = [self(batch) for batch in self.batches(np.arange(len(self.graph.target_nodes)))]
        return [torch.cat(parts) for parts in zip(*outputs, strict=True)]

    def vectors(self, kind: int) -> Tensor:
        if kind == self.graph.target_type:
            return self._read_all()[1]
        return self.tokens_of(self.graph.global_ids(kind))

    def destination_vectors(self) -> Tensor:
        """[destinations, width + 1], with the bias last."""
        return torch.cat([self.tokens_of(self.destinations), self.bias[self.destinations, None]], dim=1)

    def link_vectors(self, source: int, destination: int) -> tuple[Tensor, Tensor]:
        """Their dot product is the log of the softmax, so that different sources' scores can be compared."""
        sources, destinations = F.pad(self._read_all()[0], (0, 1), value=1), self.destination_vectors()
        # On a large graph, some of the destinations estimate the sum: the same ones for every source.
        every = 1 + len(sources) * len(destinations) // _MOST_PAIRS
        totals = torch.cat([(part @ destinations[::every].T).logsumexp(1, keepdim=True) for part in sources.split(256)])
        return torch.cat([sources, -totals - np.log(every)], dim=1), F.pad(destinations, (0, 1), value=1)
