"""Where a run errs: its test score among the nodes that share a label, a degree or a column's value."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hinormer.datasets.tables.decoding import FeatureColumn, feature_columns, find_column
from hinormer.errors import SettingsError
from hinormer.explain.results import Results
from hinormer.explain.sentences import value_in_words

_RANGES = 5
_MOST_GROUPS = 12


def error_groupings(results: Results) -> list[str]:
    """What `errors` takes, less any features that have no names."""
    columns = feature_columns(results.graph, results.graph.target_type)
    return ["label", "degree", *(own.name for own in columns if own.named and own.role not in ("text", "vector"))]


def errors(results: Results, by: str) -> pd.DataFrame:
    """One row for each group, with its test `nodes` and the task's main score. The smallest groups are put together."""
    graph, task, nodes = results.graph, results.task, results.nodes_in("test")
    if by in ("label", "class"):
        labels = task.names(graph.target.labels[nodes])
        *groups, others = _commonest(task.kinds(pd.Series(labels)).to_numpy())
        groups = [*sorted(groups, key=lambda group: labels[group[1]][0]), others]
    elif by == "degree":
        degree = np.diff(graph.adjacency.indptr)[graph.offsets[graph.target_type] + nodes]
        groups = _ranges(degree, lambda place: int(degree[place]))
    else:
        groups = _by_column(results, find_column(feature_columns(graph, graph.target_type), by), nodes)
    key = task.scores[0].key
    rows = [
        (name, int(own.sum()), task.summary(results.logits[nodes[own]], nodes[own])[key])
        for name, own in groups
        if own.any()
    ]
    return pd.DataFrame(rows, columns=["group", "nodes", key])


def _by_column(results: Results, column: FeatureColumn, nodes: np.ndarray) -> list[tuple[str, np.ndarray]]:
    if column.role in ("text", "vector"):
        raise SettingsError(f"'{column.name}' is a {column.role}, which has no values to group by.")
    rows = sp.csr_array(results.graph.target_nodes.features[nodes])  # type: ignore[index]
    block = rows[:, column.span].toarray()

    def value(place: int) -> object:
        return column.decode(rows[[place]].toarray()[0])

    if column.role == "category":
        _, firsts, which = np.unique(block, axis=0, return_index=True, return_inverse=True)
        return _commonest(np.array([value_in_words(value(first)) for first in firsts], object)[which])
    blank = block[:, -1] > 0.5 if column.encoder and column.encoder["blanks"] else np.zeros(len(nodes), bool)
    return [*_ranges(np.where(blank, np.nan, block[:, 0]), value), ("blank", blank)]


def _commonest(names: np.ndarray) -> list[tuple[str, np.ndarray]]:
    top = pd.Series(names).value_counts().index[:_MOST_GROUPS]
    return [*((str(name), names == name) for name in top), ("all others", ~pd.Series(names).isin(top).to_numpy())]


def _ranges(keys: np.ndarray, value: Callable[[int], object]) -> list[tuple[str, np.ndarray]]:
    """Of about equal sizes. `value` gives what the key at a place stands for."""
    known = np.flatnonzero(~np.isnan(keys))
    if not len(known):
        return []
    cuts = np.unique(np.quantile(keys[known], np.arange(1, _RANGES) / _RANGES, method="lower"))
    which, groups = np.searchsorted(cuts, keys[known]), []
    for own in (known[which == number] for number in np.unique(which)):
        ends = dict.fromkeys(value_in_words(value(own[pick(keys[own])])) for pick in (np.argmin, np.argmax))
        groups.append((" to ".join(ends), np.isin(np.arange(len(keys)), own)))
    return groups
