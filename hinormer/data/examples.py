"""What makes a data set a forecast: each target node is an example, which is an entity at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

DAY = 86_400
MEASURES = ("any", "none", "count", "sum", "mean")
DATED = "It has dates to forecast from."
"""Ends the description of such a data set, so that listing them opens none."""


def moment(seconds: float) -> str:
    """A date, with its time of day where it has one."""
    return str(np.datetime64(int(seconds), "s")).replace("T", " ").removesuffix(" 00:00:00")


def span(seconds: float) -> str:
    """A length of time, in the largest unit that leaves it exact enough."""
    units = (1000 * DAY, 365.25 * DAY, "year"), (DAY, DAY, "day"), (3600, 3600, "hour"), (0, 60, "minute")
    size, name = next((size, name) for least, size, name in units if seconds >= least or not least)
    count = round(seconds / size)
    return f"{count:,} {name}{'s' * (count != 1)}"


@dataclass(frozen=True)
class Question:
    """For each entity, in the next days: the `measure` of its rows in `table` that pass every filter of `where`."""

    table: str
    measure: str = "any"
    column: str | None = None
    """What a sum or a mean is of."""
    where: Sequence[str] = ()
    """Each is such as `status = paid` or `position <= 3`."""
    above: float | None = None
    """With a threshold, the answer is yes or no."""
    active_days: float | None = None
    """An entity is asked about if it had a row within so many days before."""


@dataclass(frozen=True, eq=False)
class Examples:
    entity: str
    """The database's table of the things that are forecast."""
    column: str
    """The key column that names them."""
    rows: np.ndarray
    """[examples]: each one's row in that table, or -1 where the database does not know it."""
    times: np.ndarray
    """[examples], in seconds. An example sees what was known by then."""
    days: float | None = None
    """The horizon: how long after its time a label is known. None where a file of examples does not say."""
    question: Question | None = None
    frozen: float | None = None
    """Where given, no example sees anything that became known after this time."""
    left_out: Sequence[Sequence[str]] = ()
    """The table and the name of each column that gives the label away."""

    @property
    def seen_until(self) -> np.ndarray:
        return self.times if self.frozen is None else np.minimum(self.times, self.frozen)

    def header(self) -> dict[str, Any]:
        about = {key: value for key, value in vars(self).items() if key not in ("rows", "times")}
        return about | {"question": self.question and vars(self.question)}

    @classmethod
    def from_header(cls, header: dict[str, Any], rows: np.ndarray, times: np.ndarray) -> "Examples":
        question: Any = header["question"] and Question(**header["question"])
        return cls(**header | {"question": question}, rows=rows, times=times)


def periods(times: np.ndarray, most: int) -> np.ndarray:
    """[times]: the start of each one's period. At most so many periods hold about as many distinct times each."""
    distinct = np.unique(times)
    starts = np.array([part[0] for part in np.array_split(distinct, min(most, len(distinct)))])
    return starts[np.searchsorted(starts, times, side="right") - 1]
