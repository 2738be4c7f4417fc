"""Tables, under a mapping, as plain parts: the rows of each node type, and lists of edges by id."""

from collections.abc import Iterable, Iterator, Sequence
from collections.abc import Mapping as Dict
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PureWindowsPath

import numpy as np
import pandas as pd

from hinormer.data.graph import MAX_EDGE_TYPES, MAX_NODE_TYPES
from hinormer.datasets.tables import ids, names, values
from hinormer.datasets.tables.columns import TEXT, among, as_text
from hinormer.datasets.tables.mapping import EDGE_ROLES, FEATURE_ROLES, Column, Mapping, TableMapping
from hinormer.datasets.tables.names import key_of, singular
from hinormer.datasets.tables.roles import type_named
from hinormer.datasets.tables.table import Notices, Table, Tables, counted
from hinormer.errors import DataError, unknown

Pairs = Sequence[tuple[Table, TableMapping]]


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows of one node type."""

    type: str
    table: Table
    mapping: TableMapping

    @cached_property
    def ids(self) -> pd.Series:
        """Without an id column, rows count. A blank id gets its row's place in words."""
        given = ids.compound(self.table, self.mapping.id_columns) if self.mapping.id_columns else None
        if given is not None and (given != "").all():
            return given
        places = as_text(
            pd.Series(np.arange(len(self.table)) + self.mapping.first_id, self.table.cells.index, "int64[pyarrow]")
        )
        return places if given is None else given.where(given != "", "row " + places)

    @cached_property
    def names(self) -> pd.Series | None:
        """The name column or, failing that, ids that are words."""
        if name := self.mapping.only("name"):
            return self.table.text(name)
        worded = self.mapping.id_columns and not ids.are_codes(self.ids)
        return ids.compound(self.table, self.mapping.id_columns) if worded else None

    def keys(self, columns: Sequence[str]) -> pd.Series:
        """What a link to these columns holds. With none, the ids."""
        return ids.compound(self.table, [*map(self.table.find, columns)]) if columns else self.ids

    def only(self, chosen: np.ndarray) -> "Rows":
        if chosen.all():
            return self
        rows = Rows(self.type, self.table.only(chosen), self.mapping)
        vars(rows)["ids"] = self.ids[chosen]  # rows that count keep their numbers
        return rows

    def reader(self, imported: Dict[str, str | None] | None = None) -> values.Reader:
        return reader_of(self.table, self.mapping, imported)


def reader_of(table: Table, mapping: TableMapping, imported: Dict[str, str | None] | None = None) -> values.Reader:
    roles = {name: column.role for name, column in mapping.columns.items() if name in table.cells}
    return values.Reader(table, roles, mapping.decimal, mapping.dates, imported)


@dataclass(frozen=True, eq=False)
class Links:
    """Some edges of one type. Both ends are indexed by row number."""

    source_type: str
    relation: str
    target_type: str
    table: Table
    mapping: TableMapping
    sources: pd.Series | None
    """None where each edge starts at its own row."""
    targets: pd.Series
    keep_case: bool = False
    references: tuple[str, ...] = ()
    """The columns of the targets' table that `targets` holds, where they are not its id."""

    @property
    def key(self) -> tuple[str, str, str]:
        return self.source_type, self.relation, self.target_type


def table_for(own: TableMapping, tables: Sequence[Table], needed: Iterable[str]) -> Table | None:
    """The one of its name or of its file's or, failing that, the only one that has the `needed` columns."""
    for name in filter(None, (own.name, *(PureWindowsPath(file).stem for file in own.files[:1]))):
        if table := next((table for table in tables if table.name == key_of(name)), None):
            return table
    alike = [table for table in tables if own.name and names.same_noun(table.name, own.name)]
    fitting = alike or [table for table in tables if all(map(table.get, needed))]
    return fitting[0] if len(fitting) == 1 else None


def paired(tables: Tables, mapping: Mapping) -> list[tuple[Table, TableMapping]]:
    """Each table of the mapping with its cells. A lone table fits a lone mapping, whatever it is called."""
    pairs, claimed = [], {own.name for own in mapping.tables}
    for own in (
        own for own in mapping.tables if own.name not in tables.skipped or any(t.name == own.name for t in tables)
    ):
        free = [table for table in tables if table.name == own.name or table.name not in claimed]
        table = tables[0] if len(tables) == len(mapping.tables) == 1 else table_for(own, free, own.columns)
        if table is None and own.used:
            wanted = own.name or next(iter(own.files), own.type or "")
            choices = [each.name for each in tables]
            raise DataError(f"The mapping needs a table that is not there. {unknown('table', wanted, choices)}")
        if table is not None:
            table = table.spelled_as(own.columns)
            for column in own.used:
                table.find(column)
            pairs.append((table, own))
    return pairs


def node_rows(pairs: Pairs) -> dict[str, Rows]:
    found: dict[str, Rows] = {}
    for table, mapping in pairs:
        for rows in _labelled_sources(table, mapping) if mapping.is_edges else typed_rows(table, mapping):
            if rows.type in found:
                raise DataError(
                    f"{found[rows.type].table.place} and {table.place} both hold the nodes of type '{rows.type}'. "
                    "Join them into one table, or give one another type."
                )
            found[rows.type] = rows
    return found


def typed_rows(table: Table, mapping: TableMapping) -> Iterator[Rows]:
    if stray := mapping.named(*EDGE_ROLES):
        raise DataError(f"{table.place}: '{stray[0]}' has the role of an edge's column, but none is source or target.")
    if (name := mapping.only("type")) is None:
        if mapping.used:
            yield Rows(mapping.type or singular(table.name), table, mapping)
        return
    kinds = _types_in(table, name)
    for kind in kinds.unique():
        yield Rows(kind, table.only(kinds == kind), mapping)


def _types_in(table: Table, name: str, most: int = MAX_NODE_TYPES) -> pd.Series:
    cells = table.text(name)
    if (cells == "").any():
        raise DataError(f"{table.at(cells[cells == ''])}: column {table.quote(name)} must name a type in every row.")
    if len(distinct := cells.unique()) > 4 * most or len({*map(key_of, distinct)}) > most:
        raise DataError(
            f"{table.place}: column {table.quote(name)} names {len(distinct):,} types. The limit is {most}."
        )
    return cells.map({value: key_of(value) for value in distinct})


def _labelled_sources(table: Table, mapping: TableMapping) -> Iterator[Rows]:
    """A label in an edge list belongs to the edge's source. Its rows become a table of those nodes."""
    if stray := mapping.named("id", "name", "link", "type", *({*FEATURE_ROLES} - {"number", "date"})):
        raise DataError(f"{table.place} holds edges, which have only numbers and a date. Ignore '{stray[0]}'.")
    if (label := mapping.only("label")) is None:
        return
    source, target = (_end_column(table, mapping, end) for end in ("source", "target"))
    cells = pd.DataFrame({source: ids.key_text(table.cells[source]), label: table.text(label)})
    kinds = _end_types(table, mapping, "source", {})
    labelled = kinds[cells[label] != ""].unique()
    if len(labelled) != 1:
        raise DataError(f"{table.place}: the labels must be on sources of one type, and are on {len(labelled)}.")
    kind = labelled[0]
    reached = ids.key_items(table.cells[target][_end_types(table, mapping, "target", {}) == kind])
    nodes = pd.concat([cells[(kinds == kind) & (cells[source] != "")], reached.to_frame(source).assign(**{label: ""})])
    if not mapping.columns[source].keep_case:
        nodes[source] = values.one_spelling(nodes[source])
    distinct = nodes[nodes[label] != ""].drop_duplicates()
    if distinct[source].duplicated().any():
        raise DataError(
            f"{table.at(distinct[source][distinct[source].duplicated()])}: this source has another label in an "
            "earlier row. Give each one label, or the same list in every row."
        )
    nodes = pd.concat([distinct, nodes.assign(**{label: ""})]).drop_duplicates(source).sort_index(kind="stable")
    nodes = nodes.reset_index(drop=True).rename(lambda n: n + 1)
    columns = {source: Column(role="id"), label: mapping.columns[label]}
    own = replace(table, place=f"The {kind} nodes of {table.place}", cells=nodes, parts=())
    yield Rows(kind, own, TableMapping(columns=columns))


def _end_column(table: Table, mapping: TableMapping, end: str) -> str:
    if (name := mapping.only(end)) is None:
        raise DataError(f"{table.place} holds edges, but no column has the role {end}. Give one that role.")
    return name


def end_type(table: Table, name: str, other: str, other_type: str | None) -> str:
    """The node type at one end of a list of edges, by its column's name. A friend is of the other end's type."""

    def own(column: str) -> str:
        header = table.header(column)
        relative = header.has_role(names.SAME_TYPE_ROLES | names.PEOPLE_ROLES - names.THINGS)
        return (
            ""
            if relative or header.stem in {*names.ENDS["source"], *names.ENDS["target"]}
            else type_named(table, column)
        )

    alike = table.header(name).has_role(names.SAME_TYPE_ROLES) or not own(other)
    if own(name) or not alike:
        return own(name) or type_named(table, name) or "node"
    return other_type or own(other) or "node"


def _end_types(table: Table, mapping: TableMapping, end: str, nodes: Dict[str, pd.Series]) -> pd.Series:
    """[rows]: from the type column, from the mapping, from the column's name, or from the table that holds each id."""
    name, other = (_end_column(table, mapping, each) for each in (end, "target" if end == "source" else "source"))
    if typed := mapping.only(f"{end} type"):
        return _types_in(table, typed)
    named = end_type(table, name, other, mapping.columns[other].to)
    cells = ids.key_text(table.cells[name])
    counted_things = named in names.THINGS and cells.iloc[:1000].str.fullmatch(r"\d*").all()
    if (kind := mapping.columns[name].to) or not nodes or (named in nodes and named != "node") or counted_things:
        return pd.Series(kind or named, cells.index, TEXT)
    holds = pd.DataFrame({kind: among(cells, known) for kind, known in nodes.items()}, cells.index)
    if (doubtful := holds.sum(axis=1) > 1).any():
        raise DataError(f"{table.at(cells[doubtful])}: several node types have this id. Say which the {end} links to.")
    return holds.idxmax(axis=1).where(holds.any(axis=1), holds.sum().idxmax()).astype(TEXT)


def all_links(pairs: Pairs, rows: Dict[str, Rows], nodes: Dict[str, pd.Series], notices: Notices) -> list[Links]:
    """`nodes` holds the ids of each type that has a table."""
    links = [each for own in rows.values() for each in _row_links(own)]
    links += [each for table, own in pairs if own.is_edges for each in _edge_links(table, own, nodes, notices)]
    types = {*rows, *(end for each in links for end in (each.source_type, each.target_type))}
    for count, most, what in (
        (len(types), MAX_NODE_TYPES, "node"),
        (len({e.key for e in links}), MAX_EDGE_TYPES // 2, "edge"),
    ):
        if count > most:
            raise DataError(f"That makes {count} {what} types, and the limit is {most}. Merge or ignore some columns.")
    return links


def _row_links(rows: Rows) -> Iterator[Links]:
    table = rows.table
    for key in rows.mapping.foreign_keys:
        if len(key.columns) == 1:
            items = ids.key_items(table.cells[key.columns[0]], key.separator)
        else:
            items = (cells := ids.compound(table, key.columns))[cells != ""]
        yield Links(
            rows.type, str(key.relation), key.to, table, rows.mapping, None, items, key.keep_case, tuple(key.references)
        )


def _edge_links(table: Table, mapping: TableMapping, nodes: Dict[str, pd.Series], notices: Notices) -> Iterator[Links]:
    source, target = (_end_column(table, mapping, end) for end in ("source", "target"))
    ends = ids.key_text(table.cells[source]), ids.key_text(table.cells[target])
    if (blank := (ends[0] == "") | (ends[1] == "")).any():
        notices.add(
            f"{table.at((ends[0] + ends[1])[blank])}: {counted(blank.sum(), 'row')} with a blank end, left out."
        )
    whole, table, named = table, table.only(~blank), mapping.only("relation")
    kinds = pd.DataFrame(
        {
            "source": _end_types(table, mapping, "source", nodes),
            "relation": _types_in(table, named, MAX_EDGE_TYPES // 2) if named else mapping.name or table.name,
            "target": _end_types(table, mapping, "target", nodes),
        }
    )
    keep_case = mapping.columns[source].keep_case or mapping.columns[target].keep_case
    for (start, relation, end), rows in kinds.groupby(list(kinds), sort=True):
        targets = ids.key_items(table.cells.loc[rows.index, target], mapping.columns[target].separator)
        yield Links(start, relation, end, whole, mapping, ends[0].loc[targets.index], targets, keep_case)


def connected_parts(pairs: Iterable[tuple[str, str]]) -> list[set[str]]:
    """The sets of node types that these pairs join."""
    parts: list[set[str]] = []
    for pair in pairs:
        joined = [part for part in parts if not part.isdisjoint(pair)]
        parts = [*(part for part in parts if part not in joined), {*pair}.union(*joined)]
    return parts
