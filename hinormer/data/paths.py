"""Metapaths, such as author → paper → venue: listing them from the schema, and averaging values along them."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np
import scipy.sparse as sp

from hinormer.data.edge_values import PairValues
from hinormer.data.graph import Graph

_CANDIDATES_PER_LENGTH = 2000
_LONGEST_WEIGHTED = 4
_MOST_WEIGHTS = 8


@dataclass(frozen=True, eq=False)
class Relation:
    """One step from the nodes of one type to those of another, or of the same."""

    start: int
    end: int
    edge_type: int
    """The same for a relation and its reverse."""
    name: str
    forward: bool
    """Whether it runs as its edge type does."""
    arrow: str
    mean: sp.csr_array
    """[start nodes, end nodes]: each row averages that node's neighbours."""
    values: PairValues | None = None
    plain: "Relation | None" = None
    """Of a step that is weighted by values on its edges: the same step without them."""

    @cached_property
    def weighted(self) -> list["Relation"]:
        """For each column of values, this step with every neighbour weighted by it. A low value counts against."""
        if self.values is None:
            return []
        return [
            replace(self, arrow=f"{self.arrow}[{name}]", mean=self.values.weights(column, self.mean), plain=self)
            for column, name in enumerate(self.values.names[:_MOST_WEIGHTS])
        ]


@dataclass(frozen=True)
class Metapath:
    start: int
    steps: tuple[Relation, ...] = ()

    @property
    def end(self) -> int:
        return self.steps[-1].end if self.steps else self.start

    @property
    def is_weighted(self) -> bool:
        return any(step.plain for step in self.steps)

    @property
    def shortened(self) -> "Metapath":
        """Without its last step."""
        return Metapath(self.start, self.steps[:-1])

    def weighted(self) -> Iterator["Metapath"]:
        """The same path for each column of values on its edges: over the items that a user rated highly, say."""
        for column in range(max((len(step.weighted) for step in self.steps), default=0)):
            yield Metapath(self.start, tuple(s.weighted[column] if column < len(s.weighted) else s for s in self.steps))

    def describe(self, type_names: Sequence[str]) -> str:
        return " ".join([type_names[self.start], *(f"{step.arrow} {type_names[step.end]}" for step in self.steps)])


def relations_of(graph: Graph) -> list[Relation]:
    """Each edge type in both directions. A reverse that the graph already holds counts once."""
    return graph.memo("relations", None, lambda: _relations(graph))


def _relations(graph: Graph) -> list[Relation]:
    found: list[tuple[Relation, sp.csr_array]] = []
    for number, edges in enumerate(filter(len, graph.edge_types)):
        source, target = graph.type_number(edges.source), graph.type_number(edges.target)
        shape = len(graph.node_types[source]), len(graph.node_types[target])
        forward = sp.csr_array((np.ones(len(edges), bool), tuple(edges.pairs)), shape=shape)
        for start, end, arrow, links in ((source, target, "→", forward), (target, source, "←", forward.T.tocsr())):
            values = PairValues.of(edges, arrow == "→")
            same = (
                known for known, own in found if (start, end) == (known.start, known.end) and not (links != own).nnz
            )
            if not any(values is None or values.repeats(known.values) for known in same):
                name = f"{arrow}({edges.name})"
                found.append(
                    (Relation(start, end, number, edges.name, arrow == "→", name, row_means(links), values), links)
                )
    parallel = Counter((relation.start, relation.end) for relation, _ in found)
    return [r if parallel[r.start, r.end] > 1 else replace(r, arrow="→") for r, _ in found]


def row_means(links: sp.csr_array) -> sp.csr_array:
    degree = np.diff(links.indptr)
    weights = np.repeat(1 / np.maximum(degree, 1).astype(np.float32), degree)
    return sp.csr_array((weights, links.indices, links.indptr), shape=links.shape)


def list_paths(
    relations: Sequence[Relation], start: int, ends: Collection[int], hops: int, budget: int
) -> list[Metapath]:
    """At most `budget` paths from `start` to any of `ends`: the shortest, then those over the fewest edge types."""
    # reach[n] holds the types from which n steps can end well, so the search never enters a dead end.
    reach = [set(ends)]
    for _ in range(hops):
        reach.append({relation.start for relation in relations if relation.end in reach[-1]})

    def walks(here: int, left: int) -> Iterator[tuple[Relation, ...]]:
        if left == 0:
            yield ()
            return
        for relation in relations:
            if relation.start == here and relation.end in reach[left - 1]:
                yield from ((relation, *rest) for rest in walks(relation.end, left - 1))

    paths: list[Metapath] = []
    for length in range(hops + 1):
        if start in reach[length] and len(paths) < budget:
            candidates = list(islice(walks(start, length), _CANDIDATES_PER_LENGTH))
            candidates.sort(key=lambda steps: len({step.edge_type for step in steps}))
            paths += [Metapath(start, steps) for steps in candidates]
    return paths[:budget]


def paths_by_type(
    graph: Graph, ends: Collection[int], hops: int, budget: int, edge_values: bool
) -> list[list[Metapath]]:
    """Each type's paths. Types other than the target's only lend it context, and go half as far.

    The budget stretches to three paths per relation of the type, so that a wide schema leaves no relation unused.
    With `edge_values`, up to `budget` more are the shortest paths again, weighted by the values on their edges.
    """
    relations, paths = relations_of(graph), []
    for start in range(len(graph.node_types)):
        reach = hops if start == graph.target_type else (hops + 1) // 2
        least = 1 + 3 * sum(relation.start == start for relation in relations)
        plain = list_paths(relations, start, ends, reach, max(budget, least))
        short = (path for path in plain if edge_values and len(path.steps) <= _LONGEST_WEIGHTED)
        paths.append([*plain, *islice((twin for path in short for twin in path.weighted()), budget)])
    return paths


def average_along(
    paths: Collection[Metapath], values: Mapping[int, np.ndarray]
) -> Iterator[tuple[Metapath, np.ndarray]]:
    """Yield each path with [start nodes, columns]: the mean, step by step, of its end type's `values`.

    Paths that end alike share their products, and only one chain of them is held at a time. Do not change what is
    yielded: longer paths are computed from it.
    """

    def extend(tail: Metapath, averaged: np.ndarray, longer: list[Metapath]) -> Iterator[tuple[Metapath, np.ndarray]]:
        if tail in longer:
            yield tail, averaged
        by_step: dict[Relation, list[Metapath]] = {}
        for path in longer:
            if len(path.steps) > len(tail.steps):
                by_step.setdefault(path.steps[-len(tail.steps) - 1], []).append(path)
        for step, group in by_step.items():
            yield from extend(Metapath(step.start, (step, *tail.steps)), step.mean @ averaged, group)

    for end, own in values.items():
        yield from extend(Metapath(end), own, [path for path in paths if path.end == end])
