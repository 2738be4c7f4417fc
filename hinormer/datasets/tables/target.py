"""From the labelled rows to what is predicted, with its split."""

import numpy as np

from hinormer.data.graph import Target
from hinormer.datasets.tables import as_of, splitting
from hinormer.datasets.tables.joins import Joined
from hinormer.datasets.tables.labels import Labels
from hinormer.datasets.tables.mapping import SplitMapping
from hinormer.datasets.tables.parts import Rows
from hinormer.datasets.tables.table import Notices, counted, quoted
from hinormer.datasets.tables.twins import groups_of
from hinormer.errors import AmbiguityError, DataError


def labelled_rows(rows: dict[str, Rows], split: SplitMapping) -> Rows | None:
    with_column = [own for own in rows.values() if own.mapping.named("label")]
    if not with_column and split.column:
        raise AmbiguityError("A split by a column needs a label. Choose the column to predict.", "label", "COLUMN")
    if not with_column:
        return None
    filled = [
        own for own in with_column if any((own.table.text(name) != "").any() for name in own.mapping.named("label"))
    ]
    if len(filled) > 1:
        raise DataError(f"Both '{filled[0].type}' and '{filled[1].type}' have labels. Only one node type may.")
    target = (filled or with_column)[0]
    if split.column and (split.by != "time" or target.table.get(split.column)):
        _check_split_column(target, target.table.find(split.column), split)
    return target


def _check_split_column(target: Rows, name: str, split: SplitMapping) -> None:
    column = target.mapping.columns.get(name)
    if column and column.role == "label":
        raise DataError(f"The label '{split.column}' cannot also decide the split. Choose another column.")
    if column and split.by == "column" and column.role != "ignore":
        raise DataError(
            f"'{split.column}' says which rows are tested, so it cannot also be a {column.role}. Ignore it."
        )


def split_times(joined: Joined, rows: Rows, column: str, known: np.ndarray) -> tuple[np.ndarray, bool]:
    """[rows], and whether they are dates. The column may be in a table that the rows refer to."""
    found = as_of.locate(joined, rows.type, column) or (rows.type, rows.table.find(column))
    times, dated = as_of.column_times(joined, rows.type, *found)
    if (lacking := np.isnan(times) & known).any():
        cells = rows.table.cells[found[1]] if found[0] == rows.type else rows.ids
        raise DataError(
            f"{rows.table.at(cells[lacking])}: a split by time needs a date or number in each labelled row."
        )
    return np.where(known, times, 0), dated


def split_target(rows: Rows, labels: Labels, split: SplitMapping, times: np.ndarray | None, notices: Notices) -> Target:
    groups, known = groups_of(rows, split, notices), labels.known
    shares = split.validation, split.test
    if times is not None:
        sides = splitting.in_time_order(times[known], shares)
    elif split.by == "column":
        sides = splitting.as_given(rows.table.only(known), split, labels.marks[known], groups[known], notices)
    else:
        sides = splitting.stratified(labels.marks[known], groups[known], shares, split.seed)
    train, validation, test = (np.flatnonzero(known)[sides == side] for side in range(3))
    if not (len(train) and len(validation) and len(test)):
        cause = f"'{split.column}' does not part them into three" if split.column else "they are too few"
        raise DataError(
            f"The {counted(known.sum(), 'labelled row')} cannot make a training, a validation and a test set: {cause}. "
            "Label more rows, or split them another way."
        )
    shared = groups if groups.max() + 1 < len(groups) else None
    if labels.numbers is not None:
        called = rows.table.headers[rows.mapping.named("label")[0]]
        return Target(rows.type, [], labels.numbers, False, train, test, validation, shared, times, quantity=called)
    if len(unseen := np.flatnonzero(labels.marks[test].any(0) & ~labels.marks[train].any(0))):
        notices.add(f"No training row has the class {quoted(labels.classes[unseen[0]])}, so it cannot be learned.")
    return Target(rows.type, labels.classes, labels.marks, labels.multilabel, train, test, validation, shared, times)
