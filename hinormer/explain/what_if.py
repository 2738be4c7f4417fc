"""Changes to the data or to one forward pass, with no retraining."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from hinormer.data.edits import Edits
from hinormer.data.graph import Graph, NodeType
from hinormer.data.lookup import find_among
from hinormer.datasets.tables.decoding import feature_columns, feature_row, find_column
from hinormer.errors import SettingsError
from hinormer.explain.results import describe_nodes

Node = tuple[str, str | int]
"""A type, and an id or a name."""


@dataclass(frozen=True)
class WhatIf:
    """The first five act on the model, and the last three on the data, from which its inputs are computed again."""

    beta: float | None = None
    temperature: float | None = None
    without_tokens: Collection[int] = ()
    """Positions in the context that attention may not read. Each hides its node wherever it is repeated."""
    without_types: Collection[str] = ()
    """Node types whose tokens are hidden, with the summaries that end at them. The target itself always stays."""
    without_heads: Collection[tuple[int, int]] = ()
    """Pairs of layer and head, counted from 0."""
    without_nodes: Collection[Node] = ()
    """Nodes that are deleted from the graph, with all their links."""
    without_links: Collection[Node | tuple[Node, Node]] = ()
    """Links that are deleted: each a pair of nodes, or just the far end of one of the target's."""
    values: Mapping[str, Any] = field(default_factory=dict)
    """New values for the target's columns. None is a blank."""

    def __post_init__(self) -> None:
        if self.beta is not None and not 0 <= self.beta < math.inf:
            raise SettingsError(f"beta must be 0 or more, not {self.beta}.")
        if self.temperature is not None and not 1e-3 <= self.temperature < math.inf:
            raise SettingsError(f"temperature must be 0.001 or more, not {self.temperature}.")
        if isinstance(self.without_types, str):
            object.__setattr__(self, "without_types", (self.without_types,))

    def __bool__(self) -> bool:
        return any(
            value is not None and (not isinstance(value, Collection) or len(value)) for value in vars(self).values()
        )

    @property
    def on_data(self) -> dict[str, Any]:
        """Its changes to the data, as `what_if` takes them."""
        return {
            "without_nodes": [*self.without_nodes],
            "without_links": [*self.without_links],
            "values": {**self.values},
        }

    def plus(self, other: "WhatIf") -> "WhatIf":
        """With the other's changes to the data as well."""
        nodes, links = (*self.without_nodes, *other.without_nodes), (*self.without_links, *other.without_links)
        return replace(self, without_nodes=nodes, without_links=links, values={**self.values, **other.values})

    def edits(self, graph: Graph, index: int) -> Edits:
        """Its changes to the data, for the target with this local id."""
        target = int(graph.offsets[graph.target_type]) + index
        nodes = frozenset(number for node in self.without_nodes for number in _global_ids(graph, node))
        if target in nodes:
            raise SettingsError("The node that is explained cannot be deleted. Delete its links, or change its values.")
        links = frozenset(pair for link in self.without_links for pair in _links(graph, link, target))
        if not self.values:
            return Edits(nodes, links)
        columns = feature_columns(graph, graph.target_type)
        changed = {find_column(columns, name): value for name, value in self.values.items()}
        row = feature_row(graph, index)
        for column, value in changed.items():
            row[column.span] = column.encode(value)
        return Edits(nodes, links, {target: row})

    def hooks(self) -> dict[str, Any]:
        """What makes its changes inside `hinormer.nn.HINormer`. Tokens are hidden by the batch's mask instead."""
        found: dict[str, Any] = {"*hook_beta": lambda _: self.beta, "*hook_temperature": lambda _: self.temperature}
        for layer in {layer for layer, _ in self.without_heads}:
            found[f"layers.{layer}.hook_heads"] = partial(self._silenced, layer)
        return found

    def _silenced(self, layer: int, heads: Any) -> Any:
        silent = heads.new_tensor([head for own, head in self.without_heads if own == layer]).long()
        return heads.index_fill(1, silent, 0)


def _global_ids(graph: Graph, node: Any) -> list[int]:
    """One, unless new rows have been given copies of it."""
    if isinstance(node, str) or not (isinstance(node, Collection) and len(node) == 2):
        raise SettingsError(f"Name a node by its type and its id or name, such as ('venue', 'KDD'), not {node!r}.")
    kind, name = node
    nodes, number = graph.nodes(kind), graph.type_number(kind)
    if graph.fitted_counts[number] == len(nodes):
        return [int(graph.offsets[number]) + find_among(nodes, name)]
    names = dict(zip(nodes.ids, nodes.names or (), strict=True))
    distinct = NodeType(kind, [*map(str, names)], [*names.values()])
    wanted = distinct.ids[find_among(distinct, name)]
    return [int(graph.offsets[number]) + index for index, own in enumerate(nodes.ids) if own == wanted]


def _links(graph: Graph, link: Any, target: int) -> list[tuple[int, int]]:
    both = not isinstance(link, str) and len(link) == 2 and not isinstance(link[0], str)
    ends = [_global_ids(graph, node) for node in link] if both else [[target], _global_ids(graph, link)]
    if not (found := [pair for pair in product(*ends) if graph.adjacency[pair]]):
        one, other = describe_nodes(graph, np.array([own[0] for own in ends]))["name"]
        raise SettingsError(f"There is no link between '{one}' and '{other}' to delete.")
    return found  # type: ignore[return-value]
