"""The table of reasons: named nodes and columns whose contributions lead from the baseline to the margin."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hinormer.data.paths import Metapath, relations_of
from hinormer.data.phrases import in_words, plural
from hinormer.datasets.tables.decoding import feature_columns, feature_row
from hinormer.explain.ledger import Ledger
from hinormer.explain.results import describe_nodes
from hinormer.loader.channels import Channel

_MOST_NODES = 200
_MOST_COLUMNS = 100
_NOTHING = 1e-9

Labels = Callable[[np.ndarray], np.ndarray]
"""From targets' local ids to their labels, as a table shows them."""


class Reason(NamedTuple):
    kind: str
    type: str
    id: str
    name: str
    value: Any
    contribution: float
    how: str


def reasons_table(reasons: Iterable[Reason], total: float) -> pd.DataFrame:
    """The largest contribution first, and the rows of kind `rest` last, with whatever they lack of `total`."""
    rows = [row for row in reasons if abs(row.contribution) > _NOTHING]
    if abs(remainder := total - sum(row.contribution for row in rows)) > _NOTHING:
        rows.append(Reason("rest", "", "", "remainder", None, remainder, "not traced to a node or a column"))
    rows.sort(key=lambda row: (row.kind == "rest", -row.contribution))
    return pd.DataFrame(rows, columns=Reason._fields, dtype=object).astype({"contribution": float})


def reasons_in(ledger: Ledger, labels: Labels) -> Iterator[Reason]:
    own = ledger.graph.target.node_type
    yield from (*_nodes(ledger, labels), *_columns(ledger), *own_edges(ledger))
    yield Reason("rest", own, "", f"what was learned about this very {own}", None, ledger.own_identity, "its own")
    yield Reason("rest", own, "", "links and neighbours' labels that it lacks", None, ledger.lacking, "its links")


def _nodes(ledger: Ledger, labels: Labels) -> Iterator[Reason]:
    """Those of the context and the largest others by name, and the rest of each type together."""
    graph, shares = ledger.graph, ledger.nodes.copy()
    involved = np.flatnonzero(shares)
    largest = involved[np.argsort(-abs(shares[involved]))[:_MOST_NODES]]
    numbers = np.union1d(largest, ledger.n_id[shares[ledger.n_id] != 0])
    (types, local), values = graph.locate(numbers), np.full(len(numbers), None, object)
    if ledger.inputs.labels:
        known = np.flatnonzero(types == graph.target_type)
        known = known[ledger.inputs.visible_labels[local[known], -1] > 0]
        values[known] = labels(local[known]).tolist()
    columns = types.tolist(), local.tolist(), values, shares[numbers].tolist(), _ways(ledger, numbers)
    found: dict[tuple[str, str], Reason] = {}
    for kind, index, *more in zip(*columns, strict=True):
        nodes = graph.node_types[kind]
        row = Reason("node", nodes.name, str(nodes.ids[index]), nodes.name_of(index), *more)
        if original := found.get(row[1:3]):  # a new row is linked to copies of its neighbours, which come later
            row = row._replace(contribution=row.contribution + original.contribution)
        found[row[1:3]] = row
    yield from found.values()

    shares[numbers] = 0
    for name, own in zip(graph.type_names, np.split(shares, graph.offsets[1:-1]), strict=True):
        count = np.count_nonzero(own)
        yield Reason(
            "rest", name, "", f"{count:,} other {name if count == 1 else plural(name)}", None, own.sum(), "each small"
        )


def _ways(ledger: Ledger, numbers: np.ndarray) -> np.ndarray:
    """For each node, the shortest metapath from the target that reaches it, in words."""
    graph, reach = ledger.graph, ledger.inputs.of_target.reach
    ways, (types, local) = np.full(len(numbers), "further away", object), graph.locate(numbers)
    paths = [Metapath(reach.kind)]
    for path in paths:  # a learned encoder follows no metapath, so the shortest are tried too
        if len(path.steps) < 2 and len(paths) < _MOST_NODES:
            paths += [
                Metapath(reach.kind, (*path.steps, step)) for step in relations_of(graph) if step.start == path.end
            ]
    paths = [path for path in dict.fromkeys([*paths, *reach.levels]) if path.steps and not path.is_weighted]
    unknown = np.ones(len(numbers), bool)
    for path in sorted(paths, key=lambda path: len(path.steps)):
        if len(own := np.flatnonzero(unknown & (types == path.end))):
            met = own[np.isin(local[own], reach.at(path).nodes)]
            ways[met], unknown[met] = in_words(path, graph.type_names), False
    return ways


def _columns(ledger: Ledger) -> Iterator[Reason]:
    graph, shares, own = ledger.graph, ledger.own_features, ledger.graph.target.node_type
    if not shares.any():
        return
    row, columns = (
        feature_row(graph, ledger.inputs.target),
        feature_columns(ledger.inputs.fitted_graph, graph.target_type),
    )
    totals = np.add.reduceat(shares, [column.span.start for column in columns])
    order = np.argsort(-abs(totals), kind="stable")
    for column, total in ((columns[number], totals[number]) for number in order[:_MOST_COLUMNS]):
        if not column.words:
            yield Reason("column", own, column.name, column.name, column.decode(row), total, "its own")
            continue
        held, each = np.flatnonzero(row[column.span]), shares[column.span]
        yield from (Reason("column", own, column.name, column.name, column.words[n], each[n], "a word") for n in held)
        yield Reason(
            "rest", own, column.name, f"words that {column.name} lacks", None, total - each[held].sum(), "its own"
        )
    others = order[_MOST_COLUMNS:]
    yield Reason("rest", own, "", f"{len(others):,} other features", None, totals[others].sum(), "its own")


def own_edges(ledger: Ledger) -> Iterator[Reason]:
    """The target's numbers of links, and the values on them."""
    graph, reach, own = ledger.graph, ledger.inputs.of_target.reach, ledger.graph.target.node_type
    relations = [relation for relation in relations_of(graph) if relation.start == reach.kind]
    for channel, shares in ledger.own.items():
        if channel.kind == "values":
            yield Reason("column", own, "", channel.in_words(graph.type_names), None, float(shares.sum()), "its links")
            continue
        for relation, share in zip(relations, shares.tolist(), strict=False):
            name = f"number of {in_words(Metapath(reach.kind, (relation,)), graph.type_names).removeprefix('its ')}"
            yield Reason("column", own, "", name, reach.rows(relation, reach.starts).nnz, share, "its links")


def behind(ledger: Ledger, channel: Channel, labels: Labels, most: int) -> pd.DataFrame:
    """The nodes at the far end of one of the target's metapaths, the largest contributions first."""
    graph, group = ledger.graph, ledger.inputs.of_target
    trace, level = group.traces[channel], group.reach.at(channel.path)
    if trace.sent is None:  # a degree, or the values on edges
        return pd.DataFrame(columns=["id", "name", "type", "label", "weight", "contribution"])
    gradient = ledger.found.summaries[ledger.inputs.summaries.index(channel), : trace.sent.shape[1]]
    shares = level.weights[:, 0] * (trace.sent @ np.ravel(gradient * trace.factor))
    top = np.argsort(-abs(shares), kind="stable")[: min(most, np.count_nonzero(shares))]
    table = describe_nodes(graph, level.nodes[top] + graph.offsets[channel.path.end])
    known = labels(level.nodes[top]) if channel.kind == "labels" else None
    return table.assign(label=known, weight=level.weights[top, 0], contribution=shares[top])
