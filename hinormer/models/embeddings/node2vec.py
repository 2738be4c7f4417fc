"""node2vec: Scalable Feature Learning for Networks (Grover and Leskovec, KDD 2016).

Having come from t, a walk goes back to t with weight 1/p, to a neighbour of t with weight 1, and further with 1/q. It
is blind to types. Steps are drawn by rejection, which is exact and needs no table for each edge.
"""

import numpy as np

from hinormer.config import setting
from hinormer.models.embeddings.shared.walking import WalkEmbedding, WalkSettings

_STOPS = (0.25, 0.5, 1.0, 2.0, 4.0)


class Node2VecSettings(WalkSettings):
    p: float = setting(2.0, "Walks", "Higher makes going back rarer.", _STOPS, tuned=True, ge=0.1, le=10)
    q: float = setting(0.5, "Walks", "Higher keeps a walk near where it was.", _STOPS, tuned=True, ge=0.1, le=10)


class Node2Vec(WalkEmbedding):
    def walks(self, count: int, rng: np.random.Generator) -> np.ndarray:
        walker, back, away = self.walker, 1 / self.settings.p, 1 / self.settings.q

        def move(so_far: np.ndarray) -> np.ndarray:
            here = so_far[:, -1]
            chosen, pending = walker.step(here, rng), np.flatnonzero((walker.degree[here] > 1) & (so_far.shape[1] > 1))
            while len(pending):
                before, tried = so_far[pending, -2], chosen[pending]
                weight = np.where(tried == before, back, np.where(walker.linked(before, tried), 1, away))
                pending = pending[rng.random(len(pending)) * max(back, 1, away) >= weight]
                chosen[pending] = walker.step(here[pending], rng)
            return chosen

        return walker.walk(walker.starts(count, rng), self.settings.walk_length, move)
