"""A small change to the data that alters a prediction.

It takes away the strongest reason, explains what is left, and goes on until the prediction changes. Then it puts back
whatever was not needed.
"""

from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np
import scipy.sparse as sp

from hinormer.datasets.tables.decoding import FeatureColumn, feature_columns, feature_row, find_column
from hinormer.explain.results import describe_nodes
from hinormer.explain.what_if import WhatIf

Explanation = Any
"""That of `hinormer.explain.node`, which imports this module."""

MOST_CHANGES = 10
_TRIED_CATEGORIES = 5
_SAMPLED_ROWS = 2000


def counterfactual(start: Explanation, most: int) -> Explanation:
    """A table's columns are things that can really change. In any other graph, deletions are tried alone first."""
    start = start.refocused
    if start.graph.from_tables or not start.values:
        return _search(start, most, with_values=True)
    return _search(start, most, with_values=False) or _search(start, most, with_values=True)


def _search(start: Explanation, most: int, with_values: bool) -> Explanation:
    def under(steps: list[WhatIf]) -> Explanation:
        changed = start.under(reduce(WhatIf.plus, steps, start.changes))
        changed.focus = start.focus
        return changed

    direction, steps, current = start.weakening, list[WhatIf](), start
    while not start.is_altered_in(current):
        options = [*_deletions(current, direction), *(_new_values(current, direction) if with_values else ())]
        gain, step = max(options, key=lambda option: option[0], default=(0, WhatIf()))
        if len(steps) == most or gain <= 0:
            return None
        steps.append(step)
        current = under(steps)
    for step in steps[-2::-1]:
        if start.is_altered_in(fewer := under([other for other in steps if other is not step])):
            current, steps = fewer, [other for other in steps if other is not step]
    return current


def _deletions(current: Explanation, direction: int) -> Iterator[tuple[float, WhatIf]]:
    """Each with how far it should move the margin."""
    shares = -direction * current.ledger.nodes
    shares[[*current.scene.edits.nodes, *current.about]] = 0
    ((node_id, _, kind),) = describe_nodes(current.graph, np.array([shares.argmax()])).to_numpy()
    yield shares.max(), WhatIf(without_nodes=[(kind, node_id)])


def _new_values(current: Explanation, direction: int) -> Iterator[tuple[float, WhatIf]]:
    """Only in named columns, and only ordinary values: the commonest categories, or the median and outer deciles."""
    graph, slopes = current.graph, direction * current.ledger.own_slopes
    columns = [
        column
        for column in feature_columns(graph, graph.target_type)
        if column.named and column.role in ("number", "date", "category") and column.name not in current.changes.values
    ]
    if not columns:
        return
    features: Any = graph.target_nodes.features
    row = feature_row(current.ledger.graph, current.index)
    sample = sp.csc_array(features[:: 1 + features.shape[0] // _SAMPLED_ROWS])
    for column in columns:
        for other in _ordinary(column, sample[:, column.span].toarray()):
            changed = row.copy()
            changed[column.span] = other
            yield slopes @ (changed - row), WhatIf(values={column.name: column.decode(changed)})


def _ordinary(column: FeatureColumn, block: np.ndarray) -> np.ndarray:
    """[values, width]: the features of some cells that real rows have, the most usual first."""
    if column.role == "category":
        return np.eye(block.shape[1])[np.argsort(-block.sum(0))[:_TRIED_CATEGORIES]]
    filled = block[block[:, -1] < 0.5] if column.encoder and column.encoder["blanks"] else block
    order = np.argsort(filled[:, 0])
    return filled[order[(np.array([0.5, 0.1, 0.9]) * len(order)).astype(int)]] if len(order) else filled


def usual_value(explanation: Explanation, name: str) -> Any:
    """A column's median or commonest value. None for a text or a vector."""
    graph = explanation.graph
    column, features = find_column(feature_columns(graph, graph.target_type), name), graph.target_nodes.features
    if column.role in ("text", "vector") or features is None:
        return None
    block = sp.csr_array(features[:: 1 + features.shape[0] // _SAMPLED_ROWS][:, column.span]).toarray()
    row, values = np.zeros(features.shape[1]), _ordinary(column, block)
    if not len(values):
        return None
    row[column.span] = values[0]
    return column.decode(row)
