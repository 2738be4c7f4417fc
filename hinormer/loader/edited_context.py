"""A target's context once nodes or links are deleted. It changes no more than it must, so that luck plays no part."""

import numpy as np

from hinormer.data.edits import Edits
from hinormer.loader.contexts import Contexts, hops_of
from hinormer.loader.routes import Routes


def edited_context(context: Contexts, routes: Routes, edits: Edits) -> tuple[Contexts, np.ndarray]:
    """From one target's context: the new one, and [tokens] booleans for the places that are left empty.

    A token that has lost its way stays if an earlier token leads to it alike. Otherwise its place goes to another
    neighbour of its parent, if there is one.
    """
    nodes, parents = context.nodes[0].astype(np.int64), context.parents[0].copy()
    relations, hops = routes.relations_between(context.nodes, context.parents)[0], hops_of(context.parents)[0]
    offsets, empty = routes.graph.offsets, np.zeros(len(nodes), bool)
    changed = ~edits.spares(nodes[parents], nodes)

    def neighbours(position: int, relation: int) -> np.ndarray:
        step, node = routes.relations[relation], nodes[position]
        if empty[position] or not offsets[step.start] <= node < offsets[step.start + 1]:
            return nodes[:0]
        first, last = step.mean.indptr[node - offsets[step.start] :][:2]
        found = step.mean.indices[first:last] + offsets[step.end]
        return found[edits.spares(np.full(len(found), node), found)]

    for position in np.flatnonzero(relations >= 0).tolist():
        parent, relation = parents[position], relations[position]
        if not (changed[position] or changed[parent]):
            continue
        others = np.flatnonzero(hops[:position] == hops[parent]).tolist()
        way = next((other for other in (parent, *others) if nodes[position] in neighbours(other, relation)), None)
        changed[position] = way is None
        if way is not None:
            parents[position] = way
        elif len(spare := np.setdiff1d(neighbours(parent, relation), np.r_[nodes, context.nodes[0]])):
            nodes[position] = spare[(spare * 0x9E3779B1 % (1 << 32)).argmin()]  # as good as random, and repeatable
        else:
            empty[position] = True
    return Contexts(nodes[None], parents[None]), empty
