"""A trained forecast's list as of now: every active entity, ranked, with its top reasons. Nothing is trained again."""

import time
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from hinormer.data.database import Database
from hinormer.data.graph import Graph
from hinormer.data.lookup import find_target
from hinormer.datasets.forecasts.now import as_of_now
from hinormer.datasets.tables.table import Notices, Tables
from hinormer.errors import DataError
from hinormer.explain.export import write_table
from hinormer.explain.forecasts import words
from hinormer.explain.forecasts.explanation import ForecastExplanation
from hinormer.explain.forecasts.results import Contributions, ForecastResults
from hinormer.explain.results import SPLITS
from hinormer.explain.what_if import WhatIf
from hinormer.loader.events.contexts import Contexts, Plan
from hinormer.loader.events.loader import parts_of

REASONS = 3


class _Now(ForecastResults):
    """A run's results on other examples, which have no labels."""

    def __init__(self, stored: ForecastResults, graph: Graph) -> None:
        self.run, self.metrics, self.task, self.model = stored.run, stored.metrics, stored.task, stored.model
        self.graph, self.target, self._stored = graph, graph.target, stored
        database, _, moments = parts_of(graph)
        _check_columns(database, self.model.loader.plan)
        self.parts = list(self.model.loader.contexts_at(database, moments))
        with torch.no_grad():
            self.logits = torch.cat([self.model(batch).logits for batch in self.model.batches_of(self.parts)]).numpy()
        self.split = np.full(len(self.logits), SPLITS.index("unlabelled"), np.int8)

    @cached_property
    def reference(self) -> Any:
        return self._stored.reference


def _check_columns(database: Database, plan: Plan) -> None:
    columns = [*(own.column for own in plan.summaries), *(own for source in plan.sources for own in source.columns)]
    try:
        for source in plan.sources:
            database.end_of(source.table, source.path)
        for column in (own for own in columns if own and own.kind != "rows"):
            column.field(database)
    except (DataError, KeyError) as error:
        raise DataError(f"These tables lack something that the run reads. {error}") from None


class Ranking:
    def __init__(
        self, stored: ForecastResults, tables: Tables | None, as_of: Any, decimal: str | None, dates: str | None
    ) -> None:
        self.notices = Notices()
        conventions = {key: value for key, value in (("decimal", decimal), ("dates", dates)) if value}
        graph = as_of_now(stored.graph, tables, as_of, time.time(), conventions, self.notices)
        self.results = _Now(stored, graph)
        self.time = pd.Timestamp(parts_of(graph)[1].times[0], unit="s")

    def __len__(self) -> int:
        return len(self.results.logits)

    def __repr__(self) -> str:
        return f"<{len(self):,} forecasts as of {self.time}, by {self.results.run.id}>"

    @cached_property
    def order(self) -> np.ndarray:
        return np.argsort(-self.results.task.ranking(self.results.logits), kind="stable")

    def predictions(self, top: int | None = None) -> pd.DataFrame:
        """The highest first: rank, id, name, time, prediction, its probability or interval, and three reasons."""
        results, nodes = self.results, self.order[:top]
        table = results.predictions(nodes).drop(
            columns=["split", "label", "correct", "confidence", "error"], errors="ignore"
        )
        table["name"] = table["name"].str.rpartition(" on ")[0]
        table.insert(0, "rank", np.arange(1, len(nodes) + 1))
        table[[f"reason {n + 1}" for n in range(REASONS)]] = self._reasons(nodes)
        return table.reset_index(drop=True)

    def names(self) -> dict[str, str]:
        """Each entity's name by its id, in the order of the list."""
        graph = self.results.graph
        called = (graph.target_nodes.name_of(node).rpartition(" on ")[0] for node in self.order.tolist())
        return dict(zip(graph.own_ids(self.order.tolist()), called, strict=True))

    def _reasons(self, nodes: np.ndarray) -> np.ndarray:
        results, said, first = self.results, np.full((len(self), REASONS), "", object), 0
        for contexts, places in results.parts:
            chosen = np.sort(nodes[(nodes >= first) & (nodes < first + len(places))]) - first
            batches = results.model.batches_of([(contexts, chosen)])
            if found := [_strongest(results.contributions(own, results.logits[first + own.nodes])) for own in batches]:
                said[first + chosen] = _in_words(contexts, chosen, np.vstack(found))
            first += len(places)
        return said[nodes]

    def explain(self, entity: str | int, **what_if: Any) -> ForecastExplanation:
        """One entity of the list, by its id or name."""
        return ForecastExplanation(self.results, find_target(self.results.graph, entity), WhatIf(**what_if))

    def save_predictions(self, path: str | Path, *, top: int | None = None, overwrite: bool = False) -> None:
        """As .csv or .parquet."""
        write_table(Path(path), self.predictions(top), overwrite)


def _strongest(found: Contributions) -> np.ndarray:
    """[examples, twice `REASONS`]: the tokens that most push each the way that it differs from the average."""
    shares = np.hstack([found.summaries, *found.events])
    shares = shares * np.where(shares.sum(1) + found.rest < 0, -1, 1)[:, None]
    tokens = np.argsort(-shares, axis=1, kind="stable")[:, : 2 * REASONS]
    return np.where(np.take_along_axis(shares, tokens, 1) > 0, tokens, -1)


def _in_words(contexts: Contexts, examples: np.ndarray, tokens: np.ndarray) -> list[list[str]]:
    plan, said = contexts.plan, np.full(tokens.shape, "", object)
    starts = np.cumsum([len(plan.summaries), *(source.size for source in plan.sources)])
    for token in np.unique(tokens[tokens >= 0]).tolist():
        own = examples[np.nonzero(tokens == token)[0]]
        if token < starts[0]:
            found = words.summary_in_words(contexts, plan.summaries[token], own)
        else:
            number = int(np.searchsorted(starts, token, side="right")) - 1
            places = contexts.histories[number].end[own] - 1 - (token - starts[number])
            found = words.events_in_words(contexts, number, places, own)
        said[tokens == token] = [phrase for phrase, _ in found]
    return [[*dict.fromkeys(filter(None, row)), *[""] * REASONS][:REASONS] for row in said]
