"""HeteSpaceyWalk: A Heterogeneous Spacey Random Walk for Heterogeneous Information Network Embedding (He et al., 2019).

The meta-paths, together a meta-graph, give a second-order table: which type follows which two. With the probability
alpha, a walk forgets the type that it came from, and draws one by how often it has been in each, plus one. So it can
skip parts of a path, or change paths.
"""

from functools import cached_property

import numpy as np

from hinormer.config import setting
from hinormer.data.walks import draw_columns
from hinormer.models.embeddings.shared.walking import GuidedEmbedding, GuidedSettings


class SpaceySettings(GuidedSettings):
    alpha: float = setting(
        0.8, "Walks", "The chance of forgetting the type before.", (0.0, 0.2, 0.5, 0.8, 1.0), tuned=True, ge=0, le=1
    )


class Spacey(GuidedEmbedding):
    typed_noise = True

    @cached_property
    def follows(self) -> np.ndarray:
        """[type before, type now, next type] booleans."""
        table = np.zeros((len(self.graph.node_types),) * 3, bool)
        for path in self.paths:
            cycle = np.array(path[:-1])
            table[np.roll(cycle, 1), cycle, np.roll(cycle, -1)] = True
        return table

    def walks(self, count: int, rng: np.random.Generator) -> np.ndarray:
        walker, rows, offsets = self.walker, np.arange(count), self.graph.offsets
        homes = rng.choice([path[0] for path in self.paths], count)
        visits, leads_to = np.ones((count, len(self.follows))), self.follows.sum(2).T > 0

        def move(so_far: np.ndarray) -> np.ndarray:
            now = walker.types[so_far[:, -1]]
            visits[rows, now] += 1
            before = draw_columns(visits * leads_to[now], rng)
            if so_far.shape[1] > 1:
                before = np.where(rng.random(count) < self.settings.alpha, before, walker.types[so_far[:, -2]])
            return walker.step_by_type(so_far[:, -1], self.follows[before, now], rng)

        return walker.walk(rng.integers(offsets[homes], offsets[homes + 1]), self.settings.walk_length, move)
