"""What the models that read a forecast's contexts share."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from hinormer.data.graph import Graph
from hinormer.data.split import Labelled
from hinormer.loader.events.contexts import Contexts
from hinormer.loader.events.loader import EventLoader
from hinormer.loader.events.planning import EventOptions
from hinormer.models.base import BaseModel, Batch
from hinormer.workspace.files import Arrays


@dataclass(frozen=True, eq=False)
class ExampleBatch(Batch):
    """`nodes` are places in `contexts`."""

    contexts: Contexts


@dataclass(frozen=True, eq=False)
class Shares:
    """What each token adds to some examples' outputs. With `rest`, they add up to `logits`."""

    logits: np.ndarray
    """[examples, outputs]."""
    summaries: np.ndarray
    """[examples, summaries], along the direction that was asked for."""
    events: list[np.ndarray]
    """For each source, [examples, its latest rows]."""
    attention: np.ndarray | None = None
    """[examples, tokens]: the target's, over the summaries and then the rows."""


def event_options(settings: Any) -> EventOptions:
    return EventOptions(**{own.name: getattr(settings, own.name, 0) for own in fields(EventOptions)})


class Forecaster(BaseModel):
    batch_size = 256
    """In scoring."""

    def __init__(self, graph: Graph, train: Labelled, settings: Any, seed: int, artifacts: Arrays) -> None:
        super().__init__(graph, train, settings, seed, artifacts)
        self.loader = EventLoader(graph, train, event_options(settings), artifacts)

    def batches(self, nodes: np.ndarray) -> Iterator[ExampleBatch]:
        return self.batches_of(self.loader.contexts(nodes))

    def batches_of(self, parts: Iterable[tuple[Contexts, np.ndarray]]) -> Iterator[ExampleBatch]:
        for contexts, places in parts:
            for first in range(0, len(places), self.batch_size):
                yield ExampleBatch(places[first : first + self.batch_size], contexts)

    def shares(self, batch: ExampleBatch, directions: np.ndarray) -> Shares:
        """Of the outputs times `directions` [examples, outputs]."""
        raise NotImplementedError
