"""Which labelled rows are one thing, so that a split does not test on what it trained on."""

import numpy as np
import pandas as pd

from hinormer.datasets.tables import ids, values
from hinormer.datasets.tables.columns import filled, type_of
from hinormer.datasets.tables.mapping import FEATURE_ROLES, SplitMapping
from hinormer.datasets.tables.parts import Rows
from hinormer.datasets.tables.splitting import join_groups
from hinormer.datasets.tables.table import Notices, counted

# Up to this share of rows, keeping look-alikes together costs nothing, whether or not they are twins.
_FEW_REPEATS = 0.2
_FEWEST_GROUPS = 10


def groups_of(rows: Rows, split: SplitMapping, notices: Notices) -> np.ndarray:
    """[rows]: rows are one entity if they share an id, a name, all their other cells, or their group."""
    table, mapping, everyone = rows.table, rows.mapping, np.arange(len(rows.table))
    keys = [(everyone, rows.ids.factorize()[0])] if mapping.id_columns else []
    compared = [name for name in mapping.used if name in mapping.named("name", "link", "key", *FEATURE_ROLES)]
    for columns, what in ((compared, "in every column that is used"), (mapping.named("name"), "in name")):
        if not columns or (alike := _alike(rows, columns)) is None:
            continue
        codes, cells = alike
        said = np.logical_or.reduce([filled(table.cells[name]) for name in columns])
        if not (repeated := pd.Series(codes).duplicated().to_numpy() & said).any():
            continue
        about = f"{table.at(rows.ids[repeated])}: {counted(repeated.sum(), 'row')} the same as an earlier one {what}."
        surprising = columns == mapping.named("name") or _beyond_chance(rows, codes[said], cells[said])
        if repeated.mean() <= _FEW_REPEATS or (surprising and codes.max() >= _FEWEST_GROUPS - 1):
            keys.append((everyone[said], codes[said]))
            notices.add(about + " They are kept, on the same side of the split." * (split.by != "time"))
        elif not mapping.id_columns:
            notices.add(f"{about} With so few values that happens by chance, so they count as different things.")
    if split.by == "group":
        name = table.find(str(split.column))
        column = mapping.columns.get(name)
        items = ids.key_items(table.cells[name], column.separator if column else None)
        items = items if column and column.keep_case else values.one_spelling(items)
        keys.append((table.cells.index.get_indexer(items.index), items.factorize()[0]))
    return join_groups(len(everyone), keys)


def _alike(rows: Rows, columns: list[str]) -> tuple[np.ndarray, pd.DataFrame] | None:
    """[rows] codes that are equal where all these cells are, and each column's own. None if no rows are alike."""
    codes, cells = np.zeros(len(rows.table), np.int64), {}
    for name in sorted(columns, key=lambda name: rows.mapping.columns[name].role not in ("date", "number")):
        column = rows.table.cells[name]
        if rows.mapping.columns[name].role == "vector":
            column = pd.util.hash_pandas_object(pd.DataFrame(values.vectors(rows.table, name)), index=False)
        elif type_of(column) in ("text", "list", "binary"):
            column = rows.table.text(name).str.lower()
        cells[name] = column.factorize(use_na_sentinel=False)[0]
        codes = pd.factorize(codes * len(codes) + cells[name])[0]
        if codes.max() == len(codes) - 1:
            return None
    return codes, pd.DataFrame(cells)


def _beyond_chance(rows: Rows, codes: np.ndarray, cells: pd.DataFrame) -> bool:
    """Whether twice as many pairs of rows are alike as if each column were drawn on its own.

    A category that another settles, as a shop settles its city, is no second draw.
    """

    def chance(own: np.ndarray) -> float:
        sizes = np.bincount(own).astype(float)
        return float(sizes @ (sizes - 1)) / (len(own) * (len(own) - 1))

    drawn, named = list(cells), rows.mapping.named("link", "category", "key")
    for name in (name for name in cells if name in named):
        if any(other != name and other in named and cells.groupby(other)[name].nunique().max() == 1 for other in drawn):
            drawn.remove(name)
    return chance(codes) > 2 * np.prod([chance(cells[name].to_numpy()) for name in drawn])
