"""From tables and their mapping to a graph."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from hinormer.data.database import Database
from hinormer.data.examples import DATED
from hinormer.data.graph import Graph, NodeType, Target
from hinormer.datasets.tables import as_of, database, edges, features, ids, leaks, parts, review
from hinormer.datasets.tables.columns import filled
from hinormer.datasets.tables.joins import Joined, Nodes, join
from hinormer.datasets.tables.labels import read_labels
from hinormer.datasets.tables.mapping import FEATURE_ROLES, TIMELESS, Mapping, TableMapping
from hinormer.datasets.tables.parts import Rows
from hinormer.datasets.tables.roles import ignored
from hinormer.datasets.tables.table import Notices, Table, Tables
from hinormer.datasets.tables.target import labelled_rows, split_target, split_times
from hinormer.errors import AmbiguityError, DataError


@dataclass(frozen=True, eq=False)
class Built:
    graph: Graph
    mapping: Mapping
    """As it was given, less the columns that turned out to give the label away."""
    notices: list[str]
    questions: list[review.Question]
    leakage: list[str]
    """The inputs that were kept and seem to give the label away, a line for each."""


def build(name: str, tables: Tables, mapping: Mapping, chosen: Callable[[Table, str], bool] = lambda *_: True) -> Built:
    """A copy of the label is left out, unless the user has `chosen` its role."""
    pairs = parts.paired(tables, mapping)
    notices = Notices([*tables.notices, *review.left_out(tables, pairs)])
    rows = parts.node_rows(pairs)
    labelled = labelled_rows(rows, mapping.split)
    labels = labelled and read_labels(labelled, rows, notices)
    links = parts.all_links(pairs, rows, {kind: own.ids for kind, own in rows.items()}, notices)
    joined = _without_class_names(join(rows, links, labelled, notices), labelled, notices)
    notices.extend(review.unmatched_types(pairs, joined))
    if not (labelled and labels):
        graph = _unlabelled(name, tables, joined, database.of(rows, joined, pairs, notices), notices)
        notices.extend(review.unconnected(joined, graph.target.node_type))
        return Built(graph, mapping, list(notices), review.questions(pairs), [])
    notices.extend(review.unconnected(joined, labelled.type))

    split, when, times, dropped = mapping.split, mapping.as_of, None, {}
    if split.by == "time":
        times, dated = split_times(joined, labelled, str(split.column), labels.known)
        when = when or (split.column if dated and len(pairs) > 1 else None)
    if not when:
        as_of.check_answered(joined, labelled)
    elif when.lower() != TIMELESS:
        moments = as_of.label_times(joined, labelled, when, labels.known, labelled.mapping.dates)
        hidden = as_of.hide_later(joined, labelled, moments, when, notices)
        dropped = dict.fromkeys(hidden.later_columns, f"dates later than {when}")
        joined = hidden.joined
    target = split_target(labelled, labels, split, times, notices)
    dropped |= {copy: "a copy of the label" for copy in leaks.label_copies(joined, target) if not chosen(*copy)}
    if dropped:
        return build(name, tables, _ignoring(mapping, pairs, dropped), chosen)

    node_types, encoders = _node_types(joined, labelled.type, notices)
    edge_types = list(edges.edge_types(joined, notices))
    if not edge_types and node_types[0].features is None:
        raise DataError("Apart from the label, no column is a feature or a link, so there is nothing to learn from.")
    if not edge_types:
        notices.add("No column is a link, so the graph has no edges, and each row is judged by its own features alone.")
    sources = ", ".join(dict.fromkeys(own.table.name for own in rows.values()))
    what = ", ".join(labelled.table.header(label).stem or label for label in labelled.mapping.named("label")[:5])
    description = f"Imported from {sources}. Predict each {labelled.type}'s {what}."
    origin = _origin(joined, labelled, pairs, encoders, when)
    graph = Graph(name, node_types, edge_types, target, description, origin=origin)
    return Built(graph, mapping, list(notices), review.questions(pairs), leaks.leakage(graph, joined, encoders))


def _ignoring(mapping: Mapping, pairs: parts.Pairs, reasons: dict[tuple[Table, str], str]) -> Mapping:
    tables = []
    for own in mapping.tables:
        names = [table.name for table, paired in pairs if paired is own]
        gone = {column: ignored(why) for (table, column), why in reasons.items() if table.name in names}
        tables.append(own.changed(columns=own.columns | gone))
    return mapping.model_copy(update={"tables": tables})


def _without_class_names(joined: Joined, labelled: Rows | None, notices: Notices) -> Joined:
    """The table that the label refers to only names the classes, unless something else links to it."""
    kinds = {labelled.mapping.columns[name].to for name in labelled.mapping.named("label")} if labelled else set()
    for kind, nodes in joined.nodes.items():
        if kind in kinds and nodes.rows and nodes.rows is not labelled and len(joined.depths(kind)) == 1:
            notices.add(f"{nodes.rows.table.place} gives the classes their names, and is no part of the graph.")
            return joined.without([kind])
    return joined


def _node_types(
    joined: Joined, first: str, notices: Notices
) -> tuple[list[NodeType], dict[str, list[features.Encoder]]]:
    """With how each type's features were encoded."""
    encoders: dict[str, list[features.Encoder]] = {kind: [] for kind in joined.nodes}
    ordered = sorted(joined.nodes.items(), key=lambda item: item[0] != first)
    return [_node_type(kind, nodes, encoders[kind], notices) for kind, nodes in ordered], encoders


def _node_type(kind: str, nodes: Nodes, encoders: list[features.Encoder], notices: Notices) -> NodeType:
    if (rows := nodes.rows) is None:
        written = nodes.ids.tolist()
        return NodeType(kind, written, None if ids.are_codes(nodes.ids) else written)
    reader, blocks = rows.reader(), []
    for name in sorted(rows.mapping.named(*FEATURE_ROLES)):
        if filled(rows.table.cells[name]).any():
            encoder, block = features.fit(reader, name, rows.mapping.columns[name], notices)
            encoders.append(encoder)
            blocks.append(block)
    names = None if rows.names is None else rows.names.tolist()
    return NodeType(kind, ids.distinct_ids(nodes.ids).tolist(), names, features.joined(blocks))


def _unlabelled(name: str, tables: Iterable[Table], joined: Joined, dated: Database | None, notices: Notices) -> Graph:
    edge_types = list(edges.edge_types(joined, notices))
    if not edge_types and not dated:
        columns = ", ".join([column for table in tables for column in table.cells][:60])
        problem = f"No column is the label, and none is a link. Choose one from: {columns}."
        raise AmbiguityError(problem, "label", "COLUMN")
    uses = "learn from the links, and predict new ones" + ", or forecast from the dates" * bool(dated)
    notices.add(f"No column is the label, so models will {uses}.")
    node_types, _ = _node_types(joined, max(edge_types, key=len).source if edge_types else "", notices)
    if dated:
        node_types = [replace(nodes, times=database.node_times(dated, nodes)) for nodes in node_types]
    description = f"Imported from {', '.join(table.name for table in tables)}, without labels." + f" {DATED}" * bool(
        dated
    )
    return Graph(name, node_types, edge_types, Target.unlabelled(node_types[0]), description, database=dated)


def _decimals(table: Table, mapping: TableMapping) -> dict[str, str | None]:
    reader = parts.reader_of(table, mapping)
    for name in mapping.named("number"):
        reader.numbers(name)
    return {name: reader.convention(name) for name in mapping.named("number")}


def _origin(
    joined: Joined, labelled: Rows, pairs: parts.Pairs, encoders: dict[str, list[features.Encoder]], when: str | None
) -> dict[str, Any]:
    """What it takes to read new rows as these were read. `docs/workspace.md` describes it."""
    timed = when is not None and when.lower() != TIMELESS

    def saved(table: Table, own: TableMapping) -> dict[str, Any]:
        time = (as_of.time_column(table, own) or "") if timed else None
        columns = {
            name: column.model_dump(exclude_defaults=True, exclude={"why", "perhaps"})
            for name, column in own.columns.items()
        }
        return own.model_dump(exclude={"file", "decimal", "dates"}) | {
            "name": own.name or table.name,
            "time": time,
            "columns": columns,
        }

    linked = {kind: nodes.rows for kind, nodes in joined.nodes.items() if nodes.rows and kind != labelled.type}
    referred = {(own.links.target_type, own.links.references) for own in joined.joins if own.links.references}
    written = labelled.ids.reset_index(drop=True)
    repeated = written[written.duplicated()]
    return {
        "rows": saved(labelled.table, labelled.mapping),
        "encoders": encoders[labelled.type],
        "linked": {
            kind: {"rows": saved(own.table, own.mapping), "encoders": encoders[kind]} for kind, own in linked.items()
        },
        "edges": [saved(table, own) for table, own in pairs if own.is_edges],
        "edge_decimals": {own.name or table.name: _decimals(table, own) for table, own in pairs if own.is_edges},
        "other_keys": [
            {"type": kind, "columns": list(columns), "keys": rows.keys(columns).tolist()}
            for kind, columns in sorted(referred)
            if (rows := joined.nodes[kind].rows)
        ],
        "as_of": when if timed else None,
        "own_ids": {str(index): text for index, text in repeated.items()},
    }
