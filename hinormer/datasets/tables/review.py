"""What the user should know about a mapping: what it leaves out, what it does not join, and what is in doubt."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hinormer.datasets.tables.joins import Joined
from hinormer.datasets.tables.names import same_noun
from hinormer.datasets.tables.parts import Pairs, connected_parts
from hinormer.datasets.tables.roles import type_named
from hinormer.datasets.tables.table import Table, listed, quoted


@dataclass(frozen=True, eq=False)
class Question:
    """A link that is plausible, and that was not made."""

    table: Table
    column: str
    to: str

    @property
    def answer(self) -> str:
        """The entry of `ImportOptions.links` that says yes."""
        return f"{self.table.name}.{self.column}={self.to}"

    def __str__(self) -> str:
        return (
            f"{self.table.place}: is {self.table.quote(self.column)} a link to the node type '{self.to}'? Its values "
            "would fit, but that may be chance, so it is not linked until you say so."
        )


def questions(pairs: Pairs) -> list[Question]:
    return [
        Question(table, name, column.perhaps)
        for table, own in pairs
        for name, column in own.columns.items()
        if column.perhaps and column.perhaps != column.to
    ]


def left_out(tables: Sequence[Table], pairs: Pairs) -> Iterator[str]:
    paired = {table.name for table, _ in pairs}
    yield from (
        f"{table.place} is left out, since the mapping does not list it."
        for table in tables
        if table.name not in paired
    )
    for table, own in pairs:
        reasons: dict[str, list[str]] = {}
        for name in table.cells:
            column = own.columns.get(name)
            if why := column.why if column else None if name == table.unnamed_index else "not in the mapping":
                reasons.setdefault(why, []).append(name)
        if not own.used:
            yield f"{table.place} is left out: {next(iter(reasons), 'none of its columns has a role')}."
            continue
        for why, names in reasons.items():
            yield f"{table.place}: {table.quote(*names)} {'is' if len(names) == 1 else 'are'} left out ({why})."


def unmatched_types(pairs: Pairs, joined: Joined) -> Iterator[str]:
    """A node type that was typed in, where neither a table nor the column's own name accounts for it."""
    tabled = [kind for kind, nodes in joined.nodes.items() if nodes.rows]
    for table, own in pairs if len(pairs) > 1 else ():
        for name in own.named("link", "source", "target"):
            kind, named = own.columns[name].to, type_named(table, name)
            proposed = (named, f"{named}_value", f"{own.type}_{named}", "node", "place")
            if (
                kind
                and kind not in tabled
                and tabled
                and (kind not in proposed or any(same_noun(kind, t) for t in tabled))
            ):
                yield (
                    f"{table.place}: {table.quote(name)} links to '{kind}', which no table holds, so each value "
                    f"becomes a new node. The tables hold {listed([*map(quoted, tabled)])}."
                )


def unconnected(joined: Joined, first: str) -> Iterator[str]:
    parts = connected_parts([*((kind, kind) for kind in joined.nodes), *(step.types for step in joined.steps)])
    if len(parts) > 1:
        named = [listed(sorted(part), 6) for part in sorted(parts, key=lambda part: first not in part)]
        yield (
            f"The schema falls into {len(parts)} unconnected parts: {'; '.join(named)}. Nothing in one part can inform "
            "another. If a column joins them, make it a link."
        )
