"""The automatic aggregates: for each source how recent and how many its rows are, and windows of each column.

A window is the difference of two running sums. These are of whole numbers, so no later row can change a last bit.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from hinormer.data.database import Database
from hinormer.data.examples import DAY
from hinormer.loader.events.columns import ROWS, STEPS, Column
from hinormer.loader.events.sources import History, Source

LATEST = (1, 3, 10, 40)
"""Means are over so many of the latest rows."""
LATEST_OF_LEVELS, MOST_LEVELS = (3, 10, 40), 5
CYCLES = {"year": 365.25 * DAY, "week": 7 * DAY, "day": DAY}
_SUM_STEPS = 1024


@dataclass(frozen=True)
class Summary:
    """One token: a few numbers about one thing."""

    kind: Literal["attribute", "calendar", "recency", "tenure", "count", "mean", "sum"]
    source: int = -1
    """Its place in the plan's sources."""
    column: Column | None = None
    cycle: str = ""


def summaries_of(number: int, source: Source) -> Iterator[Summary]:
    yield Summary("recency", number)
    yield Summary("count", number)
    if not source.via:
        yield Summary("tenure", number)
    for column in source.columns:
        yield Summary("mean", number, column)
        # A bundle's sums are those of its rows.
        if not (column.levels or column.path or source.bundled or source.via):
            yield Summary("sum", number, column)


def attribute(database: Database, entity: str, column: Column, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
    """[width, examples]."""
    return column.encode(database, column.read(database, entity, rows, times)) / np.float32(STEPS)


def calendar(cycle: str, times: np.ndarray) -> np.ndarray:
    """[4, examples]: the place in a year, a week or a day, as waves."""
    turns = 2 * np.pi * (times % CYCLES[cycle]) / CYCLES[cycle]
    return np.stack([wave(times_over * turns) for times_over in (1, 2) for wave in (np.sin, np.cos)])


class Windows:
    """Summarises one source for some examples. Each method gives [features, examples], with NaN where no row tells."""

    def __init__(self, history: History) -> None:
        self.history, self.windows = history, history.source.windows
        self.starts = [history.until(seconds) for seconds in self.windows] + [history.start] * (not history.source.via)
        """Of each window in time and, for the entity's own rows, of all time."""

    def of(self, summary: Summary, encoded: np.ndarray | None) -> np.ndarray:
        """`encoded` is its column's [width, rows]."""
        if summary.column is None or encoded is None:
            return {"recency": self.recency, "tenure": self.tenure, "count": self.counts}[summary.kind]()
        if summary.kind == "sum":
            return self.sums(summary.column)
        return self.shares(encoded) if summary.column.levels else self.means(encoded)

    def recency(self) -> np.ndarray:
        """The logs of the latest row's age and of the usual gap between the last ten, and their difference."""
        history = self.history
        count = np.minimum(history.end - history.start, 10)
        latest, earliest = history.ages(np.where(count > 0, history.end - np.stack([count**0, count]), -1).T).T
        latest, gap = self._logs(np.stack([latest, (earliest - latest) / np.where(count > 1, count - 1, np.nan)]))
        return np.stack([latest, gap, latest - gap])

    def tenure(self) -> np.ndarray:
        """The log of the first row's age."""
        history = self.history
        return self._logs(history.ages(np.where(history.end > history.start, history.start, -1)[:, None]).T)

    def _logs(self, seconds: np.ndarray) -> np.ndarray:
        return np.log1p(seconds / age_unit(self.history.source))

    def counts(self) -> np.ndarray:
        return np.log1p(np.stack([self.history.end - start for start in self.starts]), dtype=np.float32)

    def _latest_sums(self, values: np.ndarray, latest: tuple[int, ...]) -> np.ndarray:
        running = np.zeros(len(values) + 1, np.int32)  # it may wrap around, and short windows are still exact
        np.cumsum(values, out=running[1:], dtype=np.int32)
        end, start = self.history.end, self.history.start
        upto = running[end]
        return np.stack([upto - running[np.maximum(start, end - count)] for count in latest]).astype(np.float32)

    def _latest_counts(self, latest: tuple[int, ...]) -> np.ndarray:
        return STEPS * np.minimum(self.history.end - self.history.start, np.array(latest)[:, None]).astype(np.float32)

    def means(self, encoded: np.ndarray) -> np.ndarray:
        """Of the filled cells among the latest rows and, where some are blank, the share of those."""
        counts = self._latest_counts(LATEST)
        sums, *blanks = (self._latest_sums(values, LATEST) for values in encoded)
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.vstack([sums / (counts - sum(blanks)), *(blank / counts for blank in blanks)])

    def shares(self, encoded: np.ndarray) -> np.ndarray:
        counts = self._latest_counts(LATEST_OF_LEVELS)
        with np.errstate(invalid="ignore"):
            return np.vstack([self._latest_sums(level, LATEST_OF_LEVELS) / counts for level in encoded[:MOST_LEVELS]])

    def sums(self, column: Column) -> np.ndarray:
        """On an asinh scale."""
        values = np.nan_to_num(self.history.values(column).astype(np.float64) * (_SUM_STEPS / column.unit), copy=False)
        running = np.zeros(len(values) + 1, np.int64)
        np.cumsum(values.clip(-(2.0**40), 2.0**40).round().astype(np.int64), out=running[1:])
        upto = running[self.history.end]
        return np.arcsinh(np.stack([upto - running[start] for start in self.starts]).astype(np.float32) / _SUM_STEPS)


def age_unit(source: Source) -> float:
    """Ages are on a log scale from about here."""
    return source.windows[0] / 30


def bundle_columns(columns: list[Column], table: str) -> list[Column]:
    return [Column(table, (), ROWS, ROWS), *(own for own in columns if own.kind == "number" and not own.path)]
