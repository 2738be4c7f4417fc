"""New rows, with their rows in other tables, read as the rows were that a graph was imported from."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from hinormer.data.attach import UNKNOWN, Attached, NewLinks, NewNodes, attach
from hinormer.data.graph import Graph
from hinormer.data.phrases import a
from hinormer.datasets.tables import as_of, features, ids, parts, values
from hinormer.datasets.tables.columns import TEXT, as_text
from hinormer.datasets.tables.edges import edge_values
from hinormer.datasets.tables.joins import Joined, depths, join
from hinormer.datasets.tables.mapping import FEATURE_ROLES, Column, TableMapping
from hinormer.datasets.tables.parts import Links, Rows
from hinormer.datasets.tables.table import Notices, Table, Tables, counted, listed, quoted
from hinormer.errors import DataError, RunError

MAX_NEW_ROWS = 1_000_000
# While the upload is joined, the nodes of a type that it refers to but does not hold are a type of their own.
_ELSEWHERE = "\0"


@dataclass(frozen=True)
class _Imported:
    """How one table was read."""

    mapping: TableMapping
    types: dict[str, list[features.Encoder]]
    """The encoders of each node type that it held."""


def attach_rows(
    graph: Graph, tables: Tables, decimal: str | None = None, dates: str | None = None
) -> tuple[Attached, Notices]:
    if graph.origin is None:
        raise RunError(
            f"{graph.name} was not imported from tables, so nothing says how a new row becomes a node. Add the nodes "
            "to the graph with no label, and train again."
        )
    notices, kind = tables.notices, graph.target.node_type
    imported = _imported_tables(graph.origin, kind, decimal, dates)
    pairs = list(_paired(tables, imported, notices))
    rows = _new_rows(graph, pairs, imported, notices)
    if len(rows[kind].table) > MAX_NEW_ROWS:
        raise DataError(f"{rows[kind].table.place} is over the limit of {MAX_NEW_ROWS:,} new rows. Give them in parts.")

    old = {nodes.name: pd.Series(nodes.ids, dtype=TEXT) for nodes in graph.node_types}
    old[kind] = pd.Series(graph.own_ids(range(len(graph.target_nodes))), dtype=TEXT)
    known = {name: pd.concat([own, rows[name].ids]) if name in rows else own for name, own in old.items()}
    relations = {(edges.source, edges.name, edges.target) for edges in graph.edge_types}
    given = parts.all_links(pairs, rows, known, notices)
    for each in (each for each in given if each.key not in relations and len(each.targets)):
        notices.add(
            f"{each.table.at(each.targets)}: the run has seen no link of {quoted(each.relation)}, so it is left out."
        )
    links = [part for each in given if each.key in relations for part in _parted(each, rows)]
    joined = _as_of(join(rows, links, rows[kind], notices), graph.origin.get("as_of"), rows[kind], notices)

    encoders = {name: own for table in imported for name, own in table.types.items()}
    new = {
        name: _encoded(own.rows, encoders[name], name == kind, notices)
        for name, own in joined.nodes.items()
        if own.rows
    }
    new_links = list(_located(graph, joined, old, new, notices))
    attached, used = attach(graph, new, new_links, rows[kind].ids)
    for name, nodes in joined.nodes.items():
        if nodes.rows and (unused := ~np.isin(np.arange(len(nodes)), used[name])).any():
            where = nodes.rows.table.at(nodes.ids[unused])
            notices.add(f"{where}: {counted(unused.sum(), 'row')} that no new {kind} is linked to, left out.")
    _report_missing(graph, {each.key for each in given}, notices)
    return attached, notices


def _imported_tables(origin: Mapping[str, Any], kind: str, decimal: str | None, dates: str | None) -> list[_Imported]:
    """The labelled one is first."""
    found: dict[object, _Imported] = {}
    entries = [(kind, origin), *origin.get("linked", {}).items(), *((None, {"rows": own}) for own in origin["edges"])]
    for name, entry in entries:
        mapping = TableMapping(**entry["rows"]).changed(decimal=decimal, dates=dates)
        own = found.setdefault((mapping.name, mapping.is_edges) if mapping.name else len(found), _Imported(mapping, {}))
        own.types.update({name: entry["encoders"]} if name else {})
    return list(found.values())


def _needed(mapping: TableMapping) -> list[str]:
    keys = [name for key in mapping.foreign_keys for name in key.columns]
    ends = mapping.named("source", "target", "source type", "target type", "relation")
    return list(dict.fromkeys([*mapping.named(*FEATURE_ROLES), *keys, *ends]))


def _paired(tables: Tables, imported: list[_Imported], notices: Notices) -> Iterator[tuple[Table, TableMapping]]:
    free, names = list(tables), {own.mapping.name for own in imported}
    for own in imported:
        mapping, first = own.mapping, own is imported[0]
        candidates = [table for table in free if table.name == mapping.name or table.name not in names]
        needed = [*_needed(mapping), *mapping.id_columns]
        table = free[0] if first and len(free) == 1 else parts.table_for(mapping, candidates, needed)
        if table is None and first:
            raise DataError(
                f"There are several tables, and none is called '{mapping.name}'. Name the new rows' table so."
            )
        if table is None:
            continue
        free.remove(table)
        table = table.spelled_as(mapping.columns)
        if lacking := [name for name in _needed(mapping) if name not in table.cells]:
            raise DataError(
                f"{table.place} lacks {table.quote(*lacking)}, which the model was trained with. Add the columns; "
                "their cells may be blank."
            )
        if extra := [name for name in table.cells if name not in mapping.columns and name != table.unnamed_index]:
            notices.add(f"{table.place}: the import had no {table.quote(*extra)}, so the model cannot read that.")
        if labels := [
            name for name in mapping.named("label") if name in table.cells and (table.text(name) != "").any()
        ]:
            notices.add(f"{table.place}: {table.quote(*labels)} is the label, and is not read in new rows.")
        present = {
            name: column for name, column in mapping.columns.items() if name in table.cells and name not in labels
        }
        if not {*mapping.id_columns} <= {*present}:
            present = {name: Column(role="key") if own.role == "id" else own for name, own in present.items()}
        whole = {*mapping.id} <= {*present}
        time = mapping.time if mapping.time in table.cells else ""
        yield table, mapping.changed(columns=present, id=mapping.id if whole else [], time=time)
    for table in free:
        notices.add(f"{table.place} is left out, since the run reads no such table.")


def _new_rows(graph: Graph, pairs: parts.Pairs, imported: list[_Imported], notices: Notices) -> dict[str, Rows]:
    """Rows that belong to a target are always new. Of the others, those that the run knows stay as they were."""
    kind = graph.target.node_type
    found: dict[str, Rows] = {}
    keys = [(key.to, name) for own in imported for name in own.types for key in own.mapping.foreign_keys]
    below = depths(kind, keys)
    for table, mapping in pairs:
        typed = mapping.only("type") or mapping.is_edges or table is not pairs[0][0]
        for rows in (
            () if mapping.is_edges else parts.typed_rows(table, mapping) if typed else [Rows(kind, table, mapping)]
        ):
            if rows.type not in graph.type_names:
                notices.add(f"{table.place}: the run has no node of type {quoted(rows.type)}, so those are left out.")
                continue
            if rows.type not in below and rows.mapping.id_columns:
                seen = ids.first_places(rows.ids, pd.Series(graph.nodes(rows.type).ids, dtype=TEXT))[0] >= 0
                if seen.any():
                    count = counted(seen.sum(), "row")
                    notices.add(
                        f"{table.at(rows.ids[seen])}: {count} that the run knows, used as they were at the import."
                    )
                rows = rows.only(~seen)
            found |= {rows.type: rows} if len(rows.table) else {}
    if kind not in found:
        raise DataError(f"{pairs[0][0].place} has no row of type '{kind}', which is what the run predicts.")
    return found


def _parted(links: Links, rows: dict[str, Rows]) -> Iterator[Links]:
    """Apart by whether each end is in the upload."""

    def inside(kind: str, cells: pd.Series | None, references: tuple[str, ...] = ()) -> np.ndarray:
        if cells is None or kind not in rows or not (references or rows[kind].mapping.id_columns):
            return np.full(len(links.targets), cells is None)
        return ids.first_places(cells, rows[kind].keys(references))[0] >= 0

    ends = inside(links.source_type, links.sources), inside(links.target_type, links.targets, links.references)
    for source, target in product((True, False), repeat=2):
        if (chosen := (ends[0] == source) & (ends[1] == target)).any():
            yield replace(
                links,
                source_type=links.source_type + _ELSEWHERE * (not source),
                target_type=links.target_type + _ELSEWHERE * (not target),
                sources=None if links.sources is None else links.sources[chosen],
                targets=links.targets[chosen],
                keep_case=True,
            )


def _as_of(joined: Joined, when: str | None, target: Rows, notices: Notices) -> Joined:
    """A column dates each new row as it did the old. One date was the old labels' alone, and new rows are as of now."""
    if (
        when is None
        or sum(own.rows is not None for own in joined.nodes.values())
        + sum(j.links.sources is not None for j in joined.joins)
        < 2
    ):
        return joined
    if as_of.locate(joined, target.type, when) is None:
        notices.add(
            f"The labels were as of {when}. The new rows are as of now, so none of their linked rows is hidden."
        )
        return joined
    times = as_of.label_times(joined, target, when, np.zeros(len(target.table), bool), None)
    return as_of.hide_later(joined, target, times, when, notices).joined


def _report_missing(graph: Graph, given: set[tuple[str, str, str]], notices: Notices) -> None:
    kind = graph.target.node_type
    missing = {
        edges.name if edges.source == kind else edges.name if edges.name != kind else edges.source: None
        for edges in graph.edge_types[::2]
        if kind in (edges.source, edges.target) and (edges.source, edges.name, edges.target) not in given
    }
    if missing:
        notices.add(
            f"The new rows have no links of {listed([*map(quoted, missing)])}, which came from another table. The "
            "predictions are the weaker for it. Give that table's rows with them, under the same name."
        )


def _encoded(rows: Rows, encoders: list[features.Encoder], is_target: bool, notices: Notices) -> NewNodes:
    reader = rows.reader({encoder["column"]: encoder.get("convention") for encoder in encoders})
    encoded = features.joined(features.transform(reader, encoder, notices) for encoder in encoders)
    own = ids.distinct_ids(rows.ids)
    if not (is_target or rows.mapping.id_columns):
        # Ids decide a context's order, so they must not depend on the other rows of the file.
        cells = pd.DataFrame({name: as_text(rows.table.cells[name]) for name in _needed(rows.mapping)})
        own = pd.util.hash_pandas_object(cells, index=False).map(lambda number: f"new {number % 16**6:06x}")
    return NewNodes(own.tolist(), [""] * len(own) if rows.names is None else rows.names.tolist(), encoded)


def _located(
    graph: Graph, joined: Joined, old: dict[str, pd.Series], new: dict[str, NewNodes], notices: Notices
) -> Iterator[NewLinks]:
    """With each end numbered among its type's old nodes and then its `new` ones, to which strangers are added."""
    assert graph.origin
    other_keys = {(own["type"], tuple(own["columns"])): own["keys"] for own in graph.origin.get("other_keys", ())}
    target = graph.target.node_type

    value_names = {(edges.source, edges.name, edges.target): edges.value_names for edges in graph.edge_types}

    def place(
        links: Links, kind: str, nodes: np.ndarray, cells: pd.Series | None, references: tuple[str, ...]
    ) -> np.ndarray:
        name = kind.removesuffix(_ELSEWHERE)
        if name == kind or cells is None:
            return nodes + len(old[name])
        known = pd.Series(other_keys[name, references], dtype=TEXT) if references else old[name]
        found = ids.first_places(cells, known)[0]
        if (strange := (found == UNKNOWN) & ~values.is_missing(cells).to_numpy()).any():
            # A type with a table of its own has features, which a stranger would lack.
            closed = name == target or graph.nodes(name).features is not None
            outcome = "left out" if closed else "about which it knows nothing"
            count = counted(strange.sum(), "link")
            notices.add(f"{links.table.at(cells[strange])}: {count} to {a(name)} that the run has not seen, {outcome}.")
            if not closed:
                own = new.setdefault(name, NewNodes([], [], None))
                fresh = cells[strange].drop_duplicates()
                fresh = fresh[ids.places_in(fresh, pd.Series(own.ids, dtype=TEXT)) < 0].tolist()
                own.ids.extend(fresh)
                own.names.extend(fresh)
                found[strange] = len(old[name]) + ids.places_in(cells[strange], pd.Series(own.ids, dtype=TEXT))
        return found

    for each in joined.joins:
        links = each.links
        cells = links.targets.iloc[each.places]
        starts = None if links.sources is None else links.sources.iloc[each.places]
        types = links.source_type.removesuffix(_ELSEWHERE), links.target_type.removesuffix(_ELSEWHERE)
        pairs = np.stack(
            [
                place(links, links.source_type, each.sources, starts, ()),
                place(links, links.target_type, each.targets, cells, links.references),
            ]
        )
        found = (pairs != UNKNOWN).all(0)
        for useless, why in (
            ((pairs < [[len(old[kind])] for kind in types]).all(0), "between nodes that the run knows, left out"),
            (
                (links.key[::2] == (target, target)) & (pairs[0] != pairs[1]),
                "between new rows, left out, since each is scored on its own",
            ),
        ):
            if (useless := useless & found).any():
                notices.add(f"{links.table.at(cells[useless])}: {counted(useless.sum(), 'link')} {why}.")
        names = value_names[types[0], links.relation, types[1]]
        decimals = graph.origin.get("edge_decimals", {}).get(links.mapping.name, {})
        own = edge_values(each, names, notices, decimals)[found] if names else None
        yield NewLinks(types[0], links.relation, types[1], pairs[:, found], links.sources is None, own)
