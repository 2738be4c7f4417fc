"""Contexts as tensors. A context's tokens are the target, then its summaries, then each source's latest rows."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from hinormer.loader.batch import Tensors
from hinormer.loader.events.columns import STEPS
from hinormer.loader.events.contexts import Contexts, Plan
from hinormer.loader.events.summaries import age_unit


@dataclass(frozen=True)
class EventSchema:
    """The sizes that a model's parameters depend on."""

    summary_widths: list[int]
    summary_sources: list[int]
    """-1 for one of the entity's own columns, or the calendar."""
    event_widths: list[int]
    event_counts: list[int]
    scales: list[tuple[float, float, float, float]]

    @classmethod
    def of(cls, plan: Plan) -> "EventSchema":
        widths, counts = ([getattr(source, key) for source in plan.sources] for key in ("width", "size"))
        return cls(list(plan.widths), [summary.source for summary in plan.summaries], widths, counts, list(plan.scales))


@dataclass(frozen=True, eq=False)
class EventBatch(Tensors):
    features: Tensor
    """[B, features]: the summaries, one after another. NaN where no row tells."""
    events: list[Tensor]
    """For each source, [B, its count, its width], the latest row first."""
    ages: list[Tensor]
    """For each source, [B, its count]: the log of each row's age. NaN where there is no row."""


def event_batch(contexts: Contexts, places: np.ndarray) -> EventBatch:
    events, ages = [], []
    for source, history, encoded in zip(contexts.plan.sources, contexts.histories, contexts.events, strict=True):
        latest = history.latest(source.size, places)
        events.append(torch.from_numpy(encoded[latest]).float() / STEPS)
        ages.append(torch.from_numpy(np.log1p(history.ages(latest, places) / age_unit(source))).float())
    return EventBatch(torch.from_numpy(contexts.features[places]).float(), events, ages)
