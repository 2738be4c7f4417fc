"""The base of the methods that learn from single edges, one relation at a time."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from hinormer.data.links import named_relations
from hinormer.data.paths import Relation, relations_of
from hinormer.models.embeddings.shared.base import Embedding
from hinormer.models.embeddings.shared.negatives import NegativeSampler


class RelationEmbedding(Embedding):
    noise_power = 0.75

    @cached_property
    def relations(self) -> list[Relation]:
        return relations_of(self.graph)

    @cached_property
    def edges(self) -> list[tuple[np.ndarray, NegativeSampler]]:
        """For each relation: its pairs [2, edges] of node numbers, and noise by degree at their ends."""
        found, offsets = [], self.graph.offsets
        for relation in self.relations:
            links = relation.mean.tocoo()
            pairs = np.stack([links.row + offsets[relation.start], links.col + offsets[relation.end]])
            degrees = np.bincount(pairs[1], minlength=self.graph.node_count)
            found.append((pairs, NegativeSampler(degrees, power=self.noise_power)))
        return found

    def draws(self, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For each relation, an equal share of a step: some edges' starts and ends, and a pool of noise."""
        count = -(-self.samples // len(self.relations))
        for pairs, sampler in self.edges:
            starts, ends = pairs[:, rng.integers(pairs.shape[1], size=count)]
            yield starts, ends, sampler.draw(rng)[0]

    @property
    def predicted_relation(self) -> int:
        """The place in `relations` of the links to predict."""
        edges = named_relations(self.graph)[self.settings.links]
        ends = self.graph.type_number(edges.source), self.graph.type_number(edges.target)
        fitting = [number for number, relation in enumerate(self.relations) if (relation.start, relation.end) == ends]
        return min(fitting, key=lambda number: self.relations[number].name != edges.name)
