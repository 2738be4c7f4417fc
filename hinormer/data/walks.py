"""The one random walker. It moves many walks a step at a time, and a method says only where each may go."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from hinormer.data.graph import Graph

DEAD_END = -1
"""Where a walk has nowhere to go, and from there on."""


class Walker:
    """Nodes are given by number."""

    def __init__(self, graph: Graph, links: sp.csr_array) -> None:
        links.sort_indices()
        self.offsets, self._links = graph.offsets, links
        # Each array has a last entry for `DEAD_END`, which has no neighbours.
        self._neighbours = np.append(links.indices, DEAD_END).astype(np.int32)
        self.degree = np.append(np.diff(links.indptr), 0)
        self.types = np.append(graph.locate(np.arange(graph.node_count))[0], 0)

    @classmethod
    def of(cls, graph: Graph) -> "Walker":
        """Along any edge, in either direction."""
        return graph.memo("walker", None, lambda: cls(graph, graph.adjacency))

    @cached_property
    def _keys(self) -> np.ndarray:
        count = self._links.shape[0]
        return np.repeat(np.arange(count), self.degree[:-1]) * count + self._links.indices

    @cached_property
    def _bounds(self) -> np.ndarray:
        """[nodes + 1, types + 1]: where each type begins among a node's neighbours."""
        count = self._links.shape[0]
        bounds = np.searchsorted(self._keys, np.arange(count)[:, None] * count + self.offsets)
        return np.pad(bounds, ((0, 1), (0, 0))).astype(self._links.indptr.dtype)

    def counts(self, here: np.ndarray) -> np.ndarray:
        """[..., types]: how many neighbours of each type."""
        return np.diff(self._bounds[here])

    def linked(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        keys = first.astype(np.int64) * self._links.shape[0] + second
        return self._keys.take(np.searchsorted(self._keys, keys), mode="clip") == keys

    def starts(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Nodes that have a neighbour, all equally likely."""
        return self._connected[rng.integers(len(self._connected), size=count)]

    @cached_property
    def _connected(self) -> np.ndarray:
        return np.flatnonzero(self.degree)

    def edges(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """[count, 2]: edges, all equally likely."""
        return np.stack(np.divmod(self._keys[rng.integers(len(self._keys), size=count)], self._links.shape[0]), axis=1)

    def step(self, here: np.ndarray, rng: np.random.Generator, to: np.ndarray | int | None = None) -> np.ndarray:
        """A uniformly drawn neighbour of each: of any type, or of the type `to`."""
        if to is None:
            first, degree = self._links.indptr[here], self.degree[here]
        else:
            first = self._bounds[here, to]
            degree = self._bounds[here, to + 1] - first
        return self._neighbours[np.where(degree > 0, first + (rng.random(here.shape) * degree).astype(np.int64), -1)]

    def step_by_type(self, here: np.ndarray, weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Draw a type by `weights` [walks, types], among those that a node has neighbours of, and then one of those."""
        weights = weights * (self.counts(here) > 0)
        return np.where(weights.any(1), self.step(here, rng, draw_columns(weights, rng)), DEAD_END)

    def walk(self, starts: np.ndarray, length: int, move: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """[starts, length]. `move` gives the next nodes from the walks so far, [starts, steps]."""
        walks = np.empty((len(starts), length), np.int32)
        walks[:, 0] = starts
        for place in range(1, length):
            walks[:, place] = move(walks[:, :place])
        return walks

    def uniform(self, count: int, length: int, rng: np.random.Generator) -> np.ndarray:
        """[count, length]: walks from anywhere, along any edges."""
        return self.walk(self.starts(count, rng), length, lambda so_far: self.step(so_far[:, -1], rng))

    def along(self, starts: np.ndarray, path: Sequence[int], length: int, rng: np.random.Generator) -> np.ndarray:
        """[starts, length]: walks that follow a meta-path, over and over where they are longer than it."""
        return self.walk(
            starts,
            length,
            lambda so_far: self.step(so_far[:, -1], rng, path[1:][(so_far.shape[1] - 1) % (len(path) - 1)]),
        )


def draw_columns(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """[rows]: a column for each row of `weights`, in proportion. A row of zeros gets the first."""
    totals = weights.cumsum(1)
    return (totals > rng.random((len(weights), 1)) * totals[:, -1:]).argmax(1)
