"""Ids as text, whatever type they came in, and finding them among other ids."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from hinormer.datasets.tables import values
from hinormer.datasets.tables.columns import TEXT, arrow, as_text, type_of
from hinormer.datasets.tables.table import Notices, Table, counted

# Three zeros may be thousands.
_POINT_ZERO = r"^(-?\d+)[.,](?:0|00|0000+)$"
_PADDED = r"^0+(\d+)$"


def without_point_zero(cells: pd.Series) -> pd.Series:
    """12.0 is how pandas and spreadsheets write 12 beside a blank."""
    if not cells[cells.str.endswith("0")].str.fullmatch(_POINT_ZERO).any():
        return cells
    return cells.str.replace(_POINT_ZERO, r"\1", regex=True)


def key_text(column: pd.Series) -> pd.Series:
    """12.0 is 12, unless 12.5 is an id too. NA is blank among numbers and codes, and a name among names."""
    if type_of(column) != "text":
        return as_text(column)
    whole = without_point_zero(column)
    if whole is not column and not whole.str.fullmatch(r"-?\d+[.,]\d+").any():
        column = whole
    missing = values.is_missing(column)
    if (column[missing] != "").any() and column[~missing].str.contains(r"\d").mean() >= 0.9:
        column = column.mask(missing, "")
    return column


def key_items(column: pd.Series, separator: str | None = None) -> pd.Series:
    """One entry for each id in the cells, under its row's number. Blanks are left out."""
    items = key_text(values.split_lists(column, separator))
    return items[items != ""]


def compound(table: Table, columns: Sequence[str]) -> pd.Series:
    """[rows]: the id that these columns make together, such as `11/2`. It is blank if any part is."""
    parts = [key_text(table.cells[name]) for name in columns]
    if len(parts) == 1:
        return parts[0]
    escaped = (part.str.replace(r"([/\\])", r"\\\1", regex=True) for part in parts)
    whole = np.logical_and.reduce([part != "" for part in parts])
    return reduce(lambda left, right: left + "/" + right, escaped).where(whole, "").rename(columns[-1])


def are_codes(ids: pd.Series) -> bool:
    return bool(ids.iloc[:1000].str.fullmatch(r"\S*\d\S*").mean() > 0.5)


def places_in(ids: pd.Series, known: pd.Series) -> np.ndarray:
    """[ids]: each one's first place in `known`, or -1."""
    return pc.index_in(arrow(ids.astype(TEXT)), arrow(known.astype(TEXT))).fill_null(-1).to_numpy().astype(np.int64)


def _are_plain_numbers(ids: pd.Series) -> bool:
    """Those have one spelling."""
    return bool(ids.str.isdecimal().all() and (ids[ids.str.startswith("0")] == "0").all())


def first_places(ids: pd.Series, known: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """[ids] places in `known` or -1, and whether each was found only in another spelling.

    That is another letter case, a point and a zero, or zeros in front that one side has lost throughout. Where
    both sides have such zeros, 007 is not 7.
    """
    found = places_in(ids, known)
    if (strange := found < 0).any() and not (_are_plain_numbers(ids) and _are_plain_numbers(known)):
        unpadded = not all(side.str.fullmatch(_PADDED).any() for side in (ids, known))

        def folded(cells: pd.Series) -> pd.Series:
            cells = without_point_zero(values.folded(cells))
            return cells.str.replace(_PADDED, r"\1", regex=True) if unpadded else cells

        # A spelling that two ids share means neither.
        distinct = np.flatnonzero(~known.duplicated())
        spellings = folded(known.iloc[distinct])
        clear = ~spellings.duplicated(keep=False).to_numpy()
        found[strange] = np.r_[distinct[clear], -1][places_in(folded(ids[strange]), spellings[clear])]
    return found, strange & (found >= 0)


def find(ids: pd.Series, known: pd.Series) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pairs of a place in `ids` and one in `known`, several where `known` repeats an id; and which were respelled."""
    first, respelled = first_places(ids, known)
    places = np.flatnonzero(first >= 0)
    if known.is_unique:
        return places, first[places], respelled
    own = pd.DataFrame({"first": places_in(known, known), "found": np.arange(len(known))})
    pairs = pd.DataFrame({"first": first[places], "place": places}).merge(own, on="first")
    return pairs["place"].to_numpy(), pairs["found"].to_numpy(), respelled


def distinct_ids(ids: pd.Series) -> pd.Series:
    """The second row with the id `x` is the node `x #2`."""
    while (repeated := ids.duplicated()).any():
        ids = ids.where(~repeated, ids + " #" + (ids.groupby(ids.array).cumcount() + 1).astype(TEXT))
    return ids


def merge_spellings(columns: Sequence[tuple[Table, pd.Series]], notices: Notices) -> pd.Series:
    """The items of all these columns, one after another, each in its commonest spelling."""
    items = pd.concat([cells for _, cells in columns])
    merged, first = values.one_spelling(items), 0
    for table, cells in columns if merged is not items else ():
        if len(changed := cells[cells.array != merged.array[first : (first := first + len(cells))]]):
            notices.add(
                f"{table.at(changed)}: {counted(len(changed), 'cell')} took the commoner spelling of the same words. "
                "To tell them apart, set keep_case in the mapping."
            )
    return merged
