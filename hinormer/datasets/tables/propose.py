"""A first guess at the whole mapping: the label, the keys, the lists of edges, and each other column's role."""

import re
from collections.abc import Mapping as Dict
from collections.abc import Sequence
from itertools import combinations

from hinormer.datasets.tables import names, roles
from hinormer.datasets.tables.columns import as_text, filled
from hinormer.datasets.tables.foreign_keys import Reference, find_references, holder_of
from hinormer.datasets.tables.mapping import Column, Link, Mapping, SplitMapping, TableMapping
from hinormer.datasets.tables.names import key_of, same_noun, singular, squashed
from hinormer.datasets.tables.parts import connected_parts, end_type
from hinormer.datasets.tables.primary_keys import PrimaryKeys
from hinormer.datasets.tables.profile import SCALARS, profile_of
from hinormer.datasets.tables.splitting import SIDES, TEST
from hinormer.datasets.tables.table import Table
from hinormer.errors import DataError, unknown

Given = Dict[tuple[Table, str], Column]
"""The roles that the user chose, by table and column."""

_MOST_LINKS = 12
_MOST_SPACES = 8  # in a title. More make a text.
_LABEL = re.compile(r"(labels?|class(es)?|target|y|genres?|outcome|(is_)?(fraud|churn|spam)\w*|categor(y|ies)|topics?)")
_GENERIC = ("type", "kind", "status", "state", "category", "class", "group", "level", "code", "key", "id")
_ENDS = ("source", "target")


def propose(
    tables: Sequence[Table],
    label: str | None = None,
    given: Given | None = None,
    links: Sequence[tuple[Table, Link]] = (),
) -> Mapping:
    """With no `label`, one is guessed from its name, and there may be none. An empty one says that there is none."""
    drafts = [_Draft(t, {name: own for (table, name), own in (given or {}).items() if table is t}) for t in tables]
    if label or (label is None and not any(draft.named("label") for draft in drafts)):
        table, column = locate(tables, label, as_label=True) if label else _guess_label(drafts) or (None, "")
        table, column = _referring(tables, table, column) if table and label else (table, column)
        for draft in (draft for draft in drafts if draft.table is table):
            if draft.columns.setdefault(column, Column(role="label")).role != "label":
                raise DataError(
                    f"The label '{column}' cannot also be a feature, a link or the id: that would give it away."
                )
    labelled = next((draft for draft in drafts if draft.named("label")), None)
    alone = sum(len(table.headers) > 1 for table in tables) < 2  # a sheet of notes is no company
    for draft in drafts:
        draft.links += [link for table, link in links if table is draft.table]
        draft.find_edge_columns(alone)
    keys = PrimaryKeys(
        tables,
        {draft.table: tuple(draft.named("id")) for draft in drafts if draft.named("id", *_ENDS)},
        {draft.table: [name for name, column in draft.columns.items() if column.role != "id"] for draft in drafts},
    )
    for draft in drafts:
        draft.find_type(keys, alone)
    types = _distinct_types(drafts)
    for draft in drafts:
        draft.find_references(keys, types)
    referred = {kind for draft in drafts for kind in draft.linked_types}
    for draft in drafts:
        draft.find_roles(keys, types, central=draft is labelled or (not labelled and alone))
        if draft is not labelled and (draft.type not in referred or alone):
            draft.try_as_edges(keys, strictly=labelled is not None)
        draft.type_the_ends(beside_nodes=any(not other.named(*_ENDS) for other in drafts))
    _part_generic_types(drafts)
    split = labelled.split() if labelled else SplitMapping()
    return _without_strays(Mapping(split=split, tables=[draft.mapping(referred) for draft in drafts]), drafts, labelled)


def locate(tables: Sequence[Table], name: str, as_label: bool = False) -> tuple[Table, str]:
    """From `COLUMN` or `TABLE.COLUMN`, in any style. As a label, `genre` also means the `GenreId` that repeats."""
    found = [(t, c) for t in tables for c in t.cells if key_of(name) in (c, f"{t.name}.{c}")]
    found = found or [(t, c) for t in tables for c in t.cells if squashed(name) in map(squashed, (c, f"{t.name}.{c}"))]
    if as_label and not found:
        stems = {(t, c): t.header(c).stem for t in tables for c in t.cells if t.header(c).is_id}
        found = [
            (t, c) for (t, c), stem in stems.items() if squashed(name) in map(squashed, (stem, f"{t.name}.{stem}"))
        ]
    if as_label and len(found) > 1:
        found = [(t, c) for t, c in found if profile_of(t).unique_share(c) < 1] or found
    if len(found) > 1:
        choices = " or ".join(f"{table.name}.{column}" for table, column in found[:4])
        raise DataError(f"Several tables have a column '{name}'. Say which, as in {choices}.")
    if not found:
        raise DataError(unknown("column", name, [column for table in tables for column in table.cells][:60]))
    return found[0]


def _referring(tables: Sequence[Table], table: Table, column: str) -> tuple[Table, str]:
    """A genre's name differs in every row, so whoever chooses it means the genre of the tracks that refer to it."""
    if len(tables) == 1 or len(table) < 3 or profile_of(table).unique_share(column) < 1:
        return table, column
    keys = PrimaryKeys(tables, {}, dict.fromkeys(tables, ()))
    found = [
        (other, own.columns[0])
        for other in tables
        for own in find_references(keys, other, ())
        if own.sure and own.table is table and len(own.columns) == 1 and not own.references
    ]
    called = roles.name_column(table, keys.nouns[table], list(table.cells))
    return found[0] if len(found) == 1 and column in (called, *keys.of[table]) else (table, column)


def _guess_label(drafts: Sequence["_Draft"]) -> tuple[Table, str] | None:
    found = [
        (
            len(draft.table.withheld) != 1 or name not in draft.table.withheld,
            name.startswith(("categor", "topic")),
            draft.table,
            name,
        )
        for draft in drafts
        for name in draft.free
        if (name,) == draft.table.withheld
        or (_LABEL.fullmatch(name) and name not in _edge_columns(draft.table) and not draft.table.header(name).is_id)
    ]
    return min(found, key=lambda entry: entry[:2])[2:] if found else None


def _edge_columns(table: Table) -> dict[str, str]:
    """The roles that the names of an edge list's columns give away. Empty for any other table."""
    found: dict[str, str] = {}
    for end, words in names.ENDS.items():
        for column in table.cells:
            if re.fullmatch(rf"({'|'.join(words)})(_?(id|node|name))?", column) and end not in found.values():
                if profile_of(table).kind(column) in ("whole", "words", "list"):
                    found[column] = end
            elif re.fullmatch(rf"({'|'.join(words)})_?(node_)?(type|kind)", column):
                found[column] = f"{end} type"
    named = [c for c in table.cells if re.fullmatch(r"relation(ship)?|rel|predicate|(edge_|relation_|rel_)?type", c)]
    return found | dict.fromkeys(named[:1], "relation") if {*_ENDS} <= {*found.values()} else {}


class _Draft:
    """One table's mapping, as it is worked out."""

    def __init__(self, table: Table, given: dict[str, Column]) -> None:
        self.table, self.profile, self.given, self.columns = table, profile_of(table), {*given}, dict(given)
        self.links: list[Link] = []
        self.id: tuple[str, ...] = ()
        self.type = ""
        self._doubts: dict[str, str] = {}

    def named(self, *roles: str) -> list[str]:
        return [name for name in self.table.cells if name in self.columns and self.columns[name].role in roles]

    @property
    def free(self) -> list[str]:
        return [name for name in self.table.cells if name not in self.columns]

    @property
    def linked_types(self) -> list[str]:
        return [*(own.to for own in self.columns.values() if own.to), *(link.to for link in self.links)]

    def find_edge_columns(self, alone: bool) -> None:
        edges = _edge_columns(self.table)
        # A lone table with a sender and a receiver but no types is a table of things, such as payments.
        things = alone or (
            self.named("label") and any(self.table.header(n).is_id and n not in edges for n in self.free)
        )
        if (not things or "source type" in edges.values()) and not self.named("id", "link"):
            self.columns = {name: Column.model_validate(role) for name, role in edges.items()} | self.columns
        if self.table.name in ("nodes", "node", "entities", "vertices") and not self.named("type"):
            typed = [name for name in self.free if name in ("type", "node_type", "kind")]
            self.columns |= dict.fromkeys(typed[:1], Column(role="type"))

    def find_type(self, keys: PrimaryKeys, alone: bool) -> None:
        self.id, noun = keys.of[self.table], keys.nouns[self.table]
        header = self.table.header(self.id[0] if self.id else next(iter(self.table.cells)))
        stem = re.sub(r"_?title$", "", header.stem)
        # `film_id` and `movie_title` say what a row is, and `iata` does not.
        by_id = (
            singular(stem)
            if len(self.id) == 1 and (header.mark or key_of(self.id[0]) != stem or stem in names.THINGS)
            else ""
        )
        self.type = (by_id or "row") if alone else noun or by_id or singular(self.table.name)

    def find_references(self, keys: PrimaryKeys, types: dict[Table, str]) -> None:
        for name, column in self.columns.items():  # `shops` is typed for `shop`
            if column.to and column.to not in types.values():
                alike = [
                    kind for table, kind in types.items() if any(same_noun(column.to, n) for n in (kind, table.name))
                ]
                self.columns[name] = column.model_copy(update={"to": alike[0]}) if len(alike) == 1 else column
        settled = [n for n, c in self.columns.items() if c.to or c.role not in ("link", "label", "id", *_ENDS)]
        found = find_references(keys, self.table, [*settled, *(name for link in self.links for name in link.columns)])
        found += filter(
            None, (holder_of(keys, self.table, name) for name in self.named(*_ENDS) if self._is_plain_end(name, found))
        )
        for own in (own for own in found if own.table in types):
            name, to, role = (
                own.columns[0],
                types[own.table],
                self.columns.get(own.columns[0], Column(role="link")).role,
            )
            if not own.sure:
                self._doubts[name] = to
            elif len(own.columns) > 1 or self.id == own.columns:
                self.links += (
                    [] if self.named(*_ENDS) or {*own.columns} & {*self.named("label")} else [self._link(own, to)]
                )
            elif not (own.references and role != "link") and (role != "link" or not self.named(*_ENDS)):
                changes = {"to": to, "references": next(iter(own.references), None)}
                self.columns[name] = self.columns.get(name, Column(role="link")).model_copy(update=changes)

    def _is_plain_end(self, name: str, found: Sequence[Reference]) -> bool:
        """Whether its name does not say what it holds, so that its values must."""
        named = any(own.sure and own.columns == (name,) for own in found)
        return not (named or self.columns[name].to or self.table.header(name).noun in names.THINGS - {"author"})

    def _link(self, own: Reference, to: str) -> Link:
        stems = [self.table.header(name).stem for name in own.columns]
        relation = next((stem for stem in stems if names.ends_with_noun(stem, to)), to)
        return Link(
            columns=list(own.columns),
            to=to,
            references=list(own.references),
            relation=relation if relation != to else None,
        )

    def find_roles(self, keys: PrimaryKeys, types: dict[Table, str], central: bool) -> None:
        table = self.table
        if self.named(*_ENDS):
            self._put_on_edges({name: roles.guess_role(table, name, False, False) for name in self.free})
            return
        for name in (name for name in self.free if name in self.id):
            # A part of a key may still name a thing of its own, as the store does in a store's department.
            other = (
                len(self.id) > 1
                and roles.names_things(table, name)
                and not names.ends_with_noun(self.type, table.header(name).stem)
            )
            self.columns[name] = Column(role="link" if other and table.header(name).stem else "id")
        for link in self.links:
            for name in (name for name in link.columns if name in self.free):
                stem = table.header(name).stem
                if names.ends_with_noun(stem, link.to) or not (
                    roles.names_things(table, name) or self.profile.kind(name) == "date"
                ):
                    self.columns[name] = Column(role="key")
        if self.named("label") and not self.id:  # a table of labels goes by the ids of what it labels
            keyed = [name for name in self.named("link") if self.columns[name].to in types.values()]
            self.id = tuple(name for name in keyed if len(self.profile.keys(name)) == len(table))[:1]
        if self.id and not self.named("name") and (called := roles.name_column(table, self.type, self.free)):
            self.columns[called] = Column(role="name")
        labels = [as_text(self.profile.sample[name]).str.lower() for name in self.named("label")]
        guessed = {}
        for name in self.free:
            shared = any(other is not table and other.get(name) for other in keys.tables)
            plain = self.profile.kind(name) not in ("vector", "opaque")
            copy = plain and any(as_text(self.profile.sample[name]).str.lower().equals(label) for label in labels)
            guessed[name] = (
                roles.ignored("a copy of the label") if copy else roles.guess_role(table, name, central, shared)
            )
        linked = [name for name, column in guessed.items() if column.role == "link"]
        for name in sorted(linked, key=lambda name: -self.profile.items(name).nunique())[_MOST_LINKS:]:
            guessed[name] = Column(role="category")
        for name, column in (self.columns | guessed).items():
            own = roles.completed(table, name, column, self.type)
            if own.role == "link" and not column.to and own.to in types.values() and name not in self.given:
                own = self._unmatched(name, own, types)
            self.columns[name] = own.model_copy(update={"perhaps": self._doubts.get(name)})

    def _unmatched(self, name: str, column: Column, types: dict[Table, str]) -> Column:
        """It is named as a table is, and its values did not prove it to be a key."""
        if name in self._doubts or not self.table.header(name).mark:
            return column.model_copy(update={"to": f"{column.to}_value"})
        place = next(table.place for table, kind in types.items() if kind == column.to)
        return roles.ignored(f"none of its values is an id in {place}")

    def try_as_edges(self, keys: PrimaryKeys, strictly: bool) -> None:
        """Two columns of things, such as a user and a film, are a list of edges.

        Beside a label, that is `strictly` so only where the edges can hold all the other columns.
        """
        table, own = self.table, self.columns
        chosen = [name for name in self.given if own[name].role != "ignore" and (keys.alone or not own[name].to)]
        compound = any(len(link.columns) > 1 for link in self.links) or any(each.references for each in own.values())
        counter = [name for name in self.id if keys.is_own(table, name)]
        if chosen or compound or self.named(*_ENDS, "type"):
            return
        unused = {
            *counter,
            *(name for name in self.named("ignore") if name in self.given or roles.says_nothing(table, name)),
        }
        rest = [name for name in table.cells if name not in unused]
        things = [name for name in rest if self.profile.kind(name) in (*SCALARS, "list")]
        if strictly or (len(self.named("link")) == 2 and not keys.alone):
            ends = self.named("link")
        elif len(things) == 2 and not counter and (len(rest) == 2 or len({*map(self.profile.kind, things)}) == 1):
            ends = things
        else:  # beside a rating or a count, things are words or are named as things
            ends = [name for name in things if self.profile.kind(name) != "whole" or roles.names_things(table, name)]
            ends = [] if {*self.id} - {*ends} else ends
        # Beside a key and a date, a column of whole numbers is an amount.
        amounts = [name for name in ends if own[name].role == "number"]
        if self.named("date") and len(amounts) == 1 and any(table.header(name).is_key or own[name].to for name in ends):
            return
        if any(self.profile.items(name).str.count(" ").mean() > _MOST_SPACES for name in ends):
            return
        others = [name for name in rest if name not in ends and own[name].role != "ignore"]
        lost = [name for name in others if own[name].role not in ("number", "date")]
        if len(ends) != 2 or (strictly and lost) or (counter and (others or keys.alone)):
            return
        linked = {} if keys.alone else {name: own[name].to for name in ends} | {k.columns[0]: k.to for k in self.links}
        self.id, self.links = (), []
        self.columns |= dict.fromkeys(counter, roles.ignored())
        self._put_on_edges({name: own[name] for name in others})
        for name, end in zip(ends, _ENDS, strict=True):
            self.columns[name] = Column.model_validate(
                {"role": end, "to": linked.get(name), "perhaps": own[name].perhaps}
            )

    def _put_on_edges(self, guessed: dict[str, Column]) -> None:
        dates = [name for name, column in guessed.items() if column.role == "date"]
        for name, column in guessed.items():
            kept = column.role in ("number", "ignore") or name in dates[:1]
            self.columns[name] = column if kept else roles.ignored(roles.NOT_ON_EDGES)

    def type_the_ends(self, beside_nodes: bool) -> None:
        """An end that is no table's id is of the type that its name says. `from` and `to` are of one type."""
        ends: dict[str, str] = {self.columns[name].role: name for name in self.named(*_ENDS)}
        if len(ends) < 2:
            return
        for role, name in ends.items():
            other = ends[_ENDS[role == "source"]]
            column = roles.completed(self.table, name, self.columns[name], None)
            kind = column.to or end_type(self.table, name, other, self.columns[other].to)
            # `source` alone says nothing, so where there are tables of nodes, each id is looked for in them.
            looked_up = self.named(f"{role} type") or (kind == "node" and beside_nodes)
            self.columns[name] = column.model_copy(update={"to": column.to if looked_up else kind})

    def split(self) -> SplitMapping:
        candidates = [name for name in self.table.cells if name not in self.given and name not in self.named("label")]
        if (name := roles.split_column(self.table, candidates)) is None:
            return SplitMapping()
        self.columns[name] = roles.ignored()
        tested = self.table.text(name).str.lower().map(SIDES) == TEST
        labelled = filled(self.table.cells[self.named("label")[0]])[tested].any()
        return SplitMapping(by="column", column=name) if labelled else SplitMapping()

    def mapping(self, referred: set[str]) -> TableMapping:
        counted_from_zero = self.table.counts_from_zero and not self.id and self.type in referred
        return TableMapping(
            name=self.table.name,
            type=None if self.named(*_ENDS) else self.type,
            id=list(self.id) if list(self.id) != self.named("id") else [],
            first_id=0 if counted_from_zero else 1,
            columns={name: self.columns[name] for name in self.table.cells},
            links=self.links,
        )


def _distinct_types(drafts: Sequence[_Draft]) -> dict[Table, str]:
    """The node type of each table of things of one type."""
    for one, other in combinations(drafts, 2):
        if one.type == other.type:
            one.type, other.type = (
                draft.table.name if len(draft.table.headers) > 1 else draft.type + "_" for draft in (one, other)
            )
    return {draft.table: draft.type for draft in drafts if not draft.named(*_ENDS, "type")}


def _part_generic_types(drafts: Sequence[_Draft]) -> None:
    """An order's `status_id` and a customer's name different things, if no table says otherwise."""
    tabled = {draft.type for draft in drafts}
    for kind in (kind for kind in _GENERIC if kind not in tabled):
        owners = [(d, n) for d in drafts for n in d.named("link") if d.columns[n].to == kind and n not in d.given]
        for draft, name in owners if len({draft for draft, _ in owners}) > 1 else ():
            draft.columns[name] = draft.columns[name].model_copy(update={"to": f"{draft.type}_{kind}"})


def _without_strays(mapping: Mapping, drafts: Sequence[_Draft], labelled: _Draft | None) -> Mapping:
    """A table that is joined to no other, such as a sheet of notes, is no part of the data."""
    if len(drafts) == 1 or any(
        table.is_edges and not all(table.columns[e].to for e in table.named(*_ENDS)) for table in mapping.tables
    ):
        return mapping
    ends = [
        [*filter(None, (own.type, *(column.to for column in own.columns.values()), *(link.to for link in own.links)))]
        for own in mapping.tables
    ]
    parts = connected_parts(pair for own in ends for pair in zip(own, [*own[1:], own[0]], strict=True))
    tables = []
    for draft, own, kinds in zip(drafts, mapping.tables, ends, strict=True):
        part = next(part for part in parts if kinds[0] in part)
        lone = sum(each[0] in part for each in ends) == 1 and (labelled is not None or len(part) == 1)
        if lone and draft is not labelled and not draft.given:
            why = "no key joins it to the other tables"
            own = own.with_columns(
                {
                    name: roles.ignored(why).model_copy(update={"perhaps": column.perhaps})
                    for name, column in own.columns.items()
                }
            )
        tables.append(own)
    return mapping.model_copy(update={"tables": tables})
