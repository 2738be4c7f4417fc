"""What a graph holds, as tables."""

from typing import Any

import numpy as np
import pandas as pd

from hinormer.data.graph import Graph
from hinormer.data.lookup import search_all
from hinormer.explain.results import describe_nodes
from hinormer.tasks import task_for


def node_counts(graph: Graph) -> pd.DataFrame:
    degree = np.diff(graph.adjacency.indptr)
    return pd.DataFrame(
        {
            "type": nodes.name,
            "nodes": len(nodes),
            "features": 0 if nodes.features is None else nodes.features.shape[1],
            "median degree": int(np.median(own)) if len(own) else 0,
            "isolated": int((own == 0).sum()),
        }
        for nodes, own in zip(graph.node_types, np.split(degree, graph.offsets[1:-1]), strict=True)
    )


def edge_counts(graph: Graph) -> pd.DataFrame:
    rows = [(edges.source, edges.name, edges.target, len(edges)) for edges in graph.edge_types]
    return pd.DataFrame(rows, columns=["from", "edge type", "to", "edges"])


def degree_distribution(graph: Graph) -> pd.DataFrame:
    """Per type, the share of its nodes with at least each degree."""
    parts = []
    for name, own in zip(graph.type_names, np.split(np.diff(graph.adjacency.indptr), graph.offsets[1:-1]), strict=True):
        degrees, counts = np.unique(own, return_counts=True)
        parts.append(pd.DataFrame({"type": name, "degree": degrees, "share": counts[::-1].cumsum()[::-1] / len(own)}))
    return pd.concat(parts, ignore_index=True)


def find_nodes(graph: Graph, text: str, limit: int) -> pd.DataFrame:
    """The `limit` closest nodes that `text` may mean, indexed by number."""
    return _with_degree(graph, np.array(search_all(graph, text)[:limit], np.int64))


def neighbours(graph: Graph, number: int, limit: int) -> pd.DataFrame:
    return _with_degree(graph, graph.adjacency[[number]].indices[:limit])


def _with_degree(graph: Graph, numbers: np.ndarray) -> pd.DataFrame:
    starts = graph.adjacency.indptr
    return describe_nodes(graph, numbers).assign(neighbours=starts[numbers + 1] - starts[numbers]).set_axis(numbers)


def summary(graph: Graph) -> dict[str, Any]:
    """What `hinormer import --json` prints of a graph."""
    target = graph.target
    sets = {"train": target.train, "validation": target.validation, "test": target.test}
    return {
        "target": target.node_type,
        "nodes": {nodes.name: len(nodes) for nodes in graph.node_types},
        "features": {nodes.name: nodes.features.shape[1] for nodes in graph.node_types if nodes.features is not None},
        "edges": [{"from": e.source, "name": e.name, "to": e.target, "count": len(e)} for e in graph.edge_types],
        "task": task_for(graph).name,
        "classes": list(target.classes),
        "multilabel": target.multilabel,
        "split": {name: len(nodes) for name, nodes in sets.items() if nodes is not None},
        "unlabelled": len(graph.target_nodes) - len(target.labelled),
    }


def in_words(graph: Graph) -> list[str]:
    about = summary(graph)
    nodes, split = (", ".join(f"{count:,} {name}" for name, count in about[key].items()) for key in ("nodes", "split"))
    rows = f" Rows: {split}, {about['unlabelled']:,} to predict." * graph.has_labels
    withheld = (
        f"{graph.target.withheld:,} of its test nodes have no label, so its test scores will be a stand-in for the "
        "benchmark's. A submission holds them all."
    )
    return [
        f"Nodes: {nodes}. Edges: {graph.edge_count:,}, reverses included.",
        f"{task_for(graph).describe_labels(graph.target)}.{rows}",
        *[withheld] * bool(graph.target.withheld),
    ]
