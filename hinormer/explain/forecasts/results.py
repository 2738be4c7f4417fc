"""A forecast's stored results, and what each token adds to its predictions."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
import pandas as pd

from hinormer.errors import RunError
from hinormer.explain.results import Results
from hinormer.tasks.forecasts import Forecast

if TYPE_CHECKING:
    from hinormer.models.events.base import ExampleBatch, Forecaster, Shares

_REFERENCE_EXAMPLES = 512


@dataclass(frozen=True, eq=False)
class Contributions:
    """For some examples. A baseline and its row of each array add up to that example's margin."""

    logits: np.ndarray
    baseline: np.ndarray
    """[examples]: the margin of the average example."""
    summaries: np.ndarray
    """[examples, summaries]."""
    events: list[np.ndarray]
    """For each source, [examples, its latest rows]."""
    rest: np.ndarray
    attention: np.ndarray | None


class ForecastResults(Results):
    task: Forecast
    model: "Forecaster"

    @property
    def reads_contexts(self) -> bool:
        return False

    @property
    def hinormer(self) -> NoReturn:
        raise RunError(
            f"Run {self.run.id} is a forecast, whose tokens are events and not a graph's nodes. Explain one of its "
            "predictions, or see its bias against age with `relations`."
        )

    def _columns(self, nodes: np.ndarray) -> dict[str, Any]:
        assert self.target.examples
        return {"time": pd.to_datetime(self.target.examples.times[nodes], unit="s"), **super()._columns(nodes)}

    def sampled(self, *splits: str, most: int) -> np.ndarray:
        from hinormer.loader.events.planning import spaced

        return (nodes := self.nodes_in(*splits))[spaced(len(nodes), most)]

    @cached_property
    def reference(self) -> "list[Shares]":
        """For each output, what its tokens add on average. Validation is the latest time that the run was judged on."""
        from hinormer.models.events.base import ExampleBatch, Shares

        contexts, places = next(self.model.loader.contexts(self.sampled("validation", most=_REFERENCE_EXAMPLES)))
        batch, outputs = ExampleBatch(places, contexts), np.eye(self.target.width)
        found = (self.model.shares(batch, np.tile(output, (len(places), 1))) for output in outputs)
        return [Shares(s.logits.mean(0), s.summaries.mean(0), [own.mean(0) for own in s.events]) for s in found]

    def contributions(
        self, batch: "ExampleBatch", logits: np.ndarray, focus: np.ndarray | None = None
    ) -> Contributions:
        """Each token's share of the `logits`, less what it adds on average: so a usual value is no reason."""
        task, reference = self.task, self.reference
        focuses = [task.focus(own) if focus is None else focus for own in logits]
        lines = [task.linear_margin(own, reference[0].logits, each) for own, each in zip(logits, focuses, strict=True)]
        baseline, slopes = map(np.array, zip(*lines, strict=True))
        shares = self.model.shares(batch, slopes)
        summaries = shares.summaries - slopes @ np.stack([own.summaries for own in reference])
        events = []
        for number, (own, history) in enumerate(zip(shares.events, batch.contexts.histories, strict=True)):
            present = history.latest(own.shape[1], batch.nodes) >= 0
            usual = slopes @ np.array([each.events[number].sum() for each in reference])
            events.append(np.where(present, own - (usual / np.maximum(present.sum(1), 1))[:, None], 0))
        margins = np.array([task.margin(own, each) for own, each in zip(logits, focuses, strict=True)], float)
        rest = margins - baseline - summaries.sum(1) - sum(own.sum(1) for own in events)
        return Contributions(logits, baseline, summaries, events, rest, shares.attention)
