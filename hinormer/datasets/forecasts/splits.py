"""Splits by time, in which every label of one set is known before the next set's first example."""

from itertools import pairwise

import numpy as np

from hinormer.data.examples import moment, span
from hinormer.data.split import Split
from hinormer.datasets.tables.splitting import TEST, TRAIN, VALIDATION
from hinormer.datasets.tables.table import Notices, counted
from hinormer.errors import DataError

_HELD_OUT = 0.15


def split_by_time(
    times: np.ndarray, labelled: np.ndarray, horizon: float, sides: np.ndarray | None, notices: Notices
) -> Split:
    """The latest examples are the test set and those before them validate, unless their `sides` are given."""
    nodes = np.flatnonzero(labelled)
    given = {} if sides is None else {side: nodes[sides[nodes] == side] for side in (TRAIN, VALIDATION, TEST)}
    parts = [part for part in given.values() if len(part)]
    if any(times[earlier].max() >= times[later].min() for earlier, later in pairwise(parts)):
        raise DataError(
            "The examples' split is not by time, so a model would learn from the future of those that it is tested on. "
            "Put training before validation and validation before the test, or leave the column split out."
        )
    rest, held = nodes, []
    for side in (TEST, VALIDATION):
        own = given.get(side, nodes[:0])
        own = (
            own[np.isin(own, rest)] if len(own) else _latest(rest, times, round(_HELD_OUT * len(nodes)), horizon, side)
        )
        rest = rest[(times[rest] < times[own].min()) & (times[rest] + horizon <= times[own].min())] if len(own) else own
        held.append(own)
    if not len(rest):
        raise DataError(
            f"The examples, from {moment(times[nodes].min())} to {moment(times[nodes].max())}, are too close in time "
            f"to train, validate and test on one after another, with {span(horizon)} for each set's labels to become "
            "known. Shorten the horizon, or give examples at more times."
        )
    if gone := len(nodes) - len(rest) - sum(map(len, held)):
        notices.add(f"{counted(gone, 'example')} whose windows reach into the next set are in no set.")
    return Split(rest, held[1], held[0])


def _latest(nodes: np.ndarray, times: np.ndarray, count: int, horizon: float, side: int) -> np.ndarray:
    """About so many, but fewer where that would leave the earlier sets no time."""
    if not len(nodes):
        return nodes
    own = times[nodes]
    spare = own.max() - own.min() - horizon * (2 if side == TEST else 1)
    start = max(np.sort(own)[-min(max(count, 1), len(own))], own.max() - max(spare, 0) / 3)
    return nodes[own >= start]
