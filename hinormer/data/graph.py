"""One typed graph for every data source.

Within a type, a node is known by its *local id*, or index. Across types it is known by its *global id*, which counts
the types' nodes one type after another. A plain *id* is the user's own text for a node.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np
import scipy.sparse as sp

from hinormer.data.cards import card
from hinormer.data.target import Target, freeze
from hinormer.errors import DataError, unknown

if TYPE_CHECKING:
    from torch_geometric.data import HeteroData

    from hinormer.data.database import Database

MAX_NODE_TYPES = 64
MAX_EDGE_TYPES = 512

_T = TypeVar("_T")
Features: TypeAlias = np.ndarray | sp.csr_array


def _freeze_times(owner: "NodeType | EdgeType", each: str) -> None:
    """NumPy's dates become seconds, since a cast would keep their own unit."""
    if owner.times is None:
        return
    if (given := np.asarray(owner.times)).dtype.kind == "M":
        object.__setattr__(owner, "times", (given - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
    with suppress(TypeError, ValueError):
        freeze(owner, times=np.float64)
        if owner.times.shape == (len(owner),) and not np.isinf(owner.times).any():
            return
    raise DataError(
        f"The times of '{owner.name}' must hold a date or the seconds since 1970 for each of its {len(owner):,} "
        f"{each}, with NaN where that is unknown."
    )


@dataclass(frozen=True, eq=False, repr=False)
class NodeType:
    name: str
    ids: Sequence[str] | range
    names: Sequence[str] | None = None
    features: Features | None = None
    """[nodes, columns], dense or sparse."""
    times: np.ndarray | None = None
    """[nodes]: seconds since 1970, NaN where unknown."""
    feature_names: Sequence[str] | None = None
    """For explanations. They are kept only if there is one for each column of `features`."""

    def __post_init__(self) -> None:
        _freeze_times(self, "nodes")
        columns = None if self.features is None else self.features.shape[-1]
        if len(self.feature_names or ()) != columns:  # as when the features have been replaced
            object.__setattr__(self, "feature_names", None)
        elif len(set(self.feature_names or ())) != columns:
            raise DataError(f"Two features of the node type '{self.name}' have the same name. Rename one.")
        if not isinstance(self.ids, range):
            object.__setattr__(self, "ids", [str(node_id) for node_id in self.ids])
            if len(set(self.ids)) < len(self):
                raise DataError(f"Node type '{self.name}' has the id {Counter(self.ids).most_common(1)[0][0]} twice.")
        if self.names is not None and len(self.names) != len(self):
            raise DataError(f"Node type '{self.name}' has {len(self)} nodes but {len(self.names)} names.")
        if self.features is None:
            return
        if self.features.ndim != 2 or self.features.shape[0] != len(self):
            raise DataError(
                f"The features of '{self.name}' must be a matrix with a row for each of its {len(self)} nodes."
            )
        if sp.issparse(self.features):
            features = sp.csr_array(self.features, dtype=np.float32, copy=True)
            features.sum_duplicates()
            features.data.setflags(write=False)
            object.__setattr__(self, "features", features)
        else:
            freeze(self, features=np.float32)
        if not np.isfinite(self.features.data if sp.issparse(self.features) else self.features).all():
            raise DataError(f"The features of '{self.name}' hold NaN or infinity. Fill those values in.")

    def __len__(self) -> int:
        return len(self.ids)

    def name_of(self, index: int) -> str:
        """The node's name or, where it has none, its type and id."""
        return (self.names[index] if self.names is not None else "") or f"{self.name} {self.ids[index]}"


@dataclass(frozen=True, eq=False, repr=False)
class EdgeType:
    source: str
    name: str
    target: str
    pairs: np.ndarray
    """[2, edges]: indices within the source type and the target type. A pair may repeat."""
    planted: np.ndarray | None = None
    """[edges], on generated graphs only: whether the edge truly carries its source's label, or is noise."""
    sides: np.ndarray | None = None
    """[edges]: the data set's own split for predicting these links. 0 is training, 1 validation and 2 test."""
    values: np.ndarray | None = None
    """[edges, columns], such as a rating or an amount. NaN is a blank."""
    value_names: Sequence[str] = ()
    """One for each column of `values`."""
    times: np.ndarray | None = None
    """[edges]: seconds since 1970, NaN where unknown."""

    def __post_init__(self) -> None:
        freeze(self, pairs=np.int32, planted=bool, sides=np.int8)
        if self.pairs.ndim != 2 or len(self.pairs) != 2:
            raise DataError(f"The edges of '{self.name}' must be a matrix of two rows: sources and targets.")
        if self.sides is not None and (self.sides.shape != (len(self),) or set(np.unique(self.sides)) != {0, 1, 2}):
            raise DataError(f"The sides of '{self.name}' must hold 0, 1 or 2 for each edge, and each of the three.")
        _freeze_times(self, "edges")
        object.__setattr__(self, "value_names", self._freeze_values())

    def _freeze_values(self) -> tuple[str, ...]:
        """Returns the columns' names."""
        if self.values is None:
            return ()
        try:
            with np.errstate(over="ignore"):
                freeze(self, values=np.float32)
        except (TypeError, ValueError):
            raise DataError(f"The values of '{self.name}' must be numbers, with NaN for a blank.") from None
        if self.values.ndim == 1:
            object.__setattr__(self, "values", self.values[:, None])
        if self.values.ndim != 2 or len(self.values) != len(self) or not self.values.shape[1]:
            raise DataError(f"The values of '{self.name}' must have a row for each of its {len(self):,} edges.")
        if np.isinf(self.values).any():
            raise DataError(f"The values of '{self.name}' hold infinity or a number above 3e38. Make those NaN.")
        count = self.values.shape[1]
        given = [self.value_names] if isinstance(self.value_names, str) else self.value_names
        names = tuple(map(str, given)) or (("value",) if count == 1 else tuple(f"value {n}" for n in range(count)))
        if not len(set(names)) == len(names) == count:
            raise DataError(f"The {count} columns of values of '{self.name}' need as many names, all different.")
        return names

    def __len__(self) -> int:
        return self.pairs.shape[1]

    def select(self, kept: np.ndarray) -> "EdgeType":
        """These edges, by mask or index, with their values and times. A part has no split of its own."""
        planted, values, times = (None if own is None else own[kept] for own in (self.planted, self.values, self.times))
        return replace(self, pairs=self.pairs[:, kept], planted=planted, sides=None, values=values, times=times)


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """Typed nodes, typed edges, and the labels of one node type. It is read-only: `dataclasses.replace` changes it."""

    name: str
    node_types: Sequence[NodeType]
    edge_types: Sequence[EdgeType]
    target: Target
    description: str = ""
    credit: str = ""
    synthetic: bool = False
    origin: Mapping[str, Any] | None = None
    """Of a graph made from tables: how its rows were read, as JSON, so that new ones can be read alike."""
    database: "Database | None" = None
    """Of tables with dates that were imported without a label, and of a forecast from them."""
    _memos: dict[str, tuple[Hashable, Any]] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        if len(self.node_types) > MAX_NODE_TYPES or len(self.edge_types) > MAX_EDGE_TYPES:
            raise DataError(
                f"The graph has {len(self.node_types)} node types and {len(self.edge_types)} edge types. "
                f"The limits are {MAX_NODE_TYPES} and {MAX_EDGE_TYPES}: merge or drop some."
            )
        if len({nodes.name for nodes in self.node_types}) < len(self.node_types):
            raise DataError("Two node types have the same name. Rename one.")
        for edges in self.edge_types:
            for end, indices in zip((edges.source, edges.target), edges.pairs, strict=True):
                if len(indices) and not 0 <= indices.min() <= indices.max() < len(self.nodes(end)):
                    raise DataError(f"An edge of type '{edges.name}' refers to a '{end}' node that does not exist.")
        if len(self.target.labels) != len(self.target_nodes):
            raise DataError(f"The labels must have one row for each '{self.target.node_type}' node.")

    def __repr__(self) -> str:
        counts = ", ".join(f"{len(nodes):,} {nodes.name}" for nodes in self.node_types)
        what = f"{len(self.target.classes)} classes" if len(self.target.classes) else "a number"
        labels = f"{what} of {self.target.node_type}" if self.has_labels else "no labels"
        return f"<Graph '{self.name}': {counts}; {self.edge_count:,} edges; {labels}>"

    def _repr_html_(self) -> str:
        target, rows = self.target, []
        for nodes in self.node_types:
            ends = {
                e.target if e.source == nodes.name else e.source
                for e in self.edge_types
                if nodes.name in (e.source, e.target)
            }
            examples = ", ".join(nodes.name_of(index)[:30] for index in range(min(3, len(nodes))))
            features = "" if nodes.features is None else f"{nodes.features.shape[1]:,}"
            rows.append((nodes.name, f"{len(nodes):,}", features, ", ".join(sorted(ends)), examples))
        classes = ", ".join(target.classes[:8]) + ", …" * (len(target.classes) > 8)
        classes = target.quantity or "a number" if target.numeric else classes
        labels = (
            f"{len(target.labelled):,} {target.node_type} nodes have labels: {classes}." if classes else "No labels."
        )
        task = f"{self.edge_count:,} edges. {labels}"
        return card(
            f"Graph {self.name}", [self.description, task], ("type", "nodes", "features", "links to", "such as"), rows
        )

    @property
    def type_names(self) -> list[str]:
        return [nodes.name for nodes in self.node_types]

    def type_number(self, name: str) -> int:
        if name not in self.type_names:
            raise DataError(unknown("node type", name, self.type_names))
        return self.type_names.index(name)

    def nodes(self, type_name: str) -> NodeType:
        return self.node_types[self.type_number(type_name)]

    @property
    def target_type(self) -> int:
        return self.type_number(self.target.node_type)

    @property
    def target_nodes(self) -> NodeType:
        return self.node_types[self.target_type]

    @property
    def has_labels(self) -> bool:
        return self.target.width > 0

    @property
    def from_tables(self) -> bool:
        return self.origin is not None

    def own_ids(self, nodes: Iterable[int]) -> list[str]:
        """These targets' ids as their owner wrote them. Where a table repeats one, the nodes' own ids add a count."""
        ids, written = self.target_nodes.ids, (self.origin or {}).get("own_ids", {})
        if self.target.examples:
            return [str(ids[node]).rpartition("@")[0] for node in nodes]
        return [written.get(str(node)) or str(ids[node]) for node in nodes]

    @property
    def fitted_counts(self) -> list[int]:
        """Per type, the nodes that inputs are centred and scaled by: all, unless some were added after training."""
        return [len(nodes) for nodes in self.node_types]

    @cached_property
    def offsets(self) -> np.ndarray:
        """[types + 1]: the global id of each type's first node, then the count of all nodes."""
        return np.cumsum([0, *map(len, self.node_types)])

    def global_ids(self, kind: int) -> np.ndarray:
        """The global ids of one type's nodes."""
        return np.arange(*self.offsets[kind : kind + 2])

    @property
    def node_count(self) -> int:
        return int(self.offsets[-1])

    @property
    def edge_count(self) -> int:
        return sum(map(len, self.edge_types))

    def locate(self, global_ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The type and the local id of each node."""
        types = np.searchsorted(self.offsets, global_ids, side="right") - 1
        return types, global_ids - self.offsets[types]

    @cached_property
    def adjacency(self) -> sp.csr_array:
        """[nodes, nodes] booleans: undirected, without edge types or self-loops."""
        starts = dict(zip(self.type_names, self.offsets.tolist(), strict=False))
        pairs = [e.pairs + np.array([[starts[e.source]], [starts[e.target]]], np.int32) for e in self.edge_types]
        rows, columns = np.concatenate([np.empty((2, 0), np.int32), *pairs], axis=1, dtype=np.int32)
        kept = rows != columns
        links = sp.csr_array((kept[kept], (rows[kept], columns[kept])), shape=(self.node_count, self.node_count))
        return links + links.T

    @cached_property
    def without_labels(self) -> "Graph":
        """What models are given, so that no model can read a label that it was not handed."""
        nobody = np.empty(0, np.int64)
        blank = np.broadcast_to(self.target.labels.dtype.type(0), self.target.labels.shape)
        return replace(self, target=replace(self.target, labels=blank, train=nobody, test=nobody, validation=None))

    def memo(self, name: str, key: Hashable, compute: Callable[[], _T]) -> _T:
        """Share preprocessing between runs on this graph. Only the latest `key` is kept under each name."""
        entry = self._memos.get(name)
        if entry is None or entry[0] != key:
            entry = self._memos[name] = key, compute()
        return entry[1]

    def to_pyg(self) -> "HeteroData":
        """The graph as PyTorch Geometric's `HeteroData`. `hinormer.load` takes it back."""
        from hinormer.data.to_pyg import to_pyg

        return to_pyg(self)


def split_by_type(global_ids: np.ndarray, offsets: np.ndarray) -> list[np.ndarray]:
    """Sorted global ids as one array of local ids per type. `offsets` is as `Graph.offsets`."""
    parts = np.split(global_ids, np.searchsorted(global_ids, offsets[1:-1]))
    return [part - first for part, first in zip(parts, offsets, strict=False)]
