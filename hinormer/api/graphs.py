"""Loading a graph, and looking at its meta-paths."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias
from weakref import WeakKeyDictionary

from hinormer.errors import DataError, ImportNotice
from hinormer.experiments.progress_bar import ProgressBar

if TYPE_CHECKING:
    import datetime

    import pandas as pd
    from torch_geometric.data import HeteroData

    from hinormer.data.graph import Graph
    from hinormer.explain.metapaths import MetaGraph

    Data: TypeAlias = str | Path | Graph | HeteroData

_sources: "WeakKeyDictionary[Graph, str]" = WeakKeyDictionary()


def load(source: "Data", *, target: str | None = None, progress: bool = True) -> "Graph":
    """A data set by name, an HGB folder or zip by path, or a PyG `HeteroData`.

    `NAME@HASH`, as in a run's command to repeat it, is the very graph that the run was trained on.
    `target` names the node type to classify, where several types of a `HeteroData` have labels.
    """
    from hinormer.data.graph import Graph
    from hinormer.datasets.catalog import load_dataset, source_name

    if isinstance(source, Graph):
        graph = source
    elif isinstance(source, str | Path):
        with ProgressBar(progress) as bar:
            graph = load_dataset(source, bar)
        _sources[graph] = source_name(source, graph)
    else:
        from hinormer.data.pyg import from_pyg

        graph = from_pyg(source, target)
    if target not in (None, graph.target.node_type):
        raise DataError(f"The labels of {graph.name} are on '{graph.target.node_type}', not on '{target}'.")
    return graph


def from_tables(
    tables: Any,
    label: str | None = None,
    *,
    label_type: str | None = None,
    id: str | Sequence[str] | None = None,
    links: Sequence[str] = (),
    roles: Mapping[str, Any] | None = None,
    split: str | None = None,
    name: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    as_of: "str | datetime.date | None" = None,
    times: Sequence[str] = (),
    rename: Mapping[str, str] | None = None,
    mapping: str | Path | None = None,
) -> "Graph":
    """A graph from a DataFrame, a dict of them by name, files, a folder, a database, or a TOML mapping.

    Each column that is given no role gets a proposed one; a `label` of "" means that there is none. A `label_type`
    of `classes` or `number` says what the label is, where its values would suggest the other. `links` are
    columns, as `COLUMN` or `COLUMN=TYPE`; `roles` maps columns to any other role. `split` is such as `group:director`
    or `time:date`. `as_of` says when the labels are meant: a date, a column, or `timeless`. `times` are the columns
    that date their tables' rows, where the proposed ones are wrong. `rename` gives node types
    other names. `mapping` is a TOML file that says all of this instead. With a `name`, the graph joins the workspace's
    data sets; an HGB path or a `HeteroData` can join that way too. What was skipped, merged or looks wrong comes as
    `hn.ImportNotice` warnings.
    """
    from hinormer.datasets import importing
    from hinormer.datasets.tables.options import ImportOptions

    options = ImportOptions(
        label, id or (), links or (), roles or {}, split, decimal, dates, as_of, rename or {}, label_type, times
    )
    graph, built = importing.import_anything(tables, "tables", options, Path(mapping) if mapping else None)
    for line in (*built.leakage, *built.notices, *map(str, built.questions)) if built else ():
        warnings.warn(line, ImportNotice, stacklevel=2)
    if name is not None:
        graph = remember_source(importing.register(name, graph, built))
    return graph


def remember_source(graph: "Graph") -> "Graph":
    """Of one that the workspace now holds under its name."""
    _sources[graph] = graph.name
    return graph


def source_of(graph: "Graph") -> str | None:
    """The name or path that a graph was loaded from."""
    return _sources.get(graph)


def metapaths(graph: "Data", node_type: str | None = None, most_steps: int = 4) -> "pd.DataFrame":
    """The meta-paths from a type back to it, with their counts of instances and their label agreement."""
    from hinormer.explain.metapaths import list_metapaths

    return list_metapaths(load(graph), node_type, most_steps)


def metapath(graph: "Data", path: str) -> "MetaGraph":
    """A meta-path, such as `author-paper-author`, or a meta-graph of several joined by `&`."""
    from hinormer.explain.metapaths import MetaGraph

    return MetaGraph(load(graph), path)
