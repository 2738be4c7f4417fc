"""Adding new target nodes to a graph that a model was trained on, so that it can score them.

New nodes point into the graph, and nothing old points back, so every old node keeps its inputs and no new node can
affect another. But in training a movie is among its own actors' movies. So each new node gets its own copy of each
neighbour, which has the original's links and one more, back to it. Hubs are not copied: one link changes little there.
New nodes of other types, such as a new customer's orders, are likewise each target's own.
"""

import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from hinormer.data.graph import Features, Graph, NodeType, Target
from hinormer.data.paths import Relation, relations_of, row_means
from hinormer.errors import DataError

_HUB_DEGREE = 100
_MOST_ADDED_LINKS = 50_000_000
UNKNOWN = -1


@dataclass(frozen=True, eq=False)
class NewNodes:
    ids: list[str]
    names: list[str]
    features: Features | None


@dataclass(frozen=True, eq=False)
class NewLinks:
    """New edges of a type that the graph has."""

    source: str
    name: str
    target: str
    pairs: np.ndarray
    """[2, edges]: indices within each type, whose new nodes follow its old ones."""
    from_own_row: bool
    """Whether each belongs to its source, as an order's product does, wherever that source is reached from."""
    values: np.ndarray | None = None
    """[edges, columns], as in `EdgeType`. Without them, the values of a type that has some are blank."""


class _WithCopies(NodeType):
    def __post_init__(self) -> None:
        """Copies have their originals' ids, and all else has been checked."""


@dataclass(frozen=True, eq=False, repr=False)
class Attached(Graph):
    """Each type's added nodes come after its old ones."""

    originals: Sequence[np.ndarray] = ()
    """Per type, for each added node: the index of the node that it copies, or `UNKNOWN`."""

    @property
    def fitted_counts(self) -> list[int]:
        return [len(nodes) - len(added) for nodes, added in zip(self.node_types, self.originals, strict=True)]

    @property
    def new_targets(self) -> np.ndarray:
        return np.arange(self.fitted_counts[self.target_type], len(self.target_nodes))

    @cached_property
    def adjacency(self) -> sp.csr_array:
        parts = [(relation, relation.mean.tocoo()) for relation in relations_of(self)]
        rows = np.concatenate([[], *(links.row + self.offsets[r.start] for r, links in parts)]).astype(np.int32)
        columns = np.concatenate([[], *(links.col + self.offsets[r.end] for r, links in parts)]).astype(np.int32)
        kept = rows != columns
        return sp.csr_array((kept[kept], (rows[kept], columns[kept])), shape=(self.node_count, self.node_count))

    def sampling_order(self) -> np.ndarray:
        """[nodes]: a random rank that depends on a node's id alone. The new targets come first."""
        ids = (f"{nodes.name} {each}" for nodes in self.node_types for each in nodes.ids)
        hashes = np.fromiter((zlib.crc32(text.encode()) for text in ids), np.uint64, self.node_count)
        ranks = 1 + (hashes * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(34))  # a CRC alone keeps like ids in step
        ranks[self.offsets[self.target_type] + self.new_targets] = 0
        return ranks.astype(np.int32)


def copied_rows(matrix: Features, originals: np.ndarray) -> Features:
    """The rows of these nodes, with zeros for the unknown."""
    known = np.flatnonzero(originals != UNKNOWN)
    shape = len(originals), matrix.shape[0]
    return sp.csr_array((np.ones(len(known), np.float32), (known, originals[known])), shape=shape) @ matrix


def _stacked(old: Features, added: Features) -> Features:
    if isinstance(old, np.ndarray):
        return np.vstack([old, added if isinstance(added, np.ndarray) else added.toarray()])
    return sp.vstack([old, sp.csr_array(added)], format="csr")


class _Surroundings:
    """Walks from each new target over the new edges, up to the old nodes, and adds what it meets as its own."""

    def __init__(self, graph: Graph, new: Mapping[str, NewNodes], links: Sequence[NewLinks]) -> None:
        self.graph, self.counts = graph, {nodes.name: len(nodes) for nodes in graph.node_types}
        self.totals = {
            kind: count + len(new[kind].ids) if kind in new else count for kind, count in self.counts.items()
        }
        self.added = {kind: np.empty(0, np.int64) for kind in self.counts}
        """Per type, for each added node: its owner times the type's total, plus the old or new node that it is."""
        self.edges: dict[NewLinks, np.ndarray] = {own: np.empty((3, 0), np.int64) for own in links}
        """[3, edges]: the source, the target, and which of the given edges it is."""
        target = graph.target.node_type
        owners = np.arange(len(new[target].ids))
        self.added[target] = owners * self.totals[target] + self.counts[target] + owners
        steps, walked = list(self._steps(links)), dict.fromkeys(self.counts, 0)
        while kind := next((kind for kind in walked if walked[kind] < len(self.added[kind])), None):
            first, walked[kind] = walked[kind], len(self.added[kind])
            owners, nodes = np.divmod(self.added[kind][first:], self.totals[kind])
            fresh = np.flatnonzero(nodes >= self.counts[kind])
            for own, forward, matrix in (
                step for step in steps if (step[0].source if step[1] else step[0].target) == kind
            ):
                if np.diff(matrix.indptr)[nodes[fresh]].sum() > _MOST_ADDED_LINKS:
                    raise DataError("The new rows share too many new rows of other tables. Give them in smaller parts.")
                met = matrix[nodes[fresh]].tocoo()
                others = own.pairs[int(forward), met.col].astype(np.int64)
                ends = self._own(own.target if forward else own.source, owners[fresh[met.row]], others)
                pairs = [self.counts[kind] + first + fresh[met.row], ends][:: 1 if forward else -1]
                self.edges[own] = np.c_[self.edges[own], np.stack([*pairs, met.col])[:, ends != UNKNOWN]]
        # An edge can be met from both of its ends.
        self.edges = {own: np.unique(met, axis=1) for own, met in self.edges.items()}

    def _steps(self, links: Sequence[NewLinks]) -> Iterator[tuple[NewLinks, bool, sp.csr_array]]:
        """Each with [nodes, edges]: the edges that leave a node.

        No step leads back towards the target type, where it would meet what belongs to other new targets.
        """
        target = self.graph.target.node_type
        depth, queue = {target: 0}, [target]
        for here in queue:
            for end in (edges.target for edges in self.graph.edge_types if edges.source == here):
                queue += [end] * (end not in depth)
                depth.setdefault(end, depth[here] + 1)
        for own in (own for own in links if own.source in depth):
            edges = np.arange(own.pairs.shape[1])
            by_source, by_target = (
                sp.csr_array((np.ones(len(edges), bool), (ends, edges)), shape=(self.totals[kind], len(edges)))
                for kind, ends in zip((own.source, own.target), own.pairs, strict=True)
            )
            level = depth[own.source] == depth[own.target] and not own.from_own_row
            if own.from_own_row or level or depth[own.target] > depth[own.source]:
                yield own, True, by_source
            if level or depth[own.source] > depth[own.target]:
                yield own, False, by_target

    def _own(self, kind: str, owners: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """The index under which each owner sees each node."""
        graph, count = self.graph, self.counts[kind]
        if kind == graph.target.node_type:
            return np.where((nodes < count) | (nodes == count + owners), nodes, UNKNOWN)
        first, starts = graph.offsets[graph.type_number(kind)], graph.adjacency.indptr
        number = first + np.minimum(nodes, count - 1)
        copied = (nodes >= count) | (starts[number + 1] - starts[number] <= _HUB_DEGREE)
        keys = owners[copied] * self.totals[kind] + nodes[copied]
        added = self.added[kind] = np.r_[self.added[kind], np.setdiff1d(keys, self.added[kind])]
        order = np.argsort(added)
        nodes[copied] = count + order[np.searchsorted(added, keys, sorter=order)]
        return nodes


def _grown(nodes: NodeType, new: NewNodes | None, added: np.ndarray) -> NodeType:
    """`added` holds indices among the old nodes and then the new."""
    ids, names = [*map(str, nodes.ids)], [*(nodes.names or [""] * len(nodes))]
    all_ids, all_names = (ids + new.ids, names + new.names) if new else (ids, names)
    features = nodes.features
    if features is not None:
        both = _stacked(features, new.features) if new and new.features is not None else features
        features = _stacked(features, both[added])
    picked = added.tolist()
    return _WithCopies(nodes.name, ids + [all_ids[n] for n in picked], names + [all_names[n] for n in picked], features)


def attach(
    graph: Graph, new: Mapping[str, NewNodes], links: Sequence[NewLinks], own_ids: Iterable[str]
) -> tuple[Attached, dict[str, np.ndarray]]:
    """Also returns, per type, the new nodes that some new target reached. `own_ids` may repeat, unlike `new`'s."""
    found = _Surroundings(graph, new, links)
    counts = [len(nodes) for nodes in graph.node_types]
    added = [found.added[kind] % max(1, found.totals[kind]) for kind in graph.type_names]
    originals = [np.where(own < count, own, UNKNOWN) for own, count in zip(added, counts, strict=True)]
    node_types = [_grown(nodes, new.get(nodes.name), own) for nodes, own in zip(graph.node_types, added, strict=True)]
    relations = relations_of(graph)

    def extended(relation: Relation) -> Relation:
        mean, first = relation.mean, counts[relation.start]
        old = sp.csr_array((mean.data, mean.indices, mean.indptr), (mean.shape[0], len(node_types[relation.end])))
        more = copied_rows(old, originals[relation.start])
        ends = graph.type_names[relation.start], graph.type_names[relation.end]
        # A symmetric relation stands for its own reverse.
        mirrored = sum(other.edge_type == relation.edge_type for other in relations) == 1
        valued = []
        for own, met in (edges for edges in found.edges.items() if edges[0].name == relation.name):
            for forward, way in ((True, met), (False, met[[1, 0, 2]])):
                if (own.source, own.target)[:: 1 if forward else -1] == ends and (
                    forward == relation.forward or mirrored
                ):
                    starts, others, edges = way[:, way[0] >= first]
                    more = more + sp.csr_array((np.ones(len(starts)), (starts - first, others)), more.shape)
                    if own.values is not None:
                        valued.append((np.stack([starts, others]), own.values[edges]))
        values = relation.values and relation.values.extended(first, originals[relation.start], valued)
        return replace(relation, mean=row_means(sp.vstack([old, more], format="csr")), values=values)

    nobody, old_target = np.empty(0, np.int64), graph.target
    blank = np.zeros((len(node_types[graph.target_type]), old_target.width), old_target.labels.dtype)
    target = Target(
        old_target.node_type,
        old_target.classes,
        blank,
        old_target.multilabel,
        nobody,
        nobody,
        quantity=old_target.quantity,
    )
    if old_target.times is not None:
        target = replace(target, times=np.r_[old_target.times, np.full(len(added[graph.target_type]), np.inf)])
    origin = {
        **(graph.origin or {}),
        "own_ids": {str(index): text for index, text in enumerate(own_ids, counts[graph.target_type])},
    }
    attached = Attached(graph.name, node_types, graph.edge_types, target, origin=origin, originals=originals)
    attached.memo("relations", None, lambda: [extended(relation) for relation in relations])
    return attached, {kind: own - count for kind, own, count in zip(graph.type_names, added, counts, strict=True)}
