"""A plan of what contexts hold, and the contexts of some examples under it."""

from dataclasses import dataclass

import numpy as np

from hinormer.data.database import Database
from hinormer.loader.events import summaries
from hinormer.loader.events.sources import History, Source, history_of
from hinormer.loader.events.summaries import Summary, Windows


@dataclass(frozen=True)
class Plan:
    """All that is fitted before training. It refers to tables, columns and values by name, so it fits newer tables."""

    entity: str
    sources: tuple[Source, ...]
    summaries: tuple[Summary, ...]
    widths: tuple[int, ...]
    """How many features each summary has."""
    scales: tuple[tuple[float, float, float, float], ...]
    """For each feature: its mean, its spread, and its lowest and highest value in training."""

    @property
    def owners(self) -> np.ndarray:
        """[features]: each one's summary."""
        return np.repeat(np.arange(len(self.widths)), self.widths)


@dataclass(frozen=True, eq=False)
class Moments:
    """Some entities, each at a time. These are examples without their labels."""

    rows: np.ndarray
    times: np.ndarray
    seen_until: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: np.ndarray | slice) -> "Moments":
        return Moments(self.rows[chosen], self.times[chosen], self.seen_until[chosen])


def own_summary(database: Database, entity: str, summary: Summary, moments: Moments) -> np.ndarray:
    """[features, examples], of one that needs no source."""
    if summary.column is None:
        return summaries.calendar(summary.cycle, moments.times)
    return summaries.attribute(database, entity, summary.column, moments.rows, moments.seen_until)


class Contexts:
    """Summaries are worked out at once, for all these examples. Their latest rows are looked up batch by batch."""

    def __init__(self, database: Database, plan: Plan, moments: Moments) -> None:
        self.database, self.plan, self.moments = database, plan, moments
        self.histories: list[History] = []
        self.events: list[np.ndarray] = []
        """For each source, [its history's rows + 1, its width]. The last row is for padding."""
        self.features = np.empty((len(moments), sum(plan.widths)), np.float16)
        ends, first_hop = np.cumsum(plan.widths), dict[object, History]()

        def put(place: int, block: np.ndarray) -> None:
            self.features[:, ends[place] - len(block) : ends[place]] = block.T

        for place, summary in enumerate(plan.summaries):
            if summary.source < 0:
                put(place, own_summary(database, plan.entity, summary, moments))
        for number, source in enumerate(plan.sources):
            history = history_of(database, plan.entity, source, moments.rows, moments.seen_until, first_hop)
            encoded = {column: column.encode(database, history.values(column)) for column in source.columns}
            windows = Windows(history)
            for place, summary in enumerate(plan.summaries):
                if summary.source == number:
                    put(place, windows.of(summary, encoded[summary.column] if summary.column else None))
            self.events.append(np.zeros((len(history.rows) + 1, source.width), np.int8))
            if encoded:
                self.events[-1][:-1] = np.vstack(list(encoded.values())).T
            self.histories.append(history)
