"""What each table and column means. It is saved as TOML, which repeats the import."""

import tomllib
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator, model_validator

from hinormer.datasets.tables.names import key_of, relation_of, singular
from hinormer.datasets.tables.values import DateOrder, Decimal
from hinormer.errors import DataError, unknown
from hinormer.workspace.files import check_version

FORMAT_VERSION = 2
TIMELESS = "timeless"

Role = Literal[
    "label", "id", "name", "link", "number", "category", "text", "date", "vector", "ignore",
    "key", "type", "source", "target", "source type", "target type", "relation",
]  # fmt: skip
ROLES: tuple[str, ...] = get_args(Role)
FEATURE_ROLES = ("number", "category", "text", "date", "vector")
EDGE_ROLES = ("source", "target", "source type", "target type", "relation")
LabelType = Literal["classes", "number"]
SplitKind = Literal["stratified", "column", "group", "time"]
Key = Annotated[str, BeforeValidator(lambda name: key_of(name) if isinstance(name, str) else name)]


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Column(_Strict):
    role: Role
    to: Key | None = None
    """The node type at the other end of a link or at this end of an edge, or the one that names a label's classes."""
    references: Key | None = None
    """The column of that type's table whose values a link holds. By default, its id."""
    relation: Key | None = None
    """A link's edge type. By default the column's name without its number, so that actor 1 and actor 2 share one."""
    separator: str | None = Field(None, min_length=1)
    """Between the items of a list."""
    keep_case: bool = False
    label_type: LabelType | None = None
    """Whether a label is classes or a number. By default its values decide."""
    why: str | None = None
    """Why the proposal leaves it out. This and `perhaps` are not saved."""
    perhaps: Key | None = None
    """A node type that it may link to, where the evidence is too weak to act on."""

    @model_validator(mode="before")
    @classmethod
    def _from_role(cls, value: Any) -> Any:
        return {"role": value} if isinstance(value, str) else value

    @field_validator("role", mode="before")
    @classmethod
    def _known_role(cls, role: Any) -> Any:
        if (typed := str(role).strip().lower().replace("_", " ")) not in ROLES:
            raise ValueError(unknown("role", str(role), ROLES))
        return typed


class Link(_Strict):
    """A foreign key, which may span several columns, whatever their roles."""

    columns: list[Key] = Field(min_length=1)
    to: Key
    references: list[Key] = []
    relation: Key | None = None
    separator: str | None = Field(None, min_length=1)
    keep_case: bool = False


class TableMapping(_Strict):
    file: str | list[str] | None = None
    """Files or folders, from the TOML file's folder, or a database's address."""
    name: Key | None = None
    """A sheet, or a file in a zip, without its ending."""
    type: Key | None = None
    """The node type of its rows. A table of edges has none."""
    decimal: Decimal | None = None
    dates: DateOrder | None = None
    id: list[Key] = []
    """The primary key, where its columns have other roles too."""
    first_id: Literal[0, 1] = 1
    """What rows count from, where they have no id."""
    time: Key | None = None
    """The column that says when a row came to be. By default one is looked for; "" says that there is none."""
    columns: dict[Key, Column]
    links: list[Link] = []

    @field_validator("columns", mode="before")
    @classmethod
    def _each_once(cls, columns: Any) -> Any:
        keys = [key_of(str(name)) for name in columns] if isinstance(columns, dict) else []
        if twice := [key for key in keys if keys.count(key) > 1]:
            raise ValueError(f"the column '{twice[0]}' has two roles, and may have only one")
        return columns

    def named(self, *roles: str) -> list[str]:
        return [name for name, column in self.columns.items() if column.role in roles]

    def only(self, role: str) -> str | None:
        names = self.named(role)
        if len(names) > 1:
            raise DataError(f"Both '{names[0]}' and '{names[1]}' have the role {role}. Only one column of a table may.")
        return names[0] if names else None

    @property
    def files(self) -> list[str]:
        return [self.file] if isinstance(self.file, str) else self.file or []

    @property
    def id_columns(self) -> list[str]:
        return self.id or self.named("id")

    @property
    def foreign_keys(self) -> list[Link]:
        """`links`, and one for each column with the role link. Each has its relation."""
        single = [
            Link(
                columns=[name],
                to=column.to or singular(column.relation or relation_of(name)),
                references=[column.references] if column.references else [],
                **column.model_dump(include={"relation", "separator", "keep_case"}),
            )
            for name, column in self.columns.items()
            if column.role == "link"
        ]
        return [
            *(link.model_copy(update={"relation": link.relation or relation_of(link.columns[0])}) for link in single),
            *(link.model_copy(update={"relation": link.relation or link.to}) for link in self.links),
        ]

    @property
    def used(self) -> list[str]:
        """The columns that are read."""
        keys = [*self.id, *(name for link in self.links for name in link.columns)]
        return list(dict.fromkeys([*(name for name, own in self.columns.items() if own.role != "ignore"), *keys]))

    @property
    def is_edges(self) -> bool:
        return bool(self.named("source", "target"))

    def changed(self, **fields: Any) -> Self:
        return validated(type(self), self.model_dump() | fields)

    def with_columns(self, columns: dict[str, Column]) -> Self:
        """A key goes with any of its columns that is now ignored."""
        gone = {name for name, column in columns.items() if column.role == "ignore"}
        links = [link for link in self.links if gone.isdisjoint(link.columns)]
        return self.changed(columns=self.columns | columns, links=links, id=self.id if gone.isdisjoint(self.id) else [])


class SplitMapping(_Strict):
    by: SplitKind = "stratified"
    column: Key | None = None
    validation: float = Field(0.1, gt=0, lt=1)
    test: float = Field(0.2, gt=0, lt=1)
    seed: int = Field(0, ge=0)

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if (self.by == "stratified") != (self.column is None):
            raise ValueError("a split by column, group or time needs a column, and a stratified one takes none")
        if self.validation + self.test >= 1:
            raise ValueError("the shares of validation and test leave nothing to train on")
        return self


class Mapping(_Strict):
    format_version: int = FORMAT_VERSION
    as_of: Annotated[str | None, BeforeValidator(lambda when: when and str(when).strip())] = None
    """When the labels are meant: a date, a column, or `TIMELESS`."""
    split: SplitMapping = SplitMapping()
    tables: list[TableMapping] = Field(min_length=1)

    @property
    def table_names(self) -> set[str]:
        return {
            table.name or key_of(PureWindowsPath(file).stem) for table in self.tables for file in table.files or [""]
        }

    @property
    def types(self) -> list[str]:
        """The node types that it names."""
        named = (
            kind
            for table in self.tables
            for kind in (
                table.type if table.used else None,
                *(link.to for link in table.foreign_keys),
                *(table.columns[end].to for end in table.named("source", "target")),
            )
        )
        return list(dict.fromkeys(filter(None, named)))

    def renamed(self, names: dict[str, str]) -> Self:
        """With these node types under new names."""
        names = {key_of(old): key_of(new) for old, new in names.items()}
        if not names:
            return self
        if strange := [old for old in names if old not in self.types]:
            raise DataError(unknown("node type", strange[0], self.types))
        if not all(names.values()):
            raise DataError("A node type needs a name.")

        def rename(kind: str | None) -> str | None:
            return names.get(kind or "", kind)

        tables = []
        for table in self.tables:
            ends = {key.columns[0]: key.to for key in table.foreign_keys[: len(table.named("link"))]}
            columns = {
                name: own.model_copy(update={"to": rename(ends.get(name, own.to)), "perhaps": rename(own.perhaps)})
                for name, own in table.columns.items()
            }
            links = [link.model_copy(update={"to": rename(link.to)}) for link in table.links]
            tables.append(table.changed(type=rename(table.type), columns=columns, links=links))
        return self.model_copy(update={"tables": tables})

    def to_toml(self) -> str:
        import tomlkit

        document: dict[str, Any] = self.model_dump(exclude_none=True, exclude={"tables"}) | {
            "format_version": FORMAT_VERSION
        }
        document["tables"] = []
        for table in self.tables:
            columns = tomlkit.table()
            for name, column in table.columns.items():
                inline = tomlkit.inline_table()
                inline.update(column.model_dump(exclude_defaults=True, exclude={"why", "perhaps"}))
                columns[name] = inline if len(inline) > 1 else column.role
            document["tables"].append(table.model_dump(exclude_defaults=True) | {"columns": columns})
        return tomlkit.dumps(document)

    @classmethod
    def from_toml(cls, name: str, content: bytes) -> Self:
        try:
            document = tomllib.loads(content.decode("utf-8-sig"))
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise DataError(f"{name} is not valid TOML in UTF-8: {error}. Mend it, or save it again.") from error
        if isinstance(version := document.get("format_version"), int):
            check_version(version, FORMAT_VERSION, name)
        return validated(cls, document, name)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.from_toml(path.name, path.read_bytes())
        except OSError as error:
            raise DataError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def validated(model: Any, fields: dict[str, Any], where: str = "The mapping") -> Any:
    try:
        return model(**fields)
    except ValidationError as error:
        first = error.errors()[0]
        reason = first["msg"].removeprefix("Value error, ").replace("Extra inputs are not permitted", "unknown key")
        place = ".".join(str(part + 1 if isinstance(part, int) else part) for part in first["loc"])
        raise DataError(f"{where}{f', at {place}' * bool(place)}: {reason.rstrip('.')}.") from None
