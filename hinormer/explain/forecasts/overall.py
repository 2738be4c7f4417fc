"""What a forecast has learned over all its examples: which inputs matter, and how fast the past fades."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from hinormer.data.examples import DAY
from hinormer.errors import RunError, SettingsError, unknown
from hinormer.explain.forecasts import words
from hinormer.explain.forecasts.results import ForecastResults
from hinormer.loader.events.summaries import age_unit
from hinormer.models.events.base import ExampleBatch
from hinormer.models.events.model import EventModel

_AGES = 40


def _sample(results: ForecastResults, most: int) -> tuple[ExampleBatch, np.ndarray]:
    nodes = results.sampled("test", most=min(most, results.model.loader.capacity))
    contexts, places = next(results.model.loader.contexts(nodes))
    return ExampleBatch(places, contexts), results.logits[nodes]


def importance(results: ForecastResults, by: str, most_nodes: int) -> pd.DataFrame:
    """The mean size of the contributions, over test examples. A `metapath` is a relation, and a `type` a table."""
    if by not in ("column", "metapath", "type"):
        raise SettingsError(unknown("grouping", by, ("column", "metapath", "type")))
    batch, logits = _sample(results, most_nodes)
    found, database, plan = results.contributions(batch, logits), batch.contexts.database, batch.contexts.plan
    relations = [words.relation_name(database, source) for source in plan.sources]
    relations, types = [*relations, "its own"], [*(source.table for source in plan.sources), plan.entity]
    owners = [*(own.source for own in plan.summaries), *range(len(plan.sources))]
    topics = [
        *(words.topic(database, plan, own) for own in plan.summaries),
        *(f"latest {own}" for own in relations[:-1]),
    ]
    names = {"column": topics, "metapath": [relations[n] for n in owners], "type": [types[n] for n in owners]}[by]
    shares = pd.DataFrame(np.vstack([found.summaries.T, *(own.sum(1) for own in found.events)]))
    sizes = shares.groupby([names, [types[n] for n in owners]]).sum().abs().mean(axis=1).sort_values(ascending=False)
    table = sizes[sizes > 0].rename_axis(["name", "type"]).reset_index(name="importance")
    return table.assign(share=table["importance"] / table["importance"].sum(), nodes=len(logits))


@dataclass(frozen=True, eq=False)
class AgeBias:
    by_age: pd.DataFrame
    """For each relation, head and age in days: the relation bias, less that of the newest rows."""
    attention: pd.DataFrame
    """For each relation: the target's mean attention to its latest rows, and to its summaries."""
    nodes: int

    def mean_by_age(self, head: int | None = None) -> pd.DataFrame:
        own = self.by_age if head is None else self.by_age[self.by_age["head"] == head]
        return own.groupby(["relation", "days"], as_index=False, sort=False)["bias"].mean()

    def sentences(self) -> list[str]:
        said = []
        for relation, own in self.mean_by_age().groupby("relation", sort=False):
            halved = own["days"][own["bias"] <= -np.log(2)]
            fading = f"halves by an age of {halved.iloc[0]:,.3g} days" if len(halved) else "does not halve with age"
            said.append(f"Other things being equal, attention to {relation} {fading}.")
        return said


def age_bias(results: ForecastResults, most_nodes: int = 500) -> AgeBias:
    if not isinstance(model := results.model, EventModel):
        raise RunError(f"Run {results.run.id} is of trees, which have no relation bias. Choose a run of hinormer.")
    batch, logits = _sample(results, most_nodes)
    database, plan = batch.contexts.database, batch.contexts.plan
    attention = np.mean(model.shares(batch, np.ones_like(logits)).attention, 0)  # type: ignore[arg-type]
    summaries, *events = np.split(attention, np.cumsum([len(plan.summaries), *(own.size for own in plan.sources)]))
    owners, curves = np.array([summary.source for summary in plan.summaries]), []
    shares = [("its own columns", 0.0, summaries[owners < 0].sum())]
    for number, (source, history) in enumerate(zip(plan.sources, batch.contexts.histories, strict=True)):
        name, seen = (
            words.relation_name(database, source),
            history.ages(history.latest(source.size, batch.nodes), batch.nodes),
        )
        shares.append((name, events[number].sum(), summaries[owners == number].sum()))
        if np.isnan(seen).all():
            continue
        newest, oldest = np.log1p(np.nanquantile(seen, [0.01, 0.99]) / age_unit(source)).tolist()
        logs = torch.linspace(newest, oldest, _AGES)
        bias = torch.stack([member.events[number].age_bias(logs) for member in model.networks]).mean(0).numpy()
        bias = (bias - bias[0]) * model.settings.beta / model.settings.temperature
        days = (np.expm1(logs.numpy()) * age_unit(source) + database[source.table].delay) / DAY
        curves += [(name, head, days[age], bias[age, head]) for age, head in np.ndindex(bias.shape)]
    by_age = pd.DataFrame(curves, columns=["relation", "head", "days", "bias"])
    return AgeBias(by_age, pd.DataFrame(shares, columns=["relation", "latest rows", "summaries"]), len(logits))
