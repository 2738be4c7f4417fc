"""Which edges each layer of a network must follow for the targets' sake, and its attention along them."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from hinormer.data.graph import Graph
from hinormer.data.paths import relations_of


def receiving_types(graph: Graph, layers: int) -> list[set[int]]:
    """Per layer, the types whose new vectors can still reach a target. The last layer needs only the targets'."""
    types = [{graph.target_type}]
    for _ in range(layers - 1):
        types.insert(0, types[0] | {relation.end for relation in relations_of(graph) if relation.start in types[0]})
    return types


@dataclass(frozen=True, eq=False)
class Messages:
    """[edges] each. Nodes are given by number."""

    receivers: np.ndarray
    senders: np.ndarray
    kinds: np.ndarray
    """Places in `relations_of`. A self-loop's is their count."""
    shares: np.ndarray
    """1 over the receiver's degree under that relation."""


def messages_into(graph: Graph, types: Collection[int]) -> Messages:
    """Every edge into nodes of these types, and a self-loop for each."""
    relations, parts = relations_of(graph), []
    for kind, relation in enumerate(relations):
        if relation.start in types:
            links = relation.mean.tocoo()
            ends = links.row + graph.offsets[relation.start], links.col + graph.offsets[relation.end]
            parts.append((*ends, np.full(links.nnz, kind), links.data))
    own = np.concatenate([graph.global_ids(number) for number in sorted(types)])
    parts.append((own, own, np.full(len(own), len(relations)), np.ones(len(own), np.float32)))
    return Messages(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True, eq=False)
class EdgeAttention:
    """One layer's attention, as the mean of its heads. [edges] each, with nodes by number."""

    receivers: np.ndarray
    senders: np.ndarray
    weights: np.ndarray
