"""JUST: Are Meta-Paths Necessary? Revisiting Heterogeneous Graph Embeddings (Hussein et al., CIKM 2018).

After l nodes of one type, a walk stays in it with the probability alpha^l. Otherwise it jumps to another type, drawn
uniformly from those that are not among the last m that it was in, if it can.
"""

import numpy as np

from hinormer.config import setting
from hinormer.models.embeddings.shared.walking import WalkEmbedding, WalkSettings


class JUSTSettings(WalkSettings):
    alpha: float = setting(
        0.5, "Walks", "The first chance of staying in a type.", (0.1, 0.3, 0.5, 0.7, 0.9), tuned=True, ge=0, le=1
    )
    memory: int = setting(2, "Walks", "How many of its latest types a jump avoids.", (1, 2, 3), tuned=True, ge=1, le=16)


class JUST(WalkEmbedding):
    def walks(self, count: int, rng: np.random.Generator) -> np.ndarray:
        walker, kinds = self.walker, np.arange(len(self.graph.node_types))
        latest, stayed = np.full((count, self.settings.memory), -1), np.zeros(count)

        def move(so_far: np.ndarray) -> np.ndarray:
            here = so_far[:, -1]
            jumped = walker.types[here] != latest[:, -1]
            latest[jumped] = np.c_[latest[jumped, 1:], walker.types[here[jumped]]]
            stayed[:] = np.where(jumped, 1, stayed + 1)
            present, own = walker.counts(here) > 0, kinds == latest[:, -1:]
            others = present & ~own
            fresh = others & (kinds != latest[..., None]).all(1)
            stays = (present & own).any(1) & (~others.any(1) | (rng.random(count) < self.settings.alpha**stayed))
            allowed = np.where(stays[:, None], own, np.where(fresh.any(1, keepdims=True), fresh, others))
            return walker.step_by_type(here, allowed, rng)

        return walker.walk(walker.starts(count, rng), self.settings.walk_length, move)
