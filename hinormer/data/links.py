"""Holding out the links of one relation, so that they can be predicted."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from hinormer.config import NO_LINKS
from hinormer.data.graph import EdgeType, Graph, Target
from hinormer.errors import DataError, SettingsError

SIDES = ("train", "validation", "test")
_SHARES = (0.05, 0.1)
FEWEST_LINKS = 20


def named_relations(graph: Graph) -> dict[str, EdgeType]:
    """Every edge type, by its name in lower case or, where that is not enough, by source-name-target."""
    names = Counter(edges.name.strip().lower() for edges in graph.edge_types) + Counter([NO_LINKS])
    return {
        (e.name if names[e.name.strip().lower()] == 1 else f"{e.source}-{e.name}-{e.target}").strip().lower(): e
        for e in graph.edge_types
    }


def link_choices(graph: Graph) -> dict[str, EdgeType]:
    """The relations whose links can be predicted. The first is the one that the graph is most likely for."""
    usable = [(name, edges) for name, edges in named_relations(graph).items() if len(edges) >= FEWEST_LINKS]
    own = graph.target.node_type
    return dict(sorted(usable, key=lambda pair: (pair[1].sides is None, pair[1].source != own, -len(pair[1]))))


def find_links(graph: Graph, text: str) -> str:
    """The name in `link_choices` that `text` means. Its two types, as in user-artist, do too."""
    choices, typed = link_choices(graph), text.strip().lower()
    by_ends = [name for name, edges in choices.items() if f"{edges.source}-{edges.target}".lower() == typed]
    if typed in choices or len(by_ends) == 1:
        return typed if typed in choices else by_ends[0]
    raise SettingsError(
        f"{graph.name} has no single relation '{text}' with {FEWEST_LINKS} links or more to predict. "
        f"Choose links from: {', '.join(choices) or '(none)'}."
    )


@dataclass(frozen=True, eq=False)
class LinkSplit:
    graph: Graph
    """All that training sees: no labels and no held-out link. Its target is the relation's source type."""
    destination: int
    """The type at the other end."""
    pairs: np.ndarray
    """[2, links]: the distinct links, as indices within the two types. Within one type, they have no direction."""
    sides: np.ndarray
    """[links]: places in `SIDES`."""

    @property
    def within_type(self) -> bool:
        return self.destination == self.graph.target_type

    def matrix(self, *sides: str) -> sp.csr_array:
        """[sources, destinations] booleans."""
        pairs = self.pairs[:, np.isin(self.sides, [SIDES.index(side) for side in sides])]
        shape = len(self.graph.target_nodes), len(self.graph.node_types[self.destination])
        links = sp.csr_array((np.ones(pairs.shape[1], bool), tuple(pairs)), shape=shape)
        return links + links.T if self.within_type else links


def split_links(graph: Graph, name: str, sides: np.ndarray | None = None) -> LinkSplit:
    """By the `sides` that a run has stored, else by the data set's own, else at random and alike for every seed."""
    edges = link_choices(graph)[find_links(graph, name)]
    pairs, firsts = graph.memo("distinct links", name, lambda: _distinct(edges, len(graph.nodes(edges.target))))
    if len(firsts) < FEWEST_LINKS:
        raise DataError(
            f"'{name}' has only {len(firsts)} distinct links, and {FEWEST_LINKS} are needed to hold some out."
        )
    if sides is None and edges.sides is not None:
        sides = edges.sides[firsts]  # the repeats of a pair follow its first edge
        if len(np.unique(sides)) < len(SIDES):
            raise DataError(
                f"One of the sides of '{name}' holds only repeats of other links. Give it links of its own."
            )
    if sides is None:
        counts = [max(1, int(share * len(firsts))) for share in _SHARES]
        sides = np.random.default_rng(0).permutation(
            np.repeat(np.arange(3, dtype=np.int8), [len(firsts) - sum(counts), *counts])
        )
    chosen = sides
    return graph.memo(
        "link split",
        (name, sides.tobytes()),
        lambda: LinkSplit(_without(graph, edges, pairs[:, chosen > 0]), graph.type_number(edges.target), pairs, chosen),
    )


def _keys(pairs: np.ndarray, destinations: int) -> np.ndarray:
    return pairs[0].astype(np.int64) * destinations + pairs[1]


def _distinct(edges: EdgeType, destinations: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct pairs, and where each first occurs."""
    within = edges.source == edges.target
    pairs = np.sort(edges.pairs, axis=0) if within else edges.pairs
    firsts = np.unique(_keys(pairs, destinations), return_index=True)[1]
    firsts = firsts[pairs[0, firsts] != pairs[1, firsts]] if within else firsts
    return pairs[:, firsts], firsts


def _without(graph: Graph, relation: EdgeType, held_out: np.ndarray) -> Graph:
    """No edge of any type or direction joins a held-out pair, since a repeat, reverse or twin would give it away."""
    count, ends = len(graph.nodes(relation.target)), (relation.source, relation.target)
    hidden, edge_types = _keys(held_out, count), []
    for edges in graph.edge_types:
        kept = np.ones(len(edges), bool)
        for own, pairs in (
            ((edges.source, edges.target), edges.pairs),
            ((edges.target, edges.source), edges.pairs[::-1]),
        ):
            if own == ends:
                kept &= ~np.isin(_keys(pairs, count), hidden)
        edge_types.append(replace(edges.select(kept), planted=None))
    return replace(graph, edge_types=edge_types, target=Target.unlabelled(graph.nodes(relation.source)), origin=None)


def link_matrix(graph: Graph, edges: EdgeType) -> sp.csr_array:
    """[nodes, nodes] booleans: the edges of one type, in both directions."""
    return replace(graph, edge_types=[edges]).adjacency
