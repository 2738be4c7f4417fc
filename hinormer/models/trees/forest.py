"""Fitted trees as plain arrays, so that a run holds no pickle and opens under any scikit-learn."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np


class Forest(NamedTuple):
    """Each array but the last two is [trees, nodes]. A tree's root is its first node, and a leaf is its own child."""

    feature: np.ndarray
    threshold: np.ndarray
    blank_goes_right: np.ndarray
    branches: np.ndarray
    """[trees, nodes, 2]: left and right."""
    value: np.ndarray
    """Of a leaf, and of any other node the mean over the training rows that pass it."""
    output: np.ndarray
    """[trees]: the output that each adds to."""
    start: np.ndarray
    """[outputs]."""

    def _steps(self, x: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Level by level, for each pair of row and tree that is not at a leaf: the pair, its node and the next."""
        trees, size = self.feature.shape
        children = (self.branches + size * np.arange(trees)[:, None, None]).ravel()
        feature, threshold, blank_goes_right = (each.ravel() for each in self[:3])
        inner, cells = children[::2] != np.arange(trees * size), x.astype(np.float32).ravel()
        pairs = np.flatnonzero(np.tile(inner[::size], len(x)))
        starts, nodes = pairs // max(trees, 1) * x.shape[1], pairs % max(trees, 1) * size
        while len(pairs):
            values = cells[starts + feature[nodes]]
            right = (values > threshold[nodes]) | (np.isnan(values) & blank_goes_right[nodes])
            following = children[2 * nodes + right]
            yield pairs, nodes, following
            going = np.flatnonzero(inner[following])
            pairs, starts, nodes = pairs[going], starts[going], following[going]

    def predict(self, x: np.ndarray) -> np.ndarray:
        """From [rows, features]: [rows, outputs]."""
        values = np.tile(self.value[:, 0], len(x))
        for pairs, _, following in self._steps(x):
            values[pairs] = self.value.ravel()[following]
        values = values.reshape(len(x), -1)
        return self.start + np.stack([values[:, self.output == n].sum(1) for n in range(len(self.start))], axis=1)

    def contributions(self, x: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """[rows, features], along `directions` [rows, outputs]. Each split gets the change that it makes."""
        found, value = np.zeros(x.size), self.value.ravel()
        for pairs, nodes, following in self._steps(x):
            rows, trees = np.divmod(pairs, len(self.value))
            change = (value[following] - value[nodes]) * directions[rows, self.output[trees]]
            found += np.bincount(rows * x.shape[1] + self.feature.ravel()[nodes], change, x.size)
        return found.reshape(x.shape)

    @classmethod
    def empty(cls, outputs: int) -> "Forest":
        nodes = np.zeros((0, 1), np.int32)
        children, values = np.zeros((0, 1, 2), np.int32), nodes.astype(np.float32)
        return cls(nodes, values, nodes.astype(bool), children, values, nodes[:, 0], np.zeros(outputs, np.float32))
