"""How a forecast would have done: period by period, in its top tenth, and against what it said."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from hinormer.data.examples import DAY, Examples, moment, periods

_PERIODS, _FEWEST_IN_A_PERIOD = 12, 50
_BINS = 10


def last_labels(examples: Examples, labelled: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """[nodes]: the same entity's latest example whose label was known by then, or -1."""
    closed = examples.times[labelled] + (examples.days * DAY if examples.days else 1e-3)
    clock = np.unique(closed)
    keys = examples.rows[labelled].astype(np.int64) << 32 | np.searchsorted(clock, closed)
    order, own = np.argsort(keys), examples.rows[nodes].astype(np.int64)
    wanted = own << 32 | np.searchsorted(clock, examples.seen_until[nodes], side="right")
    places = np.searchsorted(keys[order], wanted) - 1
    found = labelled[order][places]
    return np.where((places >= 0) & (own >= 0) & (examples.rows[found] == own), found, -1)


def by_period(
    times: np.ndarray, outcomes: np.ndarray, scorers: Mapping[str, Callable[[np.ndarray], float | None]]
) -> list[dict[str, Any]]:
    """Each scorer takes a mask of the examples. `outcomes` is what the base rate is the mean of."""
    starts = periods(times, int(np.clip(len(times) // _FEWEST_IN_A_PERIOD, 1, _PERIODS)))
    return [
        {"from": moment(start), "examples": int(own.sum()), "base rate": float(outcomes[own].mean())}
        | {name: score(own) for name, score in scorers.items()}
        for start in np.unique(starts)
        for own in [starts == start]
    ]


def lift(ranking: np.ndarray, outcomes: np.ndarray, times: np.ndarray) -> float | None:
    """The mean outcome in the top tenth of each period's list, over that of all. Ties at the cut share their places."""
    starts, total, count = periods(times, int(np.clip(len(times) // _FEWEST_IN_A_PERIOD, 1, _PERIODS))), 0.0, 0
    for start in np.unique(starts):
        scores, own = ranking[starts == start], outcomes[starts == start]
        cut = np.sort(scores)[-(places := max(1, len(own) // 10))]
        total += own[scores > cut].sum() + (places - (scores > cut).sum()) * own[scores == cut].mean()
        count += places
    return float(total / count / outcomes.mean()) if outcomes.min() >= 0 and outcomes.any() else None


def calibration(said: np.ndarray, outcomes: np.ndarray, typical: Callable[[np.ndarray], Any]) -> list[dict[str, Any]]:
    """By tenths of what was predicted: that, and what happened."""
    parts = np.array_split(np.argsort(said, kind="stable"), int(np.clip(len(said) // 30, 1, _BINS)))
    return [
        {"predicted": float(typical(said[own])), "happened": float(typical(outcomes[own])), "examples": len(own)}
        for own in parts
    ]
