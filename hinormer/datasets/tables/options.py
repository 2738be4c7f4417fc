"""What the user says about an import. The rest is proposed."""

from collections.abc import Iterator, Sequence
from collections.abc import Mapping as Dict
from dataclasses import dataclass, field
from typing import Any

from hinormer.datasets.tables.mapping import Column, Link, Mapping, SplitMapping, validated
from hinormer.datasets.tables.names import key_of
from hinormer.datasets.tables.parts import paired
from hinormer.datasets.tables.propose import Given, locate, propose
from hinormer.datasets.tables.roles import completed
from hinormer.datasets.tables.table import Table, Tables
from hinormer.errors import DataError


@dataclass(frozen=True)
class ImportOptions:
    """A column is named as `COLUMN` or `TABLE.COLUMN`."""

    label: str | None = None
    id: str | Sequence[str] = ()
    links: str | Sequence[str] = ()
    """Each `COLUMN` or `COLUMN=TYPE`, or `COLUMN+COLUMN=TYPE` for a key over several."""
    roles: Dict[str, Any] = field(default_factory=dict)
    split: str | None = None
    """`stratified`, or `column`, `group` or `time` with a colon and the column."""
    decimal: str | None = None
    dates: str | None = None
    as_of: Any = None
    """A date, a column, or `timeless`."""
    rename: Dict[str, str] = field(default_factory=dict)
    """New names for node types."""
    label_type: str | None = None
    """`classes` or `number`."""
    times: str | Sequence[str] = ()
    """The columns that say when their tables' rows came to be. `TABLE.` says that a table has none."""

    def given(self, tables: Sequence[Table]) -> Given:
        roles = [*self.roles.items(), *((name, "id") for name in _listed(self.id))]
        roles += [(names[0], {"role": "link", "to": to}) for names, to in self._links(tables) if len(names) == 1]
        found: dict[tuple[Table, str], Column] = {}
        for name, role in roles:
            if (place := locate(tables, name)) in found:
                raise DataError(f"The column '{place[1]}' is given two roles. It may have only one.")
            found[place] = validated(Column, role if isinstance(role, dict) else {"role": role}, name)
        return found

    def _links(self, tables: Sequence[Table]) -> Iterator[tuple[list[str], str | None]]:
        def is_column(name: str) -> bool:
            return any(table.get(own) for table in tables for own in (name, name.partition(".")[2]))

        for link in _listed(self.links):
            names, _, to = (link, "", "") if is_column(link) else link.partition("=")
            yield [names] if is_column(names) or not to else names.split("+"), to or None

    def mapping_for(self, tables: Tables, saved: Mapping | None = None) -> Mapping:
        """A proposal that starts from these options or, with a `saved` mapping, that one under them."""
        given = self.given(tables)
        if saved:
            mapping = _edited(saved, tables, given)
        else:
            compound = []
            for (first, *rest), to in (link for link in self._links(tables) if len(link[0]) > 1):
                table, name = locate(tables, first)
                columns = [name, *(table.find(each.removeprefix(first.rpartition(".")[0] + ".")) for each in rest)]
                compound.append((table, validated(Link, {"columns": columns, "to": to})))
            mapping = propose(tables, self.label, given, compound)
        return self.applied_to(tables, mapping)

    def applied_to(self, tables: Tables, mapping: Mapping) -> Mapping:
        """With the options that change no column's role, but for a column that holds the split."""
        split, given = mapping.split, self.given(tables)
        if self.split:
            by, _, column = self.split.partition(":")
            changes = {"by": by.strip().lower(), "column": column or None}
            split = validated(SplitMapping, split.model_dump() | changes, "The split")
        conventions = {key: getattr(self, key) for key in ("decimal", "dates") if getattr(self, key)}
        changed = [table.changed(**conventions) for table in mapping.tables]
        if split.by == "column":
            for table, own in paired(tables, mapping):
                name = table.get(str(split.column))
                if (
                    name in own.columns
                    and own.named("label")
                    and name not in own.named("label")
                    and (table, name) not in given
                ):
                    changed[mapping.tables.index(own)] = own.changed(**conventions).with_columns(
                        {name: Column(role="ignore")}
                    )
        if self.label_type:
            changed = [
                own.with_columns({name: self._typed(own.columns[name]) for name in own.named("label")})
                for own in changed
            ]
        for name in _listed(self.times):
            timeless = next((table for table in tables if name.endswith(".") and table.name == key_of(name[:-1])), None)
            table, column = (timeless, "") if timeless else locate(tables, name)
            for own in (own for each, own in paired(tables, mapping) if each.name == table.name):
                place = mapping.tables.index(own)
                changed[place] = changed[place].changed(time=column)
        fields = {"as_of": self.as_of or mapping.as_of, "split": split, "tables": changed}
        return validated(Mapping, fields).renamed(dict(self.rename))

    def _typed(self, label: Column) -> Column:
        return validated(Column, label.model_dump() | {"label_type": str(self.label_type).strip().lower()}, "The label")


def _listed(names: str | Sequence[str] | None) -> Sequence[str]:
    return [names] if isinstance(names, str) else names or ()


def _edited(mapping: Mapping, tables: Tables, given: Given) -> Mapping:
    edited = []
    for table, own in paired(tables, mapping):
        columns = {name: column for (other, name), column in given.items() if other.name == table.name}
        edited.append(
            own.with_columns({name: completed(table, name, column, own.type) for name, column in columns.items()})
        )
    return mapping.model_copy(update={"tables": edited})
