"""One column as inputs: a scale or a vocabulary, fitted on rows from before the end of training."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from hinormer.data.database import BLANK, Database, Field, Path, places_in
from hinormer.data.examples import DAY

STEPS = 20
"""Encoded values are whole numbers, so many to a standard deviation. Their sums are exact in any order."""
ROWS = "rows"
"""The column of a bundle that counts its rows."""
_SKEWED = 2
_FEWEST_ROWS = 5
_MOST_COLUMNS = 100


@dataclass(frozen=True)
class Column:
    table: str
    path: Path
    """From the row that it describes to a row of `table`."""
    name: str
    kind: str
    levels: tuple[str, ...] = ()
    """Of a category or a key: its commonest values."""
    knee: float = 0
    """Where a long tail's asinh scale turns logarithmic. 0 for a linear scale."""
    mean: float = 0
    spread: float = 1
    limits: tuple[float, float] = (0, 0)
    """The lowest and the highest value in training. A model has learned nothing beyond them."""
    unit: float = 1
    """A typical size, in which sums are measured."""
    blanks: bool = False

    @property
    def width(self) -> int:
        return len(self.levels) or 1 + self.blanks

    def field(self, database: Database) -> Field:
        return database[self.table].field(self.name)

    def read(self, database: Database, table: str, rows: np.ndarray, known: np.ndarray) -> np.ndarray:
        """[rows], as of the times `known`: blank where they come from a later row. A date is an age in days."""
        ends, ready = database.follow(table, self.path, rows)
        field = self.field(database)
        values = field.at(np.where(ready <= known, ends, BLANK))
        if self.kind == "key":
            return np.where(database[field.to].known(values) <= known, values, BLANK)
        if self.kind == "date":  # it is known only once it has passed
            return np.where(values + DAY <= known, (known - values) / DAY, np.nan)
        return values

    def encode(self, database: Database, values: np.ndarray) -> np.ndarray:
        """[width, rows] in `STEPS`: one-hot levels, or a standardised number and whether it is blank."""
        if self.levels:
            codes = places_in(self.levels, database.levels(self.field(database)))
            return ((values == codes[:, None]) & (codes >= 0)[:, None]).view(np.int8) * np.int8(STEPS)
        blank = np.isnan(values)
        scaled = (self._bent(values.clip(*self.limits)) - self.mean) * (STEPS / self.spread)
        scaled[blank] = 0
        encoded = scaled.round().clip(-127, 127).astype(np.int8)
        return np.stack([encoded, blank.view(np.int8) * np.int8(STEPS)][: self.width])

    def _bent(self, values: np.ndarray) -> np.ndarray:
        return np.arcsinh(values.astype(np.float64) / self.knee) if self.knee else values.astype(np.float64)

    def fitted(self, database: Database, values: np.ndarray, most_levels: int) -> "Column | None":
        """None where these values tell nothing: they never vary, or nearly each is a thing of its own."""
        if self.kind in ("category", "key"):
            codes, counts = np.unique(values[values >= 0], return_counts=True)
            common = counts >= max(_FEWEST_ROWS, 0.002 * len(values))
            names = database.levels(self.field(database)).take(codes[common]).to_pylist()
            ranked = sorted(zip((-counts[common]).tolist(), names, strict=True))[:most_levels]
            covered = -sum(count for count, _ in ranked)
            if not ranked or -ranked[0][0] == len(values) or (self.kind == "key" and covered < 0.6 * counts.sum()):
                return None
            return replace(self, levels=tuple(name for _, name in ranked))
        known = values[~np.isnan(values)].astype(np.float64)
        blanks = len(known) < len(values)
        if len(known) < _FEWEST_ROWS or (known.min() == known.max() and not blanks):
            return None
        unit = float(np.median(abs(known[known != 0]))) if known.any() else 1.0
        with np.errstate(all="ignore"):
            skewed = not abs((((known - known.mean()) / (known.std() or 1)) ** 3).mean()) <= _SKEWED
        scale = replace(self, knee=unit / 4 * skewed, unit=unit, blanks=blanks)
        bent, limits = scale._bent(known), (float(known.min()), float(known.max()))
        return replace(scale, mean=float(bent.mean()), spread=float(bent.std()) or 1, limits=limits)


def columns_of(
    database: Database, table: str, avoided: Path, kinds: Collection[str], left_out: Collection[tuple[str, ...]]
) -> list[Column]:
    """A table's own, and those of the rows that it refers to. The `avoided` path leads to what all its rows share."""

    def each() -> Iterator[Column]:
        for path, end in database.paths(table, 2):
            if avoided and path[: len(avoided)] == avoided:
                continue
            if path and path == avoided[: len(path)] and database[end].times is not None:
                continue  # an order on the way from its lines is an event of its own
            for field in sorted(database[end].fields, key=lambda field: field.name):
                on_the_way = (*path, field.name) == avoided[: len(path) + 1]
                if field.kind in kinds and not on_the_way and (end, field.name) not in left_out:
                    yield Column(end, path, field.name, field.kind)

    return list(each())[:_MOST_COLUMNS]


def anchors_of(database: Database, table: str, path: Path, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
    """[rows]: where a path leads from each, as far as that was known at these times."""
    ends, known = database.follow(table, path, rows)
    return np.where(known <= times, ends, BLANK)
