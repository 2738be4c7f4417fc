"""The one negative sampler. A step draws a small pool, and all its samples share it, so that one product scores it."""

import numpy as np

POOL = 64


class NegativeSampler:
    def __init__(self, frequencies: np.ndarray, bounds: np.ndarray | None = None, power: float = 0.75) -> None:
        """Nodes are drawn in proportion to `frequencies` to the `power`, and apart for each range between `bounds`."""
        self.bounds = np.array([0, len(frequencies)]) if bounds is None else bounds
        self._totals = np.r_[0, np.cumsum(frequencies.astype(np.float64) ** power)]

    @property
    def groups(self) -> int:
        return len(self.bounds) - 1

    def group_of(self, nodes: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.bounds[1:], nodes, side="right")

    def chances(self, nodes: np.ndarray) -> np.ndarray:
        """Of being drawn, over all groups. A node that never is counts as half as likely as the rarest."""
        weights = np.diff(self._totals)
        return np.maximum(weights[nodes], weights[weights > 0].min() / 2) / self._totals[-1]

    def draw(self, rng: np.random.Generator, count: int = POOL) -> np.ndarray:
        """[groups, count] node numbers. Those of a group with no frequency mean nothing."""
        low, high = self._totals[self.bounds[:-1], None], self._totals[self.bounds[1:], None]
        drawn = np.searchsorted(self._totals, low + rng.random((self.groups, count)) * (high - low), side="right") - 1
        return np.minimum(drawn, self.bounds[-1] - 1)
