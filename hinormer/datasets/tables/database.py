"""From joined tables to a `Database`: their own values, their keys, and each row's time."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from hinormer.data.database import BLANK, Database, Field, TimedTable, take, texts
from hinormer.data.examples import DAY
from hinormer.data.graph import NodeType
from hinormer.datasets.tables import as_of, ids, names, parts, roles
from hinormer.datasets.tables.columns import arrow, as_text
from hinormer.datasets.tables.joins import Join, Joined, join
from hinormer.datasets.tables.mapping import Mapping as TablesMapping
from hinormer.datasets.tables.mapping import TableMapping
from hinormer.datasets.tables.parts import Pairs, Rows
from hinormer.datasets.tables.profile import profile_of
from hinormer.datasets.tables.table import Notices, Table, Tables, counted, listed

# These are made once and have rows of their own for years, so their date is not that of the rows that refer to them.
_LASTING = names.THINGS - {"booking", "flight", "invoice", "order", "session", "ticket", "transaction"}
_BEGINNING = re.compile(r"sign(ed)?_?up|join|regist|open|hire|launch|found|since|enrol|release")
_QUANTITY, _PRICE = re.compile(r"quantity|qty|units"), re.compile(r"(unit_?|item_|sale_)?price")


def of(rows: Mapping[str, Rows], joined: Joined, pairs: Pairs, notices: Notices) -> Database | None:
    """None where no table has a time."""
    chosen = {table.name for table, own in pairs if own.time}
    pairs = [(table, _for_forecasts(table, own)) for table, own in pairs if own.used]
    if not any(own.time for _, own in pairs):
        return None
    database = _database(rows, joined, pairs)
    if late := [table.name for table in database.tables if table.lasting and _follows_its_rows(database, table)]:
        undated = {rows[kind].table.name for kind in late} - chosen
        pairs = [(table, own.changed(time="") if table.name in undated else own) for table, own in pairs]
        database = _database(rows, joined, pairs)
    dated = [table for table in database.tables if table.time_source]
    notices.add(f"Rows are dated by: {listed([f'{table.time_source} for {table.title}' for table in dated], 20)}.")
    for table in dated:
        if blank := int(np.isposinf(np.asarray(table.times)).sum()):
            notices.add(f"{table.title}: no forecast sees the {counted(blank, 'row')} with no {table.time_source}.")
    return database


def _follows_its_rows(database: Database, table: TimedTable) -> bool:
    """Whether its date is often later than the rows that refer to it, as that of leaving is. Then it is no start."""
    for other in (other for other in database.tables if other.times is not None and table.times is not None):
        for key in (key for key in other.keys if key.to == table.name and not other.lasting):
            gaps = take(np.asarray(table.times), key.values, np.nan) - other.times
            if (gaps[np.isfinite(gaps)] > DAY).sum() > 0.1 * np.isfinite(gaps).sum():
                return True
    return False


def read_alike(stored: Database, tables: Tables, conventions: dict[str, str], notices: Notices) -> Database:
    """Newer tables, with the roles, keys and time columns that the stored ones had."""
    mapping = TablesMapping(tables=[own | conventions for own in stored.mapping["tables"]])
    pairs = parts.paired(tables, mapping)
    edges = [(table, own.changed(columns=_on_edges(own)) if own.is_edges else own) for table, own in pairs]
    rows = parts.node_rows(edges)
    links = parts.all_links(edges, rows, {kind: own.ids for kind, own in rows.items()}, notices)
    return _database(rows, join(rows, links, None, notices), pairs)


def node_times(database: Database, nodes: NodeType) -> np.ndarray | None:
    table = database[nodes.name]
    if table.times is None or len(table) != len(nodes):  # rows with one id are one node
        return None
    return np.where(np.isfinite(table.times), table.times, np.nan)


def _for_forecasts(table: Table, mapping: TableMapping) -> TableMapping:
    """With its name and time spelled out. A forecast can also read the categories that an edge cannot hold."""
    restored = {
        name: guess.model_copy(update={"role": "date" if guess.role == "date" else "category"})
        for name, column in mapping.columns.items()
        if column.why == roles.NOT_ON_EDGES and (guess := roles.guess_role(table, name, False, False)).role != "vector"
    }
    mapping = mapping.changed(name=table.name, file=None, columns=mapping.columns | restored)
    return mapping.changed(time=as_of.time_column(table, mapping) or "")


def _on_edges(mapping: TableMapping) -> dict:
    return {name: "ignore" if own.role in ("category", "date") else own for name, own in mapping.columns.items()}


def _database(rows: Mapping[str, Rows], joined: Joined, pairs: Pairs) -> Database:
    mappings = {table.name: own for table, own in pairs}
    # Of rows with one id, a key means the first.
    firsts = {
        kind: np.flatnonzero(~own.ids.duplicated())
        for kind, own in rows.items()
        if len(own.ids) > len(joined.nodes[kind])
    }
    tables = {kind: TimedTable(kind, "", texts(arrow(nodes.ids))) for kind, nodes in joined.nodes.items()}
    for kind, own in rows.items():
        joins = [each for each in joined.joins if each.links.sources is None and each.links.source_type == kind]
        tables[kind] = _table(Rows(kind, own.table, mappings[own.table.name]), own.ids, joins, firsts)
    for table, mapping in (pair for pair in pairs if pair[1].is_edges):
        kind = next(name for name in (names.singular(table.name), f"{table.name} row") if name not in tables)
        joins = [
            each for each in joined.joins if each.links.sources is not None and each.links.table.name == table.name
        ]
        own = Rows(kind, table, mapping)
        tables[kind] = _table(own, own.ids, joins, firsts)
    kept = {"tables": [own.model_dump(mode="json", exclude_defaults=True) for own in mappings.values()]}
    return Database(_inheriting(tables), kept)


def _table(rows: Rows, own_ids: pd.Series, joins: list[Join], firsts: dict[str, np.ndarray]) -> TimedTable:
    table, mapping, time = rows.table, rows.mapping, as_of.known_at(rows.table, rows.mapping)
    keys = {key.name: key for each in joins for key in _keys(each, firsts)}
    fields = [*keys.values(), *(own for own in _fields(rows, time.column if time else "") if own.name not in keys)]
    called = mapping.only("name")
    made = TimedTable(
        rows.type,
        table.title,
        texts(arrow(own_ids)),
        fields,
        texts(arrow(table.text(called))) if called else None,
        "+".join(table.headers[name] for name in mapping.id_columns),
        lasting=rows.type.rpartition("_")[2] in _LASTING,
    )
    if time is None:
        return made
    lasting = made.lasting or bool(_BEGINNING.search(_snake(table, time.column)))
    # A customer with no date of joining is still a customer. An event with no date may lie in the future.
    times = np.where(np.isinf(time.start), -np.inf, time.start) if lasting else time.start
    return replace(made, times=times, delay=time.delay, time_source=table.headers[time.column], lasting=lasting)


def _snake(table: Table, name: str) -> str:
    return "_".join(names.words_of(table.headers[name]))


def _keys(made: Join, firsts: dict[str, np.ndarray]) -> Iterator[Field]:
    """A list of ids gives its first."""
    links, places = made.links, made.rows()[::-1]
    ends = [(links.targets, links.target_type, made.targets)]
    ends += [] if links.sources is None else [(links.sources, links.source_type, made.sources)]
    compound = [key.columns for key in links.mapping.links if len(key.columns) > 1 and key.to == links.target_type]
    for cells, kind, nodes in ends:
        values = np.full(len(links.table), BLANK, np.int32)
        values[places] = (firsts[kind][nodes] if kind in firsts else nodes)[::-1]
        columns = next((own for own in compound if own[-1] == cells.name), [cells.name])
        yield Field("+".join(links.table.headers.get(name, kind) for name in columns), "key", values, to=kind)


def _fields(rows: Rows, time: str) -> Iterator[Field]:
    table, reader, numbers = rows.table, rows.reader(), {}
    for name in sorted(rows.mapping.named("number", "category", "text", "date")):
        header, role = table.headers[name], rows.mapping.columns[name].role
        if role == "number":
            numbers[name] = reader.numbers(name)
            yield Field(header, "number", _compact(numbers[name]))
        elif role == "date":
            if name != time and not as_of.OVERWRITTEN.search(_snake(table, name)):
                yield Field(header, "date", reader.seconds(name))
        elif role == "category" or profile_of(table).unique_share(name) < 0.5:
            cells = ids.without_point_zero(as_text(table.cells[name]))
            codes, levels = cells.mask(cells == "").factorize(sort=True)
            yield Field(header, "category", codes.astype(np.int32), texts(arrow(pd.Series(levels))))
    quantities, prices = (
        [name for name in numbers if kind.fullmatch(_snake(table, name))] for kind in (_QUANTITY, _PRICE)
    )
    for quantity, price in zip(quantities[:1], prices, strict=False):
        product = f"{table.headers[quantity]} × {table.headers[price]}"
        yield Field(product, "number", _compact(numbers[quantity] * numbers[price]))


def _compact(numbers: np.ndarray) -> np.ndarray:
    """Single precision, where that changes no value."""
    with np.errstate(over="ignore"):
        single = numbers.astype(np.float32)
    return single if np.array_equal(single, numbers, equal_nan=True) else numbers


def _inheriting(tables: dict[str, TimedTable]) -> list[TimedTable]:
    """A row with no time takes that of the event that it belongs to, and of several the latest."""
    for _ in range(len(tables)):
        for table in [table for table in tables.values() if table.times is None and not table.lasting]:
            owners = [(key, owner) for key in table.keys if (owner := tables[key.to]).times is not None]
            if not (owners := [(key, owner) for key, owner in owners if not owner.lasting]):
                continue
            times = np.fmax.reduce([take(np.asarray(owner.times), key.values, np.nan) for key, owner in owners])
            first = owners[0][1]
            tables[table.name] = replace(
                table,
                times=np.nan_to_num(times, nan=np.inf, posinf=np.inf),
                delay=max(owner.delay for _, owner in owners),
                time_source=first.time_source if "." in first.time_source else f"{first.title}.{first.time_source}",
            )
    return list(tables.values())
