"""A forecast's contexts for any of its examples, within a budget of memory."""

from collections.abc import Iterator

import numpy as np
from pydantic import TypeAdapter

from hinormer.data.database import Database
from hinormer.data.examples import Examples
from hinormer.data.graph import Graph
from hinormer.data.split import Labelled
from hinormer.errors import DataError
from hinormer.loader.events.contexts import Contexts, Moments, Plan
from hinormer.loader.events.planning import EventOptions, fit_plan, spaced
from hinormer.workspace.files import Arrays

_PLAN = TypeAdapter(Plan)


def parts_of(graph: Graph) -> tuple[Database, Examples, Moments]:
    if not (graph.database and (examples := graph.target.examples)):
        raise DataError(f"The data set {graph.name} is no forecast. Make one with `hinormer forecast`.")
    return graph.database, examples, Moments(examples.rows, examples.times, examples.seen_until)


class EventLoader:
    """The plan is fitted on `train` and put into `artifacts`, unless it is there already."""

    def __init__(self, graph: Graph, train: Labelled, options: EventOptions, artifacts: Arrays) -> None:
        self.database, examples, self.moments = parts_of(graph)
        if "event_plan" not in artifacts:
            known = examples.entity, self.moments[train.nodes], train.labels, examples.days, examples.left_out
            plan = fit_plan(self.database, *known, options)
            if not plan.summaries:
                raise DataError(
                    f"Nothing is known of any {examples.entity} at the times of the training examples, so there is "
                    "nothing to learn from. Check the entity, and that the examples' times lie within the history."
                )
            artifacts["event_plan"] = np.frombuffer(_PLAN.dump_json(plan), np.uint8)
        self.plan = _PLAN.validate_json(artifacts["event_plan"].tobytes())
        per_example = 2 * sum(self.plan.widths) + 64 * len(self.plan.sources)
        self.capacity = max(256, int(options.memory_budget * 2**30 / per_example))
        """How many examples' contexts fit in the budget."""
        self._held: tuple[np.ndarray, Contexts] | None = None

    def hold(self, train: np.ndarray, validation: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Keep contexts for training, of all examples if they fit. Returns those of each set that are kept."""
        nodes = np.arange(len(self.moments))
        if len(nodes) > self.capacity:
            validation = validation[spaced(len(validation), self.capacity // 5)]
            train = train[spaced(len(train), self.capacity - len(validation))]
            nodes = np.unique(np.r_[train, validation])
        if self._held is None or not np.array_equal(self._held[0], nodes):
            self._held = nodes, Contexts(self.database, self.plan, self.moments[nodes])
        return train, validation

    def contexts(self, nodes: np.ndarray) -> Iterator[tuple[Contexts, np.ndarray]]:
        """In order, parts of these examples: contexts that cover each part, and its places in them."""
        if self._held:
            held, contexts = self._held
            places = np.searchsorted(held, nodes).clip(max=len(held) - 1)
            if np.array_equal(held[places], nodes):
                yield contexts, places
                return
            self._held = None if len(nodes) > self.capacity else self._held
            del contexts
        yield from self.contexts_at(self.database, self.moments[nodes])

    def contexts_at(self, database: Database, moments: Moments) -> Iterator[tuple[Contexts, np.ndarray]]:
        """The same for any entities and times, in any database with these tables."""
        for first in range(0, len(moments), self.capacity):
            part = moments[first : first + self.capacity]
            yield Contexts(database, self.plan, part), np.arange(len(part))
