"""What matters to a run as a whole: the reasons of a sample of its predictions, added up."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from hinormer.data.phrases import plural
from hinormer.datasets.tables.decoding import feature_columns
from hinormer.errors import SettingsError, unknown
from hinormer.explain.ledger import Ledger
from hinormer.explain.node import Explanation
from hinormer.explain.reasons import own_edges
from hinormer.explain.results import Results

BY = ("column", "metapath", "type")
_FEWEST_NODES = 8
_EDGES_PER_ANALYSIS = 1e7
# A learned encoder goes over the graph many times for each explanation.
_COST_OF_INTEGRATING = 12


def importance(results: Results, by: str, most_nodes: int) -> pd.DataFrame:
    """`importance` is the mean absolute contribution, and `share` its part of the sum."""
    if by not in BY:
        raise SettingsError(unknown("grouping", by, BY))
    if not isinstance(most_nodes, int) or most_nodes < 1:
        raise SettingsError(f"most_nodes must be 1 or more, not {most_nodes}.")
    if most_nodes not in results.importances:
        results.importances[most_nodes] = _importances(results, most_nodes)
    return results.importances[most_nodes][by].copy()


def _importances(results: Results, most_nodes: int) -> dict[str, pd.DataFrame]:
    cost = results.graph.edge_count * (_COST_OF_INTEGRATING if results.hinormer.network.structure.steps else 1)
    count = min(most_nodes, max(_FEWEST_NODES, int(_EDGES_PER_ANALYSIS / (cost + 1))))
    nodes = np.random.default_rng(0).permutation(results.nodes_in("test"))[:count]
    graph, sums = results.graph, {by: defaultdict[tuple[str, str], float](float) for by in BY}
    columns = [feature_columns(graph, kind) for kind in range(len(graph.node_types))]
    sizes = [np.zeros(len(own)) for own in columns]
    for ledger in (Explanation(results, node).ledger for node in nodes.tolist()):
        for kind, own in enumerate(columns):
            if own:
                sizes[kind] += abs(np.add.reduceat(ledger.features(kind), [column.span.start for column in own]))
        for row in own_edges(ledger):
            sums["column"][row.name, row.type] += abs(row.contribution)
        for by, shares in (("metapath", _by_metapath(ledger)), ("type", _by_type(ledger))):
            for key, share in shares:
                sums[by][key] += abs(share)
    for name, own, size in zip(graph.type_names, columns, sizes, strict=True):
        sums["column"].update({(column.name, name): each for column, each in zip(own, size.tolist(), strict=True)})
    return {by: _table(by, own, len(nodes)) for by, own in sums.items()}


def _by_metapath(ledger: Ledger) -> Iterator[tuple[tuple[str, str], float]]:
    """The target's own metapaths, and its neighbours' tokens by type, whatever those hold."""
    graph, shares = ledger.graph, ledger.found.tokens[1 : len(ledger.context)]
    for channel, share in ledger.target_channels.items():
        if not channel.is_own:
            yield (channel.in_words(graph.type_names), graph.type_names[channel.path.end]), share
    own = ledger.found.tokens[0] - sum(
        share for channel, share in ledger.target_channels.items() if not (channel.is_own or ledger.inputs.summaries)
    )
    yield ("its own token", graph.target.node_type), float(own)
    types = graph.locate(ledger.n_id[ledger.context[1:]])[0]
    for kind in np.unique(types[shares != 0]).tolist():
        yield (
            (f"{plural(graph.type_names[kind])} in its context", graph.type_names[kind]),
            float(shares[types == kind].sum()),
        )


def _by_type(ledger: Ledger) -> Iterator[tuple[tuple[str, str], float]]:
    graph, own = ledger.graph, ledger.graph.target.node_type
    for name, shares in zip(graph.type_names, np.split(ledger.nodes, graph.offsets[1:-1]), strict=True):
        yield (name, name), float(shares.sum())
    itself = ledger.own_features.sum() + ledger.own_identity + sum(row.contribution for row in own_edges(ledger))
    yield (f"the {own} itself", own), float(itself)


def _table(by: str, sums: dict[tuple[str, str], float], count: int) -> pd.DataFrame:
    table = pd.DataFrame([(*key, size / count) for key, size in sums.items()], columns=["name", "type", "importance"])
    table = table.assign(share=table["importance"] / max(table["importance"].sum(), 1e-30), nodes=count)
    return table.sort_values("importance", ascending=False, ignore_index=True)
