"""How a token was reached: by which relation and at which hop, or as the summary of which metapath.

Each way has a number, and the model learns a term of the relation bias for each.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hinormer.data.graph import MAX_NODE_TYPES, Graph
from hinormer.data.paths import Metapath, relations_of
from hinormer.loader.channels import Channel
from hinormer.loader.contexts import PADDING, hops_of

_MOST_HOPS = 3


class Route(NamedTuple):
    name: str
    kind: str
    """`target`, `node` or `summary`."""
    type: int
    hop: int


class Routes:
    """Route 0 is the target's. Then come each hop's relations, where the last hop stands for all later ones."""

    def __init__(self, graph: Graph, depth: int | None, summaries: Sequence[Channel]) -> None:
        self.graph, self.relations, self.hops = graph, relations_of(graph), min(depth or _MOST_HOPS, _MOST_HOPS)
        names, self.each = graph.type_names, [Route("itself", "target", graph.target_type, 0)]
        for hop in range(1, self.hops + 1):
            for relation in self.relations:
                step = Metapath(relation.start, (relation,)).describe(names)
                later = " or more" * (hop == self.hops != depth)
                self.each.append(Route(f"{step}, hop {hop}{later}", "node", relation.end, hop))
        self.of_summaries = len(self.each) + np.arange(len(summaries))
        self.each += [Route(own.in_words(names), "summary", own.path.end, len(own.path.steps)) for own in summaries]

    def __len__(self) -> int:
        return len(self.each)

    def relations_between(self, contexts: np.ndarray, parents: np.ndarray) -> np.ndarray:
        """[targets, tokens]: the first relation that leads to each token from its parent. -1 where there is none."""
        (types, ends), found = self.graph.locate(contexts), np.full(contexts.shape, -1)
        parent_types, starts = self.graph.locate(np.take_along_axis(contexts, parents.astype(np.int64), 1))
        pairs = np.where(
            (contexts != PADDING) & (np.arange(contexts.shape[1]) > 0), parent_types * MAX_NODE_TYPES + types, -1
        )
        present = set(np.unique(pairs).tolist())
        for number, relation in enumerate(self.relations):
            if (pair := relation.start * MAX_NODE_TYPES + relation.end) in present and (
                met := (pairs == pair) & (found < 0)
            ).any():
                if relation.arrow != "→":  # another relation joins the same types
                    met[met] = relation.mean[starts[met], ends[met]] != 0
                found[met] = number
        return found

    def of(self, contexts: np.ndarray, parents: np.ndarray) -> np.ndarray:
        """[targets, tokens + summaries]."""
        relations = self.relations_between(contexts, parents)
        routes = 1 + (np.minimum(hops_of(parents), self.hops) - 1) * len(self.relations) + relations
        summaries = np.broadcast_to(self.of_summaries, (len(contexts), len(self.of_summaries)))
        return np.hstack([np.where(relations < 0, 0, routes), summaries])
