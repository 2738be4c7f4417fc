"""DeepWalk: Online Learning of Social Representations (Perozzi et al., KDD 2014).

Skip-gram over uniform random walks, blind to types. Negative sampling stands in for the paper's hierarchical softmax.
"""

import numpy as np

from hinormer.models.embeddings.shared.walking import WalkEmbedding, WalkSettings


class DeepWalkSettings(WalkSettings):
    pass


class DeepWalk(WalkEmbedding):
    def walks(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self.walker.uniform(count, self.settings.walk_length, rng)
