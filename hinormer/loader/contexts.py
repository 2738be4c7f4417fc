"""Context sampling (Sect. 4.1): the sequence of nearby nodes that the Transformer reads for a target."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

PADDING = -1
_COMPARISONS_PER_BLOCK = 1 << 24


@dataclass(frozen=True, eq=False)
class Contexts:
    nodes: np.ndarray
    """[targets, size] global ids, the target first, `PADDING` last."""
    parents: np.ndarray
    """[targets, size]: the position of the token through which each was reached."""


def hops_of(parents: np.ndarray) -> np.ndarray:
    """From some rows of `Contexts.parents`: the steps from the target to each token."""
    hops = np.zeros_like(parents)
    for position in range(1, parents.shape[1]):
        hops[:, position] = hops[np.arange(len(parents)), parents[:, position]] + 1
    return hops


def sample_contexts(
    adjacency: sp.csr_array,
    targets: np.ndarray,
    size: int,
    depth: int | None,
    fanout: int | None,
    repeats: bool,
    order: np.random.Generator | np.ndarray,
) -> Contexts:
    """Walk breadth-first from each target, neighbours in random order, for `depth` hops or until `size` are found.

    With a `fanout`, each token but the target adds at most that many, so that one hub cannot fill the context.
    With `repeats` there is no visited set, as in the authors' program, so a node can fill several positions.
    `order` draws the order or, where no context may depend on another, gives a rank for each node.
    """
    # Shuffled once, a row yields a uniform sample from any starting point, at a cost that ignores a hub's degree.
    neighbours, starts = shuffled_rows(adjacency, order), adjacency.indptr
    contexts = Contexts(np.full((len(targets), size), PADDING, np.int32), np.zeros((len(targets), size), np.int16))
    contexts.nodes[:, 0] = targets
    block = max(1, _COMPARISONS_PER_BLOCK // size**2)
    for first in range(0, len(targets), block):
        nodes, parents = contexts.nodes[first : first + block], contexts.parents[first : first + block]
        hops, filled = np.zeros_like(parents), np.ones(len(nodes), np.int64)
        for position in range(size - 1):
            rows = np.flatnonzero((position < filled) & (filled < size) & (hops[:, position] < (depth or size)))
            if not len(rows):
                break
            current = nodes[rows, position]
            degree = starts[current + 1] - starts[current]
            most = fanout if fanout and position else size
            # Spare candidates stand in for those that the context holds already. `size` of them are always enough.
            owner = np.repeat(np.arange(len(rows)), np.minimum(degree, min(size, 2 * most + 1)))
            begin = 0 if isinstance(order, np.ndarray) else order.integers(np.maximum(degree, 1))[owner]
            step = (rank_in_group(owner) + begin) % degree[owner]
            found, row = neighbours[starts[current][owner] + step], rows[owner]
            if not repeats:
                fresh = (nodes[row, : filled[rows].max()] != found[:, None]).all(1)
                found, row = found[fresh], row[fresh]
            rank = rank_in_group(row)
            slot = filled[row] + rank
            kept = (slot < size) & (rank < most)
            found, row, slot = found[kept], row[kept], slot[kept]
            nodes[row, slot], parents[row, slot], hops[row, slot] = found, position, hops[row, position] + 1
            filled += np.bincount(row, minlength=len(nodes))
    return contexts


def rank_in_group(groups: np.ndarray) -> np.ndarray:
    """0, 1, 2, ... within each run of the sorted `groups`."""
    places = np.arange(len(groups))
    return places - np.maximum.accumulate(places * (np.diff(groups, prepend=-1) != 0))


def shuffled_rows(adjacency: sp.csr_array, order: np.random.Generator | np.ndarray) -> np.ndarray:
    """The matrix's column numbers, with each row's in random order, or in that of the columns' ranks."""
    # Sorting each row by random column numbers carries the real ones along as data.
    if isinstance(order, np.ndarray):
        keys = order[adjacency.indices]
    else:
        keys = order.integers(np.iinfo(np.int32).max, size=adjacency.nnz, dtype=np.int32)
    shape = (adjacency.shape[0], np.iinfo(np.int32).max)
    rows = sp.csr_array((adjacency.indices.copy(), keys, adjacency.indptr), shape=shape)
    rows.sort_indices()
    return rows.data
