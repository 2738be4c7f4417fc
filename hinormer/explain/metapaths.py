"""What a meta-path, or a meta-graph of several, does on a graph: its instances, and whom it joins."""

from functools import cached_property, reduce
from itertools import islice, pairwise, takewhile

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hinormer.data.cards import card
from hinormer.data.graph import Graph
from hinormer.data.lookup import find_among
from hinormer.data.metapaths import TypeSequence, closed_paths, name_of, parse_metapaths
from hinormer.data.walks import DEAD_END, Walker
from hinormer.errors import SettingsError
from hinormer.explain.results import describe_nodes
from hinormer.tasks import task_for

_MOST_LISTED = 24
_SAMPLED_NODES = 200
_VALUES_AT_ONCE = 1 << 23
_MOST_WORK = 1 << 32
_TRIES = 300


def list_metapaths(graph: Graph, node_type: str | None = None, most_steps: int = 4) -> pd.DataFrame:
    """The paths from a type back to it, the shortest first, with their counts and label agreement."""
    home = graph.target_type if node_type is None else graph.type_number(node_type)
    paths = [MetaGraph(graph, [path]) for path in islice(closed_paths(graph, home, most_steps), _MOST_LISTED)]
    rows = [(path.name, path.instances, path.label_agreement) for path in paths]
    return pd.DataFrame(rows, columns=["meta-path", "instances", "label agreement"]).astype({"label agreement": float})


def _shared(paths: list[TypeSequence]) -> int:
    """How many types they all begin with."""
    return len(list(takewhile(lambda kinds: len(set(kinds)) == 1, zip(*paths, strict=False))))


class MetaGraph:
    """One meta-path, or several with the same ends. Those share the types that they begin and end with, so that an
    instance of author-paper-term-paper-author & author-paper-venue-paper-author has two papers, a term and a venue.
    """

    def __init__(self, graph: Graph, paths: str | list[TypeSequence]) -> None:
        self.graph, self.paths = graph, parse_metapaths(graph, paths) if isinstance(paths, str) else paths
        self.name = " & ".join(name_of(graph, path) for path in self.paths)
        if len({(path[0], path[-1]) for path in self.paths}) > 1:
            raise SettingsError(f"The paths of a meta-graph must have the same two ends, and {self.name} have not.")
        self.start, self.end = self.paths[0][0], self.paths[0][-1]
        shortest = min(map(len, self.paths))
        self._head = min(_shared(self.paths), shortest - 1)
        self._tail = min(_shared([path[::-1] for path in self.paths]), shortest - self._head)

    def __repr__(self) -> str:
        return " ".join(self.sentences())

    def _repr_html_(self) -> str:
        return card(self.name, self.sentences(), ["such as"], [[line] for line in self.examples(3)])

    def _links(self, start: int, end: int) -> sp.csr_array:
        def block() -> sp.csr_array:
            offsets = self.graph.offsets
            return self.graph.adjacency[offsets[start] : offsets[start + 1], offsets[end] : offsets[end + 1]].astype(
                float
            )

        return self.graph.memo(f"links {start} {end}", None, block)

    def _pushed(self, amounts: np.ndarray, path: TypeSequence) -> np.ndarray:
        """[first type's nodes, ...] to [last type's nodes, ...]."""
        return reduce(lambda x, step: self._links(*step[::-1]) @ x, pairwise(path), amounts)

    def _one_hot(self, kind: int, nodes: np.ndarray) -> np.ndarray:
        return (np.arange(len(self.graph.node_types[kind]))[:, None] == nodes).astype(float)

    def _middle(self, path: TypeSequence) -> TypeSequence:
        return path[self._head - 1 : len(path) - self._tail + 1]

    def counts(self, starts: np.ndarray) -> np.ndarray:
        """[end nodes, starts]: the instances that join each pair."""
        first, amounts = self.paths[0], self._one_hot(self.start, starts)
        if len(self.paths) == 1:
            return self._pushed(amounts, first)
        amounts = self._pushed(amounts, first[: self._head])
        reached = np.flatnonzero(amounts.any(1))
        if len(reached) * self.graph.edge_count > _MOST_WORK:
            raise SettingsError(f"{self.name} forks at too many nodes to count. Let its paths part sooner.")
        joined = np.zeros((len(self.graph.node_types[first[-self._tail]]), len(starts)))
        for block in np.array_split(reached, 1 + len(reached) // self._at_once):
            forks = self._one_hot(first[self._head - 1], block)
            joined += reduce(np.multiply, (self._pushed(forks, self._middle(p)) for p in self.paths)) @ amounts[block]
        return self._pushed(joined, first[-self._tail :])

    @property
    def _at_once(self) -> int:
        return max(8, _VALUES_AT_ONCE // max(map(len, self.graph.node_types)))

    def _sample(self, nodes: np.ndarray) -> np.ndarray:
        return np.random.default_rng(0).permutation(nodes)[: min(_SAMPLED_NODES, self._at_once)]

    @cached_property
    def instances(self) -> float:
        """Those that revisit a node count too. Exact for one path, and for several estimated from a sample of nodes."""
        count = len(self.graph.node_types[self.start])
        if len(self.paths) == 1:
            return float(self._pushed(np.ones(count), self.paths[0]).sum())
        return float(self.counts(self._sample(np.arange(count))).sum(0).mean() * count)

    @cached_property
    def label_agreement(self) -> float | None:
        """For a sample of training nodes, the mean share of their instances to other training nodes that end in a
        label of their own. None where the path joins none."""
        target = self.graph.target
        if {self.start, self.end} != {self.graph.target_type} or not len(target.train):
            return None
        starts = self._sample(target.train)
        counts = self.counts(starts)[target.train] * (target.train[:, None] != starts)
        agree, totals = self._alike(starts), counts.sum(0)
        return float(((counts * agree).sum(0)[totals > 0] / totals[totals > 0]).mean()) if totals.any() else None

    @property
    def chance_agreement(self) -> float | None:
        """The same for training nodes drawn at random."""
        target = self.graph.target
        if not len(target.train):
            return None
        return float(self._alike(self._sample(target.train)).mean())

    def _alike(self, nodes: np.ndarray) -> np.ndarray:
        """[training nodes, nodes] booleans."""
        return task_for(self.graph).label_agreement(self.graph.target, self.graph.target.train, nodes)

    def sentences(self) -> list[str]:
        count = f"about {float(f'{self.instances:.2g}'):,.0f}" if len(self.paths) > 1 else f"{self.instances:,.0f}"
        said = [f"{self.name} has {count} instances."]
        if self.label_agreement is not None:
            said.append(
                f"Training nodes that it joins {task_for(self.graph).agree} {self.label_agreement:.0%} of the time, "
                f"and random ones {self.chance_agreement:.0%}."
            )
        return said

    def _index(self, node: str | int) -> int:
        return find_among(self.graph.node_types[self.start], node)

    def examples(self, count: int = 5, node: str | int | None = None, seed: int = 0) -> list[str]:
        """Some instances by name, from anywhere or from one node. Those that revisit no node come first."""
        graph, first, rng = self.graph, self.paths[0], np.random.default_rng(seed)
        size = len(graph.node_types[self.start])
        starts = rng.integers(size, size=_TRIES) if node is None else np.full(_TRIES, self._index(node))
        walks = Walker.of(graph).along(starts + graph.offsets[self.start], first, len(first), rng)
        whole = list(dict.fromkeys(tuple(walk) for walk in walks.tolist() if DEAD_END not in walk))
        head, tail, lines = self._head, len(first) - self._tail, []
        for walk in sorted(whole, key=lambda walk: -len(set(walk))):
            bridges = [self._bridge(self._middle(path), walk[head - 1], walk[tail], rng) for path in self.paths[1:]]
            if None not in bridges:
                middles = [self._names(nodes) or "directly" for nodes in (walk[head:tail], *bridges)]
                middle = f"({' & '.join(middles)})" if bridges else self._names(walk[head:tail])
                lines.append(" → ".join(filter(None, [self._names(walk[:head]), middle, self._names(walk[tail:])])))
            if len(lines) == count:
                break
        return lines

    def _names(self, numbers: "tuple[int, ...] | None") -> str:
        return " → ".join(describe_nodes(self.graph, np.array(numbers, int))["name"])

    def _bridge(self, path: TypeSequence, start: int, end: int, rng: np.random.Generator) -> tuple[int, ...] | None:
        """The nodes between two others, along one instance of `path` that joins them. None if none does."""
        offsets = self.graph.offsets
        reach = [self._one_hot(path[0], np.array([start - offsets[path[0]]]))[:, 0]]
        for step in pairwise(path):
            reach.append(self._pushed(reach[-1], step))
        here, nodes = end - offsets[path[-1]], []
        if not reach[-1][here]:
            return None
        for place in range(len(path) - 2, 0, -1):
            near = self._links(path[place + 1], path[place])[[here]].indices
            nodes.append((here := rng.choice(near[reach[place][near] > 0])) + offsets[path[place]])
        return tuple(nodes[::-1])

    @property
    def is_symmetric(self) -> bool:
        """Whether it is one path that reads alike from both ends, which PathSim needs."""
        return self.paths == [self.paths[0][::-1]]

    def _loops(self, nodes: np.ndarray) -> np.ndarray:
        """[nodes]: the instances from each back to itself, from the two halves of the path."""
        path, loops = self.paths[0], []
        half = (len(path) + 1) // 2
        for block in np.array_split(nodes, 1 + len(nodes) // self._at_once):
            start = sp.eye_array(len(self.graph.node_types[self.start]), format="csr")[block]
            out = reduce(lambda x, step: x @ self._links(*step), pairwise(path[:half]), start)
            loops.append((out * (out if len(path) % 2 else out @ self._links(path[half], path[half]))).sum(1))
        return np.concatenate(loops)

    def similar(self, node: str | int, count: int = 10) -> pd.DataFrame:
        """The nodes most like this one by PathSim (Sun et al., 2011): twice the instances between two nodes, over
        those from each to itself. Where that is not defined, the nodes with the most instances."""
        index = self._index(node)
        counts = self.counts(np.array([index]))[:, 0]
        others = np.flatnonzero(counts * ((np.arange(len(counts)) != index) | (self.start != self.end)))
        columns = {"instances": counts[others]}
        if self.is_symmetric and counts[index]:
            columns["PathSim"] = 2 * counts[others] / (counts[index] + self._loops(others))
        table = pd.DataFrame(columns, index=others).nlargest(count, list(columns)[::-1])
        named = describe_nodes(self.graph, table.index.to_numpy() + self.graph.offsets[self.end])
        return named.drop(columns="type").join(table.reset_index(drop=True))

    def walk(self, node: str | int, length: int = 13, seed: int = 0) -> pd.DataFrame:
        """One guided walk, which takes the paths by turns and ends where it cannot go on."""
        path = self.paths[0] if self.start != self.end else (self.start, *(kind for p in self.paths for kind in p[1:]))
        start = np.array([self._index(node) + self.graph.offsets[self.start]])
        length = length if self.start == self.end else min(length, len(path))
        walk = Walker.of(self.graph).along(start, path, length, np.random.default_rng(seed))[0]
        return describe_nodes(self.graph, walk[walk != DEAD_END])
