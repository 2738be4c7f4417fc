"""From the label column to classes, or to a number."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hinormer.data.target import MAX_CLASSES, MOST_NUMBERED_CLASSES
from hinormer.datasets.tables import features, ids, values
from hinormer.datasets.tables.mapping import Column
from hinormer.datasets.tables.parts import Rows, reader_of
from hinormer.datasets.tables.table import Notices, Table, counted, quoted
from hinormer.errors import DataError

_YES, _NO = ("1", "true", "yes", "y", "x"), ("0", "-1", "false", "no", "n", "")
_MOST_CODES = 99
_CLASS_WORDS = {"label", "class", "category", "topic", "genre", "type", "code", "cluster", "group"}
_MOST_STRATA, _ROWS_PER_STRATUM = 10, 20
_FEWEST_TO_SCORE = 3


@dataclass(frozen=True, eq=False)
class Labels:
    classes: list[str]
    marks: np.ndarray
    """[rows, classes] booleans. For a number, its ranges, which a split keeps in proportion."""
    known: np.ndarray
    """[rows]: false where the label is blank, which means "predict this"."""
    multilabel: bool
    numbers: np.ndarray | None = None
    """[rows], where the label is a number."""


def read_labels(target: Rows, rows: Mapping[str, Rows], notices: Notices) -> Labels:
    """`rows` holds every node type's, since a label that is a foreign key takes its classes' names from one."""
    table, names = target.table, target.mapping.named("label")
    if len(names) > 1:
        if any(target.mapping.columns[name].label_type == "number" for name in names):
            raise DataError(
                f"{table.quote(*names[:3])} are all labels, and only one number can be predicted. Choose one."
            )
        labels = _from_marks(table, names)
    else:
        column = target.mapping.columns[names[0]]
        if column.label_type == "number" or (not column.label_type and _is_quantity(table, names[0], column, notices)):
            return _from_numbers(target, names[0], notices)
        labels = _from_vectors(table, names[0]) or _from_column(
            table, names[0], column, rows.get(column.to or ""), notices
        )
    sizes = labels.marks.sum(0)
    if rare := [quoted(name) for name, size in zip(labels.classes, sizes, strict=True) if size < _FEWEST_TO_SCORE]:
        notices.add(
            f"{len(rare)} of the classes {'has' if len(rare) == 1 else 'have'} only one or two rows, too few to learn "
            f"from and to score: {', '.join(rare[:5])}. Add rows, or merge them into another class."
        )
    return labels


def _is_quantity(table: Table, name: str, column: Column, notices: Notices) -> bool:
    """Numbers are, unless they are keys, or whole and few."""
    header, cells = table.header(name), table.text(name)
    if column.to or header.is_id or not len(cells := cells[~values.is_missing(cells)]):
        return False
    sample = cells.iloc[:: 1 + len(cells) // 50_000]
    if (numeric := values.looks_numeric(sample) | values.looks_like_durations(sample)).mean() < 0.9:
        return False
    distinct = ids.without_point_zero(pd.Series(sample[numeric].unique()))
    if column.separator and distinct.str.contains(column.separator, regex=False).any():
        return False
    if not distinct.str.fullmatch(r"[-+]?\d+").all():
        return len(distinct) > (MOST_NUMBERED_CLASSES if distinct.str.fullmatch(r"[-+]?\d+\D*").all() else 2)
    coded = not _CLASS_WORDS.isdisjoint(header.stem.split("_")) and len(sample) >= 10 * len(distinct)
    if len(distinct) <= (_MOST_CODES if coded else MOST_NUMBERED_CLASSES):
        return False
    if len(distinct) <= _MOST_CODES:
        notices.add(
            f"The label {table.quote(name)} holds {len(distinct)} different whole numbers, and is predicted as a "
            "number. If they stand for classes, set the label's type to classes."
        )
    return True


def _from_numbers(target: Rows, name: str, notices: Notices) -> Labels:
    reader = reader_of(target.table, target.mapping.with_columns({name: Column(role="number")}))
    numbers, label = features.read_quantities(reader, name, "number", notices), f"The label {target.table.quote(name)}"
    known = ~np.isnan(numbers)
    if len(np.unique(numbers[known])) < 2:
        raise DataError(f"{label} does not hold two different numbers. Label more rows, or choose another column.")
    if (huge := abs(numbers) > np.finfo(np.float32).max).any():
        raise DataError(f"{target.table.at(target.table.cells[name][huge])}: that label is too large. Rescale it.")
    count = int(np.clip(known.sum() // _ROWS_PER_STRATUM, 1, _MOST_STRATA))
    stratum = np.searchsorted(np.quantile(numbers[known], np.arange(1, count) / count), numbers)
    return Labels([], (stratum[:, None] == np.arange(count)) & known[:, None], known, False, numbers)


def _from_marks(table: Table, names: Sequence[str]) -> Labels:
    """One column of yes and no for each class."""
    cells = pd.DataFrame({name: ids.key_text(table.cells[name]).str.lower() for name in names})
    for name in names:
        if len(odd := table.cells[name][~cells[name].isin(_YES + _NO)]):
            raise DataError(f"{table.at(odd)}: with several label columns, each must hold only yes and no, or 1 and 0.")
    marks, known = cells.isin(_YES).to_numpy(), (cells != "").any(axis=1).to_numpy()
    return _marked(names, marks, known)


def _from_vectors(table: Table, name: str) -> Labels | None:
    """Lists of one length that hold only 0 and 1 have a place for each class. Other lists name the classes."""
    items = values.vector_items(table.cells[name])
    if items is None or (lengths := items.groupby(level=0).size()).nunique() != 1 or lengths.iloc[0] < 2:
        return None
    if (items.dropna() % 1).any():
        raise DataError(
            f"The label {table.quote(name)} holds lists of fractions. Give lists of 0 and 1, or of classes."
        )
    if not items.isin((0, 1)).all():
        return None
    matrix = values.vectors(table, name)
    return _marked([*map(str, range(matrix.shape[1]))], matrix == 1, ~np.isnan(matrix[:, 0]))


def _marked(classes: Sequence[str], marks: np.ndarray, known: np.ndarray) -> Labels:
    return Labels(list(classes), marks, known, bool((marks[known].sum(1) != 1).any()))


def _from_column(table: Table, name: str, column: Column, lookup: Rows | None, notices: Notices) -> Labels:
    label, items = f"The label {table.quote(name)}", ids.key_items(table.cells[name], column.separator)
    if not len(items):
        raise DataError(f"{label} is blank in every row of {table.place}. Label some rows, or choose another column.")
    if lookup:
        items = _class_names(items, lookup)
    elif not column.keep_case:
        items = ids.merge_spellings([(table, items)], notices)
    distinct = pd.Series(items.unique())
    numbers = distinct[~values.is_missing(distinct)]
    if not lookup and len(numbers) and values.looks_numeric(numbers).all():
        items = ids.without_point_zero(items)
    codes, classes = items.factorize(sort=True)
    if len(classes) < 2:
        raise DataError(f"{label} has only one class, {quoted(classes[0])}. It needs two or more to tell apart.")
    if len(classes) > MAX_CLASSES:
        raise DataError(f"{label} has {len(classes):,} classes, and the limit is {MAX_CLASSES:,}. Merge the rare ones.")
    if len(classes) > MOST_NUMBERED_CLASSES / 4 and (np.bincount(codes) == 1).sum() > 0.7 * len(items):
        raise DataError(f"{label} is different in nearly every row, like an id. Choose a column whose values repeat.")
    if len(doubtful := items[values.is_missing(items)]):
        notices.add(
            f"{table.at(doubtful)}: the label of {counted(len(doubtful), 'row')} counts as a class. If it means "
            "unknown, leave it blank."
        )
    marks = np.zeros((len(table.cells), len(classes)), bool)
    marks[table.cells.index.get_indexer(items.index), codes] = True
    return Labels(list(classes), marks, marks.sum(1) > 0, bool((marks.sum(1) > 1).any()))


def _class_names(items: pd.Series, lookup: Rows) -> pd.Series:
    """Genre 1 is Rock. A name that several ids share keeps its id."""
    if (names := lookup.names) is None:
        return items
    first = ~lookup.ids.duplicated()
    known, names = lookup.ids[first], names[first]
    names = names.where(~names.duplicated(keep=False), names + " " + known).where(names != "", known)
    places, found, _ = ids.find(items, known)
    named = items.copy()
    named.iloc[places] = names.array[found]
    return named
