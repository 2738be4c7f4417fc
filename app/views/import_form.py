"""The controls of an import. Together they make its `ImportOptions`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import streamlit as st

from app.components import text
from hinormer.datasets.tables import (
    ROLES,
    TIMELESS,
    Column,
    Mapping,
    Pairs,
    Question,
    Table,
    TableMapping,
    as_text,
    date_columns,
    key_of,
)
from hinormer.errors import AmbiguityError, HinormerError
from hinormer.explain import shorten

_SPLITS = {
    "stratified": "At random, with the labels in proportion",
    "group": "By group: each stays on one side",
    "time": "By time: the latest rows are tested",
    "column": "As a column says",
}
_LABEL_TYPES = {None: "Its values suggest", "classes": "Classes", "number": "A number"}
_ROLES_HELP = (
    "A **link** makes each of its values a node, which joins the rows that share it. A **number**, **category**, "
    "**text**, **date** or **vector** becomes features of its own row. In a table of edges, **source** and **target** "
    "are the ends, and a **number** is a value on the edge."
)
_CONTROLS = {
    "label": "Use the box Predict.",
    "decimal": "Choose the decimal mark under Numbers and dates.",
    "dates": "Choose the order under Numbers and dates.",
    "as_of": "Use the box Label as of.",
}
_A_DATE = "A date"


def message(error: HinormerError) -> str:
    """In terms of the page's controls, where the library's would name an option."""
    return f"{error.problem} {_CONTROLS[error.option]}" if isinstance(error, AmbiguityError) else str(error)


@dataclass
class Edits:
    """What was changed by hand. It outlives the widgets, which are drawn anew with each proposal."""

    roles: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By `TABLE.COLUMN`."""
    types: dict[str, str] = field(default_factory=dict)
    """New names, by the proposed ones."""
    count: int = 0

    def set_role(self, table: Table, name: str, column: Column) -> None:
        proposed = {new: old for old, new in self.types.items()}
        fields = column.model_dump(exclude={"why", "perhaps"})
        self.roles[f"{table.name}.{name}"] = fields | {"to": proposed.get(column.to or "", column.to)}
        self.count += 1

    def rename(self, shown: str, new: str) -> None:
        self.types[next((old for old, own in self.types.items() if own == shown), shown)] = key_of(new)
        self.count += 1

    def roles_in(self, tables: Sequence[Table], label: str | None) -> dict[str, dict[str, Any]]:
        present = {f"{table.name}.{name}" for table in tables for name in table.cells}
        return {name: role for name, role in self.roles.items() if name in present and name != label}


def label_of(mapping: Mapping) -> str | None:
    return next((f"{table.name}.{name}" for table in mapping.tables for name in table.named("label")), None)


def choose_label(tables: Sequence[Table], guess: str | None, scope: int) -> str | None:
    """As `ImportOptions.label`, and None until one is chosen."""
    names = {
        f"{table.name}.{name}": header if len(tables) == 1 else f"{table.title}: {header}"
        for table in tables
        for name, header in table.headers.items()
    }
    names[""] = "No label: learn from the links"
    return st.selectbox(
        "Predict",
        list(names),
        list(names).index(guess) if guess else None,
        names.__getitem__,
        key=f"label {scope}",
        placeholder="Choose a column",
        help="Rows in which it is blank get a prediction.",
    )


def _labelled(pairs: Pairs) -> tuple[Table, TableMapping] | None:
    return next((pair for pair in pairs if pair[1].named("label")), None)


def choose_label_type(pairs: Pairs, scope: str) -> str | None:
    """As `ImportOptions.label_type`."""
    if (labelled := _labelled(pairs)) is None or len(names := labelled[1].named("label")) > 1:
        return None
    start = list(_LABEL_TYPES).index(labelled[1].columns[names[0]].label_type)
    how = "Numbers are predicted as a number, unless they are keys, or whole and few."
    return st.selectbox("As", list(_LABEL_TYPES), start, _LABEL_TYPES.__getitem__, key=f"label type {scope}", help=how)


def _referred_dates(pairs: Pairs, own: TableMapping) -> dict[str, str]:
    """The dates of the tables that the labelled one refers to, such as a result's race."""
    referred = {key.to for key in own.foreign_keys}
    return {
        f"{table.name}.{name}": f"{table.title}: {table.headers[name]}"
        for table, other in pairs
        if other.type in referred and other is not own
        for name in date_columns(table, other)
    }


def choose_split(pairs: Pairs, mapping: Mapping, scope: str) -> str | None:
    """As `ImportOptions.split`."""
    if (labelled := _labelled(pairs)) is None:
        return None
    (table, own), proposed = labelled, mapping.split
    by = st.selectbox("Split", list(_SPLITS), list(_SPLITS).index(proposed.by), _SPLITS.__getitem__, key=f"by {scope}")
    if by == "stratified":
        return "stratified"
    names = {name: header for name, header in table.headers.items() if name not in own.named("label")}
    names |= _referred_dates(pairs, own) if by == "time" else {}
    likely = own.named({"time": "date", "group": "link"}.get(by, "ignore"))
    start = next((name for name in (proposed.column if proposed.by == by else None, *likely) if name in names), None)
    index = list(names).index(start) if start else 0
    return f"{by}:{st.selectbox('Its column', list(names), index, names.__getitem__, key=f'split {by} {scope}')}"


def choose_as_of(pairs: Pairs, mapping: Mapping, scope: str) -> str | None:
    """As `ImportOptions.as_of`. The box is there only where other tables have dates."""
    if (labelled := _labelled(pairs)) is None:
        return None
    table, own = labelled
    if not any(other.used and date_columns(*pair) for pair in pairs if (other := pair[1]) is not own):
        return None
    choices = {TIMELESS: "Timeless", _A_DATE: _A_DATE}
    choices |= {name: f"Its {table.headers[name]}" for name in date_columns(table, own)} | _referred_dates(pairs, own)
    if mapping.as_of:
        choices.setdefault(mapping.as_of, mapping.as_of)
    when = st.selectbox(
        "Label as of",
        list(choices),
        list(choices).index(mapping.as_of) if mapping.as_of else None,
        choices.__getitem__,
        key=f"as of {scope}",
        placeholder="Choose",
        help="Linked rows from this time on are hidden. A genre is timeless. Whether a customer will leave is not.",
    )
    if when != _A_DATE:
        return when
    date = st.date_input("Date", None, min_value=pd.Timestamp("1900"), format="YYYY-MM-DD", key=f"date {scope}")
    return date.isoformat() if date else None


def conventions(scope: object) -> tuple[str | None, str | None]:
    """The decimal mark and the order of dates, for the files that do not show them."""
    with st.popover("Numbers and dates", icon=":material/pin:"):
        marks = {".": "1,234.5", ",": "1.234,5"}
        decimal = st.segmented_control("Decimal mark", marks, format_func=marks.__getitem__, key=f"decimal {scope}")
        dates = st.segmented_control("Dates", ["day-first", "month-first"], key=f"dates {scope}")
        st.caption("Leave both unset unless the importer asks.")
    return decimal, dates


def ask(questions: Sequence[Question], edits: Edits) -> None:
    for number, question in enumerate(questions):
        with st.container(horizontal=True, vertical_alignment="center"):
            text.notice(str(question))
            answer = question.table, question.column, Column(role="link", to=question.to)
            st.button("Link it", key=f"answer {number} {edits.count}", on_click=edits.set_role, args=answer)


def edit_roles(pairs: Pairs, edits: Edits, scope: str) -> None:
    st.subheader("What each column is", anchor=False, help=_ROLES_HELP)
    st.caption("Double-click a role to change it.")
    # The labelled table matters most.
    for number, (table, own) in enumerate(sorted(pairs, key=lambda pair: not pair[1].named("label"))):
        with st.container(key=f"roles-{number}"):
            if len(pairs) > 1:
                text.paragraphs(f"{table.place}: {len(table):,} {'edges' if own.is_edges else 'rows'}", style="lead")
            _edit_table(table, own, edits, f"roles {table.name} {scope} {edits.count}")
            for link in own.links:
                text.paragraphs(
                    f"By {table.quote(*link.columns)}, each row is also linked to its {link.to}.", style="quiet"
                )


def _edit_table(table: Table, own: TableMapping, edits: Edits, key: str) -> None:
    columns = {name: own.columns.get(name, Column(role="ignore")) for name in table.cells}

    def record() -> None:
        for row, changes in st.session_state[key]["edited_rows"].items():
            name, before = list(columns.items())[int(row)]
            # What went with the former role is proposed anew.
            fields = {"role": changes["role"]} if "role" in changes else before.model_dump()
            typed = {field: (value or "").strip() or None for field, value in changes.items()}
            if "role" not in changes and "to" in changes:
                fields["references"] = None
            edits.set_role(table, name, Column.model_validate(fields | typed))
            # It stays a list of edges, unless one of its ends was given another kind of role.
            role, ends = (fields | typed)["role"], own.named("source", "target")
            for end in ends if name not in ends or role in ("source", "target") else ():
                if end != name and columns[end].role != role:
                    edits.set_role(table, end, columns[end])

    head = table.cells.iloc[:: 1 + len(table) // 30]
    rows = pd.DataFrame(
        {
            "column": table.headers[name],
            "role": column.role,
            "to": column.to or "",
            "separator": column.separator or "",
            "examples": shorten(" · ".join(filter(None, as_text(head[name]).unique()[:3])), 70),
        }
        for name, column in columns.items()
    )
    st.data_editor(
        rows,
        hide_index=True,
        height=min(500, 38 + 35 * len(rows)),
        disabled=["column", "examples"],
        key=key,
        on_change=record,
        column_config={
            "role": st.column_config.SelectboxColumn(options=ROLES, required=True, width=90),
            "to": st.column_config.TextColumn("node type", help="Links with the same type share its nodes.", width=110),
            "separator": st.column_config.TextColumn("list", help="What parts the items of a list cell.", width=60),
        },
    )


def rename_types(types: Sequence[str], edits: Edits) -> None:
    def record() -> None:
        if (new := st.session_state[f"type name {edits.count}"].strip()) and old:
            edits.rename(old, new)

    with st.popover("Rename a node type", icon=":material/edit:"):
        old = st.selectbox("Node type", types, key=f"type to rename {edits.count}")
        st.text_input("New name", max_chars=64, key=f"type name {edits.count}", on_change=record)
