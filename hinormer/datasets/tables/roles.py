"""A first guess at the role of a column that is no key, from its name and its cells."""

import re
from typing import Any

import numpy as np

from hinormer.datasets.tables import names
from hinormer.datasets.tables.columns import as_text, filled
from hinormer.datasets.tables.mapping import Column
from hinormer.datasets.tables.profile import NEARLY_ALL, profile_of
from hinormer.datasets.tables.splitting import SIDES, TEST, TRAIN
from hinormer.datasets.tables.table import Table

NOT_ON_EDGES = "an edge holds only numbers and one date"
_FEW_VALUES = 12
_PERSON_OR_FIRM = re.compile(
    r".*(director|actor|author|artist|merchant|customer|user|seller|vendor|supplier|brand|company|publisher|venue|"
    r"store|shop|owner|account|device|team|studio|chef|_name|_by)s?(_?\d+)?"
)


def ignored(why: str | None = None) -> Column:
    return Column(role="ignore", why=why)


def guess_role(table: Table, name: str, central: bool, shared: bool) -> Column:
    """In a `central` table, words with many values are links. Elsewhere they would only crowd the graph.

    A `shared` key is in another table too, so it links them even if no two of its cells are alike.
    """
    profile, header = profile_of(table), table.header(name)
    if name == table.unnamed_index and profile.kind(name) != "date":
        return ignored()
    if not profile.varies(name):
        return ignored("the same in every row" if filled(table.cells[name]).any() else "blank in every row")
    kind = profile.kind(name)
    if kind == "opaque":
        return ignored("neither text nor numbers of one length")
    if kind == "list" or (header.is_key and profile.separator(name)):
        return Column(role="link")
    if names_things(table, name):
        if not shared and profile.unique_share(name) >= NEARLY_ALL:
            return ignored("a key to no table")
        return Column(role="link" if central or header.is_id or header.noun in names.THINGS else "category")
    if kind in ("vector", "date"):
        return Column.model_validate(kind)
    if kind != "words":
        return ignored("a count of the rows") if _counts_rows(table, name) else Column(role="number")
    if profile.separator(name):
        return Column(role="link")
    cells = as_text(profile.sample[name])
    cells = cells[cells != ""]
    # What repeats much in a sample does so in the whole.
    unique = profile.unique_share(name) if cells.nunique() > 0.1 * len(cells) else 0
    words, named = cells.str.count(r"\s+").mean() + 1, _PERSON_OR_FIRM.fullmatch(_snake(table, name))
    if words >= 6 or (words >= 3 and (unique > 0.5 or name in ("description", "desc"))):
        return Column(role="text")
    if unique >= NEARLY_ALL and len(cells) > 50 and not (named and central):
        return Column(role="text") if words >= 2 else ignored("different in nearly every row")
    common = cells.str.lower().value_counts(normalize=True).iloc[:_FEW_VALUES].sum() >= NEARLY_ALL
    if header.stem in ("first_name", "last_name", "forename", "surname") or (name.endswith("name") and not central):
        return Column(role="category")  # those who share a name have nothing to do with each other
    return Column(role="link" if named or (central and not common) else "category")


def says_nothing(table: Table, name: str) -> bool:
    """Whether it is the same in every row, or only counts them under a name that means nothing."""
    exported = name in (table.unnamed_index, "column_1", "index") or name.startswith("unnamed:")
    return exported or not profile_of(table).varies(name)


def _snake(table: Table, name: str) -> str:
    return "_".join(names.words_of(table.headers[name]))


def names_things(table: Table, name: str) -> bool:
    """`shop_id` does, and so does a `merchant` of whole numbers. `merchants` counts them."""
    profile, header = profile_of(table), table.header(name)
    if (kind := profile.kind(name)) not in ("whole", "words"):
        return header.is_id and kind != "vector"
    if header.is_key or (header.mark and kind == "words"):
        return True
    thing = (
        header.noun in names.THINGS - {"stock", "order"}
        or header.has_role(names.STAFF_ROLES)
        or header.stem.endswith("_by")
    )
    one = not header.mark and header.noun.rpartition("_")[2] in header.stem.split("_")
    return kind == "whole" and thing and one and not {*profile.items(name).unique()} <= {"0", "1"}


def name_column(table: Table, noun: str, free: list[str]) -> str | None:
    """Among the `free` columns, the one that says what a row is called."""
    profile = profile_of(table)
    own = [f"{start}{word}" for word in ("name", "title") for start in ("", f"{noun}_")]
    for name in (
        name
        for wanted in (*own, noun, "full_name", "surname", "last_name")
        for name in free
        if _snake(table, name) == wanted
    ):
        least = 0.5 if name == "name" else NEARLY_ALL
        if profile.kind(name) == "words" and profile.unique_share(name) >= least:
            return name
    return None


def split_column(table: Table, free: list[str]) -> str | None:
    """The one that says which rows train and which are tested."""
    profile = profile_of(table)
    for name in (name for name in free if profile.kind(name) == "words" and profile.items(name).nunique() < 10):
        sides = table.text(name).str.lower().map(SIDES | {"": TRAIN})
        if sides.notna().all() and {TRAIN, TEST} <= {*sides.unique()}:
            return name
    return None


def _counts_rows(table: Table, name: str) -> bool:
    """An exported index would tell the label wherever the rows are sorted by it."""
    cells = as_text(table.cells[name].iloc[:1000])
    counting = cells.str.fullmatch(r"\d{1,9}").all() and (np.diff(cells.astype(int)) == 1).all()
    return bool(name == "column_1" or name.startswith("unnamed:") or (counting and cells.iloc[0] in ("0", "1")))


def completed(table: Table, name: str, column: Column, own_type: str | None) -> Column:
    """With the separator, the relation and the node type that the role needs, where they are not given."""
    changes: dict[str, Any] = {}
    header = table.header(name)
    if column.role in ("label", "link", "category", "target") and not column.separator:
        changes["separator"] = profile_of(table).separator(name)
    if column.role == "link" and not column.relation and header.relation != names.relation_of(name):
        changes["relation"] = header.relation
    if column.role == "link" and not column.to:
        kind = type_named(table, name) or "place"
        changes["to"] = f"{kind}_value" if kind == own_type and not header.mark else kind
    return column.model_copy(update=changes)


def type_named(table: Table, name: str) -> str:
    """The node type that a column's name suggests. Empty for such as `from`."""
    header = table.header(name)
    if header.mark == "sku" or (header.mark and header.stem == "stock"):
        return "product"
    words = header.relation.split("_")
    return names.singular("_".join(word for word in words if word not in names.DIRECTIONS))
