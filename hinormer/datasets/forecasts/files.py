"""Examples that the user made: a table of `id`, `time`, `label` and, optionally, `split`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from hinormer.data.database import TimedTable
from hinormer.datasets.tables import ids, values
from hinormer.datasets.tables.columns import TEXT
from hinormer.datasets.tables.sources.reading import Source, read_any
from hinormer.datasets.tables.splitting import SIDES
from hinormer.datasets.tables.table import Notices, Table, Tables, counted
from hinormer.errors import DataError, unknown

_YES = ("1", "true", "yes", "y", "t")


@dataclass(frozen=True, eq=False)
class Listed:
    """Each array has an entry for each example."""

    ids: pd.Series
    rows: np.ndarray
    times: np.ndarray
    labels: np.ndarray
    """Numbers, or places in `classes`. NaN for an example that is only to be predicted."""
    classes: list[str]
    sides: np.ndarray | None


def read_examples(
    source: Source | Tables,
    entities: TimedTable,
    column: str,
    label_type: str | None,
    dates: str | None,
    notices: Notices,
) -> Listed:
    tables = source if isinstance(source, Tables) else read_any(source)
    if len(tables) > 1:
        raise DataError(f"The examples must be one table, and those are {len(tables)}.")
    table = tables[0]
    names = {wanted: table.get(wanted) for wanted in ("id", "time", "label")}
    names["id"] = names["id"] or table.get(column)
    if lacking := [wanted for wanted, name in names.items() if name is None]:
        raise DataError(
            f"{table.place} has no column '{lacking[0]}'. Examples need the columns id, time and label, and may have "
            f"split. It has: {', '.join(list(table.headers.values())[:20])}."
        )
    own, time, label = map(str, names.values())
    reader = values.Reader(table, {time: "date", label: "number"}, dates=dates)  # type: ignore[arg-type]
    written, times = ids.key_text(table.cells[own]), reader.seconds(time)
    for blank, name, what in (((written == "").to_numpy(), own, "an id"), (np.isnan(times), time, "a date")):
        if blank.any():
            raise DataError(f"{table.at(table.cells[name][blank])}: each example needs {what} in {table.quote(name)}.")
    rows = ids.first_places(written, pd.Series(entities.ids, dtype=TEXT))[0]
    if (rows < 0).mean() > 0.5:
        raise DataError(
            f"{table.at(written[rows < 0])}: most of these ids name no {entities.name} of the database, whose ids are "
            f"such as '{entities.ids[0]}'. Check the entity's key column."
        )
    if (rows < 0).any():
        whom = f"{counted(int((rows < 0).sum()), 'example')} of a {entities.name} that the database lacks"
        notices.add(f"{table.at(written[rows < 0])}: {whom}, kept with no history.")
    if (twice := pd.DataFrame({"id": written.array, "time": times}).duplicated().to_numpy()).any():
        raise DataError(f"{table.at(written[twice])}: an earlier example has this id and time. Keep one of them.")
    labels, classes = _labels(table, label, reader, label_type)
    return Listed(written, rows.astype(np.int32), times, labels, classes, _sides(table))


def _labels(table: Table, name: str, reader: values.Reader, label_type: str | None) -> tuple[np.ndarray, list[str]]:
    """Two values are classes, and so are words. More numbers than two are a quantity."""
    if label_type not in (None, "classes", "number"):
        raise DataError(unknown("label type", str(label_type), ("classes", "number")))
    known, numbers = ~values.is_missing(table.cells[name]).to_numpy(), reader.numbers(name)
    if not known.any():
        raise DataError(f"{table.place} has no examples to learn from: every label is blank.")
    unread = known & np.isnan(numbers)
    if label_type == "number" or (label_type is None and len(np.unique(numbers[known & ~unread])) > 2):
        if unread.any():
            raise DataError(f"{table.at(table.cells[name][unread])}: this label is no number, and others are. Mend it.")
        return numbers, []
    codes, levels = ids.without_point_zero(table.text(name)).where(known).factorize(sort=True)
    classes = list(levels)
    if len(classes) == 2 and classes[0].lower() in _YES:  # the second class is the one that is ranked by
        codes, classes = 1 - codes, classes[::-1]
    return np.where(known, codes, np.nan), classes


def _sides(table: Table) -> np.ndarray | None:
    if (name := table.get("split")) is None:
        return None
    cells = table.text(name)
    sides = cells.str.lower().map(SIDES)
    if len(odd := cells[sides.isna() & ~values.is_missing(table.cells[str(table.get("label"))])]):
        raise DataError(f"{table.at(odd)}: the split of a labelled example must be train, validation or test.")
    return sides.to_numpy(float)
