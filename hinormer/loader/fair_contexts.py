"""Contexts in which relations take turns, and each hop has its share, so that 168 papers crowd out no venue."""

from typing import NamedTuple

import numpy as np

from hinormer.data.graph import Graph
from hinormer.data.paths import relations_of
from hinormer.loader.contexts import PADDING, Contexts, rank_in_group, shuffled_rows

_PLACES_PER_BLOCK = 1 << 17


class _Tokens(NamedTuple):
    """Of many contexts at once. Each is [tokens]."""

    row: np.ndarray
    node: np.ndarray
    parent: np.ndarray
    """Its position."""
    position: np.ndarray

    def only(self, chosen: np.ndarray) -> "_Tokens":
        return _Tokens(*(part[chosen] for part in self))


def sample_fair_contexts(
    graph: Graph,
    targets: np.ndarray,
    size: int,
    depth: int | None,
    fanout: int | None,
    repeats: bool,
    order: np.random.Generator | np.ndarray,
) -> Contexts:
    """As `sample_contexts`, with the `fanout` counted for each relation.

    A hop takes an even share of the places that are left. Within it the relations take turns, and within a relation
    the tokens that it starts from. Places that the last hop leaves go back to the earlier ones.
    """
    sampler = _Sampler(graph, size, depth, fanout, repeats, order)
    contexts = Contexts(np.full((len(targets), size), PADDING, np.int32), np.zeros((len(targets), size), np.int16))
    contexts.nodes[:, 0] = targets
    block = max(1, _PLACES_PER_BLOCK // size // (1 if fanout else size // 8 + 1))
    for first in range(0, len(targets), block):
        sampler.fill(contexts.nodes[first : first + block], contexts.parents[first : first + block])
    return contexts


class _Sampler:
    def __init__(
        self,
        graph: Graph,
        size: int,
        depth: int | None,
        fanout: int | None,
        repeats: bool,
        order: np.random.Generator | np.ndarray,
    ) -> None:
        self.graph, self.size, self.depth, self.fanout, self.repeats = graph, size, depth, fanout, repeats
        self.rng, self.relations = None if isinstance(order, np.ndarray) else order, relations_of(graph)
        self.neighbours = [
            graph.offsets[r.end] + shuffled_rows(r.mean, self.rng or order[graph.offsets[r.end] :])  # type: ignore[index]
            for r in self.relations
        ]

    def fill(self, nodes: np.ndarray, parents: np.ndarray) -> None:
        """Both are [targets, size], and hold the targets so far."""
        count, size, everyone = len(nodes), self.size, np.arange(len(nodes))
        filled, spares = np.ones(count, np.int64), []
        latest = _Tokens(everyone, nodes[:, 0].astype(np.int64), 0 * everyone, 0 * everyone)
        seen = self._keys(latest)

        def place(tokens: _Tokens, places: np.ndarray) -> tuple[_Tokens, _Tokens]:
            """The first of each row's `tokens` take its `places`. Returns those, and the others."""
            rank = rank_in_group(tokens.row)
            taken = tokens._replace(position=filled[tokens.row] + rank).only(chosen := rank < places[tokens.row])
            nodes[taken.row, taken.position], parents[taken.row, taken.position] = taken.node, taken.parent
            filled[:] += np.bincount(taken.row, minlength=count)
            return taken, tokens.only(~chosen)

        for hop in range(self.depth or size):
            if not len(latest.row):
                break
            offered = self._in_turn(latest.only(filled[latest.row] < size), seen, self.fanout if hop else None)
            seen = np.r_[seen, self._keys(offered)]
            hops_left = self.depth - hop if self.depth else 2
            latest, spare = place(offered, -((filled - size) // hops_left))
            spares.append(spare)
        for spare in spares:
            place(spare, size - filled)

    def _keys(self, tokens: _Tokens) -> np.ndarray:
        return tokens.row * self.graph.node_count + tokens.node

    def _in_turn(self, latest: _Tokens, seen: np.ndarray, fanout: int | None) -> _Tokens:
        """The new neighbours of the `latest` tokens, by row, in the order in which they get a place."""
        most = fanout or self.size
        types, local = self.graph.locate(latest.node)
        parts = [(np.empty(0, np.int64),) * 4]
        for number, (relation, neighbours) in enumerate(zip(self.relations, self.neighbours, strict=True)):
            own, starts = np.flatnonzero(types == relation.start), relation.mean.indptr
            first, degree = starts[local[own]], starts[local[own] + 1] - starts[local[own]]
            # One spare candidate stands in for the token that this one was reached from.
            owner = np.repeat(np.arange(len(own)), np.minimum(degree, most + 1))
            begin = self.rng.integers(np.maximum(degree, 1))[owner] if self.rng else 0
            rank = rank_in_group(owner)
            found = neighbours[first[owner] + (rank + begin) % degree[owner]]
            parts.append((own[owner], found, np.full(len(owner), number), rank))
        source, node, relation_of, rank = map(np.concatenate, zip(*parts, strict=True))
        tokens = _Tokens(latest.row[source], node, latest.position[source], rank)

        kept = np.arange(len(node))
        if not self.repeats:  # a node that several tokens offer stays with the one that offers it first
            by_rank = np.argsort(rank.astype(np.int16), kind="stable")
            firsts = np.unique(np.r_[seen, self._keys(tokens)[by_rank]], return_index=True)[1] - len(seen)
            kept = np.sort(by_rank[firsts[firsts >= 0]])
        rank = rank_in_group((relation_of * len(types) + source)[kept])
        kept, rank = kept[rank < most], rank[rank < most]

        group = tokens.row[kept] * len(self.relations) + relation_of[kept]
        by_group = np.argsort(group * most + rank, kind="stable")
        kept, turn = kept[by_group], rank_in_group(group[by_group])
        return tokens.only(kept[np.argsort(tokens.row[kept] * (turn.max(initial=0) + 1) + turn, kind="stable")])
