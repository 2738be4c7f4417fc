"""From rows and lists of ids to nodes and the edges between them."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from hinormer.data.phrases import a
from hinormer.datasets.tables import ids
from hinormer.datasets.tables.columns import filled
from hinormer.datasets.tables.parts import Links, Rows
from hinormer.datasets.tables.table import Notices, Table, counted
from hinormer.errors import DataError


@dataclass(frozen=True, eq=False)
class Nodes:
    ids: pd.Series
    """As they were written, so a labelled table's may repeat."""
    rows: Rows | None = None
    """One for each node. None for a type that only links mention."""

    def __len__(self) -> int:
        return len(self.ids)


@dataclass(frozen=True, eq=False)
class Join:
    """The edges that some `links` make. Each array has an entry for each edge."""

    links: Links
    places: np.ndarray
    """In `links.targets`."""
    sources: np.ndarray
    targets: np.ndarray

    def only(self, chosen: np.ndarray) -> "Join":
        return Join(self.links, self.places[chosen], self.sources[chosen], self.targets[chosen])

    def rows(self) -> np.ndarray:
        """The place in its table of the row that each edge comes from."""
        return self.links.table.cells.index.get_indexer(self.links.targets.index[self.places])


@dataclass(frozen=True, eq=False)
class Step:
    """A join, walked one way."""

    join: Join
    forward: bool

    @property
    def types(self) -> tuple[str, str]:
        ends = self.join.links.source_type, self.join.links.target_type
        return ends if self.forward else ends[::-1]

    @property
    def nodes(self) -> tuple[np.ndarray, np.ndarray]:
        ends = self.join.sources, self.join.targets
        return ends if self.forward else ends[::-1]


@dataclass(frozen=True, eq=False)
class Joined:
    nodes: dict[str, Nodes]
    joins: list[Join]

    @cached_property
    def steps(self) -> list[Step]:
        return [Step(join, forward) for join in self.joins if len(join.places) for forward in (True, False)]

    def depths(self, start: str) -> dict[str, int]:
        """For each type that is connected to `start`, nearest first, the steps to it."""
        return depths(start, [step.types for step in self.steps])

    def only(self, kept: dict[str, np.ndarray], edges: list[np.ndarray]) -> "Joined":
        """With these nodes of each type and these edges of each join. A node that was only mentioned needs an edge."""
        joins = [
            join.only(chosen & kept[join.links.source_type][join.sources] & kept[join.links.target_type][join.targets])
            for join, chosen in zip(self.joins, edges, strict=True)
        ]
        kept = {kind: kept[kind] if own.rows else np.zeros(len(own), bool) for kind, own in self.nodes.items()}
        for step in Joined(self.nodes, joins).steps:
            kept[step.types[0]][step.nodes[0]] = True
        index = {kind: np.cumsum(chosen) - 1 for kind, chosen in kept.items()}
        return Joined(
            {
                kind: Nodes(own.ids[kept[kind]], own.rows and own.rows.only(kept[kind]))
                for kind, own in self.nodes.items()
                if kept[kind].any()
            },
            [
                replace(j, sources=index[j.links.source_type][j.sources], targets=index[j.links.target_type][j.targets])
                for j in joins
                if len(j.places)
            ],
        )

    def without(self, types: Collection[str]) -> "Joined":
        nodes = {kind: own for kind, own in self.nodes.items() if kind not in types}
        return Joined(nodes, [own for own in self.joins if {own.links.source_type, own.links.target_type} <= {*nodes}])


def depths(start: str, steps: list[tuple[str, str]]) -> dict[str, int]:
    found, queue = {start: 0}, [start]
    for here in queue:
        for end in (end for origin, end in steps if origin == here):
            if end not in found:
                found[end] = found[here] + 1
                queue.append(end)
    return found


def join(rows: dict[str, Rows], links: list[Links], target: Rows | None, notices: Notices) -> Joined:
    """Each row of the `target` is a node. Of other types' rows, each id is."""
    nodes, node_of_row = {}, {}
    for kind, own in rows.items():
        nodes[kind], node_of_row[kind] = _listed(own, own is target, notices)

    # For each end of each list of links: pairs of a place in the list and a node.
    found: dict[tuple[Links, int], tuple[np.ndarray, np.ndarray]] = {}
    mentions: dict[str, dict[tuple[Links, int], pd.Series]] = {}
    for each in links:
        for side, kind, cells in ((0, each.source_type, each.sources), (1, each.target_type, each.targets)):
            if cells is None:
                own_rows = each.table.cells.index.get_indexer(each.targets.index)
                found[each, side] = np.arange(len(own_rows)), node_of_row[kind][own_rows]
            elif kind in rows:
                found[each, side] = _find(each.table, cells, nodes[kind], each.references if side else (), notices)
            else:
                mentions.setdefault(kind, {})[each, side] = cells
    for kind, ends in sorted(mentions.items()):
        if any(each.keep_case for each, _ in ends):
            items = pd.concat(ends.values())
        else:
            items = ids.merge_spellings([(each.table, cells) for (each, _), cells in ends.items()], notices)
        codes, distinct = items.factorize(sort=True)
        nodes |= {kind: Nodes(pd.Series(distinct))} if len(distinct) else {}
        for end, part in zip(ends, np.split(codes, np.cumsum([*map(len, ends.values())])), strict=False):
            found[end] = np.arange(len(part)), part
    joins = (_joined(each, found[each, 0], found[each, 1]) for each in links)
    return Joined(nodes, [each for each in joins if len(each.places)])


def _joined(links: Links, sources: tuple[np.ndarray, np.ndarray], targets: tuple[np.ndarray, np.ndarray]) -> Join:
    if np.array_equal(sources[0], np.arange(len(links.targets))):
        places, starts, ends = targets[0], sources[1][targets[0]], targets[1]
    else:
        sides = (pd.DataFrame({"place": places, "node": nodes}) for places, nodes in (sources, targets))
        places, starts, ends = pd.merge(*sides, on="place").to_numpy().T
    return Join(links, places.astype(np.int32), starts.astype(np.int32), ends.astype(np.int32))


def _listed(rows: Rows, is_target: bool, notices: Notices) -> tuple[Nodes, np.ndarray]:
    """With each row's node."""
    table, own, repeated = rows.table, rows.ids, rows.ids.duplicated().to_numpy()
    if rows.mapping.id_columns and (blank := ~filled(ids.compound(table, rows.mapping.id_columns))).any():
        notices.add(f"{table.at(own[blank])}: {counted(blank.sum(), 'row')} with no id, given one.")
    if repeated.any():
        outcome = (
            "Each row is a node, and those with one id stay on one side of any split but one by time."
            if is_target
            else "Each id is one node, with its first row's features and the links of all."
        )
        notices.add(f"{table.at(own[repeated])}: {counted(repeated.sum(), 'row')} with an earlier id. {outcome}")
    if is_target or not repeated.any():
        return Nodes(own, rows), np.arange(len(own))
    return Nodes(own[~repeated], rows.only(~repeated)), own.factorize()[0]


def _find(
    table: Table, cells: pd.Series, nodes: Nodes, references: tuple[str, ...], notices: Notices
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of a place in `cells` and a node: several where an id repeats, none if it is unknown."""
    assert nodes.rows
    rows, column = nodes.rows, table.quote(str(cells.name))
    known = rows.keys(references)
    if not (references or rows.mapping.id_columns) and rows.mapping.first_id and (cells == "0").any():
        raise DataError(
            f"{table.at(cells[cells == '0'])}: {column} counts from 0, and {rows.table.place} has no id, so its rows "
            "count from 1. Give that table a column of ids."
        )
    places, found, respelled = ids.find(cells, known)
    if len(cells) and not len(places):
        raise DataError(
            f"{table.place}: none of the cells of {column} is an id in {rows.table.place}. Check what it links to."
        )
    strange = np.bincount(places, minlength=len(cells)) == 0
    for chosen, outcome in (
        (respelled, f"matched to {a(rows.type)}'s id in another spelling"),
        (strange, f"to {a(rows.type)} that {rows.table.place} does not hold, left out"),
    ):
        if chosen.any():
            notices.add(f"{table.at(cells[chosen])}: {counted(chosen.sum(), 'reference')} {outcome}.")
    return places, found
