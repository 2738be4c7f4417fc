"""Which labelled rows train, validate and test. Twins and groups stay together, except in a split by time."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from hinormer.datasets.tables.mapping import SplitMapping
from hinormer.datasets.tables.table import Notices, Table, counted
from hinormer.errors import DataError

TRAIN, VALIDATION, TEST, NONE = 0, 1, 2, -1
SIDES = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "dev"), VALIDATION),
    **dict.fromkeys(("test", "testing", "holdout"), TEST),
}


def join_groups(count: int, keys: Sequence[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """[count] group numbers. Each of `keys` pairs rows with codes, and rows that share a code are one group."""
    blocks = [sp.csr_array((np.ones(len(r), bool), (r, c)), shape=(count, c.max() + 1)) for r, c in keys if len(r)]
    if not blocks:
        return np.arange(count)
    member = sp.hstack(blocks)
    return np.unique(
        connected_components(sp.block_array([[None, member], [member.T, None]]), directed=False)[1][:count],
        return_inverse=True,
    )[1]


def stratified(marks: np.ndarray, groups: np.ndarray, shares: tuple[float, float], seed: int) -> np.ndarray:
    """[rows] sides. Each class is dealt out in the `shares` of validation and test, and a lone member trains.

    A group counts under the rarest class that any of its rows has.
    """
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    by_rarity = np.argsort(marks.sum(0), kind="stable")
    stratum = np.full(len(sizes), marks.shape[1])
    np.minimum.at(stratum, group, np.where(marks.any(1), marks[:, by_rarity].argmax(1), marks.shape[1]))
    order = np.lexsort((np.random.default_rng(seed).random(len(sizes)), stratum))
    dealt = pd.Series(sizes[order]).groupby(stratum[order])
    middle = ((dealt.cumsum() - sizes[order] / 2) / dealt.transform("sum")).to_numpy()
    # The test set comes second, so that a class of two or three is scored.
    sides = np.empty(len(sizes), int)
    sides[order] = np.select([middle < 1 - sum(shares), middle < 1 - shares[0]], [TRAIN, TEST], VALIDATION)
    for side, share in zip((TEST, VALIDATION), shares[::-1], strict=True):
        spare = np.flatnonzero(sides == (TRAIN if (sides == TRAIN).sum() > 1 else TEST + VALIDATION - side))
        if share and not (sides == side).any() and len(spare) > 1:
            sides[spare[np.bincount(stratum[spare])[stratum[spare]].argmax()]] = side
    return sides[group]


def in_time_order(times: np.ndarray, shares: tuple[float, float]) -> np.ndarray:
    """[rows] sides: the earliest train and the latest test. Equal times stay together."""
    _, moment, sizes = np.unique(times, return_inverse=True, return_counts=True)
    middle = (np.cumsum(sizes) - sizes / 2) / len(times)
    last = len(sizes) - 1
    test = int(np.clip(np.searchsorted(middle, 1 - shares[1]), min(2, last), last))
    validation = np.clip(np.searchsorted(middle, 1 - sum(shares)), min(1, test - 1), test - 1)
    return (moment >= validation).astype(int) + (moment >= test)


def as_given(table: Table, split: SplitMapping, marks: np.ndarray, groups: np.ndarray, notices: Notices) -> np.ndarray:
    """[rows] sides from a column of train, validation and test. `table` holds the labelled rows only."""
    cells = table.text(table.find(str(split.column)))
    sides = cells.str.lower().map(SIDES | {"": NONE})
    if sides.isna().any():
        raise DataError(f"{table.at(cells[sides.isna()])}: the split column may hold only train, validation and test.")
    given = sides.to_numpy(int)
    if (given == NONE).any():
        count = counted((given == NONE).sum(), "labelled row")
        notices.add(f"{table.at(cells[given == NONE])}: no split is given for {count}, which will only be predicted.")
    together = np.where(given == NONE, NONE, pd.Series(given).groupby(groups).transform("max"))
    if (moved := together != given).any():
        notices.add(
            f"{table.at(cells[moved])}: {counted(moved.sum(), 'row')} moved to validation or test, where the same "
            "entity is too. Training on them would give its label away."
        )
    if not (together == VALIDATION).any() and (training := together == TRAIN).any():
        share = split.validation / (1 - split.test)
        together[training] = stratified(marks[training], groups[training], (share, 0), split.seed)
    return together
