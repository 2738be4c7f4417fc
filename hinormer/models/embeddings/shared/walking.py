"""The base of the methods that run skip-gram over walks."""

from functools import cached_property
from typing import Any

import numpy as np
from torch import Tensor

from hinormer.config import setting
from hinormer.data.graph import Graph
from hinormer.data.metapaths import TypeSequence, name_of, read_metapaths
from hinormer.data.walks import DEAD_END
from hinormer.errors import UnfitError
from hinormer.models.embeddings.shared.base import Embedding, EmbeddingSettings
from hinormer.models.embeddings.shared.negatives import POOL, NegativeSampler
from hinormer.models.embeddings.shared.skip_gram import WalkLosses, walk_losses
from hinormer.models.self_supervised import link_ends

PILOT_STEPS = 30


class WalkSettings(EmbeddingSettings):
    walk_length: int = setting(30, "Walks", "Nodes in a walk.", (5, 10, 20, 30, 50, 80), ge=2, le=500)
    window: int = setting(
        6,
        "Walks",
        "How far apart in a walk two nodes still count as near.",
        (1, 2, 4, 6, 8, 12),
        tuned=True,
        ge=1,
        le=100,
    )

    def samples(self, graph: Graph) -> int:
        return self.batch_size if isinstance(self.batch_size, int) else max(32, graph.node_count // 80)


class GuidedSettings(WalkSettings):
    metapaths: str = setting(
        "auto", "Walks", "By type name, such as author-paper-author; several parted by ;. Or auto.", max_length=4000
    )

    def paths(self, graph: Graph) -> list[TypeSequence]:
        return [path for path in read_metapaths(graph, self.metapaths, link_ends(graph, self)) if len(path) > 1]

    def check_graph(self, graph: Graph) -> None:
        super().check_graph(graph)
        paths = self.paths(graph)
        for kind in set(link_ends(graph, self)) - {kind for path in paths for kind in self.embedded(path)}:
            given = "; ".join(name_of(graph, path) for path in paths) or "none"
            raise UnfitError(f"No meta-path would give {graph.type_names[kind]} a vector. They are: {given}.")

    def embedded(self, path: TypeSequence) -> TypeSequence:
        """The types that a path gives vectors to."""
        return path


class WalkEmbedding(Embedding):
    """A subclass gives `walks`. Each node has a vector as a centre, which is its embedding, and one as a context."""

    typed_noise = False
    """Whether a pair's negatives are of its context's type."""

    def build(self) -> None:
        self.centre, self.context = self.table(), self.table()

    def walks(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """[count, walk_length] node numbers."""
        raise NotImplementedError

    def centres(self, nodes: np.ndarray) -> Tensor:
        return self.look_up(self.centre, nodes)

    def contexts(self, nodes: np.ndarray) -> Tensor:
        return self.look_up(self.context, nodes)

    def similarity(self, products: Tensor) -> Tensor:
        return products

    @cached_property
    def sampler(self) -> NegativeSampler:
        """By how often some first walks visit each node."""
        visits = self.walks(PILOT_STEPS * self.samples, np.random.default_rng(self.seed))
        frequencies = np.bincount(visits[visits != DEAD_END], minlength=self.graph.node_count)
        # Some nodes of the visited types are missed by chance, and must still be drawn.
        missed = (self.walker.degree > 0) & np.isin(self.walker.types, self.walker.types[np.flatnonzero(frequencies)])
        return NegativeSampler(frequencies + 0.5 * missed[:-1], self.graph.offsets if self.typed_noise else None)

    def losses(self, walks: np.ndarray, rng: np.random.Generator) -> WalkLosses:
        own = self.settings
        return walk_losses(
            walks,
            self.centres,
            self.contexts,
            self.sampler,
            self.sampler.draw(rng),
            own.window,
            own.negatives,
            self.similarity,
        )

    def loss(self, rng: np.random.Generator) -> Tensor:
        return self.losses(self.walks(self.samples, rng), rng).mean

    def vectors(self, kind: int) -> Tensor:
        return self.centres(self.nodes_of(kind))

    def link_vectors(self, source: int, destination: int) -> tuple[Tensor, Tensor]:
        ends = self.centres(self.nodes_of(source)), self.contexts(self.nodes_of(destination))
        return self.with_prior(*ends, self.sampler, destination)

    @classmethod
    def memory_needs(cls, graph: Graph, settings: Any) -> dict[str, int]:
        groups = len(graph.node_types) if cls.typed_noise else 1
        per_place = 8 * settings.hidden_dim + 8 * settings.walk_length + 5 * POOL * groups
        return super().memory_needs(graph, settings) | {
            "batch_size": 0,
            "walk_length or batch_size": 4 * per_place * settings.walk_length * settings.samples(graph),
        }


class GuidedEmbedding(WalkEmbedding):
    """Its walks follow meta-paths, each path getting an equal share of them."""

    @cached_property
    def paths(self) -> list[TypeSequence]:
        return self.settings.paths(self.graph)

    def walks_along(self, path: TypeSequence, count: int, length: int, rng: np.random.Generator) -> np.ndarray:
        starts = rng.integers(self.graph.offsets[path[0]], self.graph.offsets[path[0] + 1], size=count)
        return self.walker.along(starts, path, length, rng)

    def walks(self, count: int, rng: np.random.Generator) -> np.ndarray:
        each = -(-count // len(self.paths))
        return np.vstack([self.walks_along(path, each, self.settings.walk_length, rng) for path in self.paths])
