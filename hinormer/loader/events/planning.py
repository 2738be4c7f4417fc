"""Fitting a plan on training examples: scales, vocabularies, and which of the many possible summaries to keep."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from hinormer.data.database import Database
from hinormer.data.examples import DAY
from hinormer.loader.events.columns import Column, columns_of
from hinormer.loader.events.contexts import Moments, Plan, own_summary
from hinormer.loader.events.sources import History, Source, first_hop, history_of, second_hop
from hinormer.loader.events.summaries import CYCLES, Summary, Windows, bundle_columns, summaries_of

MOST_EXAMPLES = 20_000
_MOST_ROWS = 50_000
_EVENT_LEVELS, _ATTRIBUTE_LEVELS = 8, 16
_MOST_TRIED = 12
_LADDER = (600, 3600, 6 * 3600, DAY, 7 * DAY, 30 * DAY, 90 * DAY, 365 * DAY)
_WINDOWS = (1, 3, 12)
# A correlation with the label of fewer standard errors than this is chance. The second hop has more tries.
_LIKELY, _BEYOND_CHANCE, _BEYOND_MORE_CHANCE = 2.5, 3.5, 4.5
_FEW_EXAMPLES = 4000
_FEWEST_ENTITIES = 30
_ROUNDS = 8


@dataclass(frozen=True)
class EventOptions:
    """The defaults are the preset `default`, and `hinormer models hinormer --forecast` says what each does."""

    context_size: int = 32
    summary_tokens: int = 48
    second_hop: int = 4
    memory_budget: float = 2.0


def spaced(count: int, most: int) -> np.ndarray:
    """At most so many of `range(count)`, the same each time."""
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False)) if count > most else np.arange(count)


class Candidates:
    """Every summary that a database offers, worked out for a sample of examples. No later row is read."""

    def __init__(
        self,
        database: Database,
        entity: str,
        moments: Moments,
        horizon: float | None,
        left_out: Collection[Sequence[str]],
    ) -> None:
        self.database, self.entity, self.moments, self.left_out = database, entity, moments, {*map(tuple, left_out)}
        self.horizon = horizon
        self.sources: list[Source] = []
        self.blocks: dict[Summary, np.ndarray] = {}
        """[features, examples]."""
        self._shapes: dict[Summary, np.ndarray] = {}
        entities = np.unique(moments.rows, return_inverse=True)[1]
        if entities.max() < _FEWEST_ENTITIES:  # then it is one stretch of its time that counts together
            entities = entities * 50 + np.searchsorted(np.sort(moments.times), moments.times) * 50 // len(moments)
            entities = np.unique(entities, return_inverse=True)[1]
        self._by_entity = sp.csr_array((np.ones(len(moments), np.float32), (entities, np.arange(len(moments)))))
        self._first_hop: dict[object, History] = {}
        for column in columns_of(database, entity, (), ("number", "category", "key", "date"), self.left_out):
            values = column.read(database, entity, moments.rows, moments.seen_until)
            if fitted := column.fitted(database, values, _ATTRIBUTE_LEVELS):
                self._add_own(Summary("attribute", column=fitted))
        for cycle, length in CYCLES.items():  # a cycle can be learned only from several
            if np.ptp(moments.times) > 2 * length and len(np.unique(moments.times)) >= 50:
                self._add_own(Summary("calendar", cycle=cycle))
        for source in first_hop(database, entity):
            history = self.add(source)
            if history and len(history.changes) and history.changes.mean() < 0.5:
                self._add_bundles(source, history)

    def _add_bundles(self, source: Source, lines: History) -> None:
        """Where most rows share their moment with others, the moments are a source too."""
        table, number = self.database[source.table], len(self.sources) - 1
        agreement = {key: ((np.diff(key.values[lines.rows]) != 0) == lines.changes).mean() for key in table.keys}
        named = [key for key in agreement if agreement[key] > 1 - lines.changes.mean() / 4]
        noun, shared = (named[0].to, named[0].name) if named else (f"group of {self.sources[number].noun}s", "")
        if named and table.name == "row":
            self.sources[number] = replace(self.sources[number], noun=f"{noun} line")
        self.add(replace(source, bundled=True, noun=noun, shared_key=shared))
        # Each fact is told once: by the bundles, or by their own table if they have one.
        told_by_table = [own for own in self.blocks if own.source > number and not own.column and len(source.path) > 1]
        for summary in (Summary("recency", number), Summary("tenure", number), *told_by_table):
            self.blocks.pop(summary, None)

    def _add_own(self, summary: Summary) -> None:
        self._keep(summary, own_summary(self.database, self.entity, summary, self.moments))

    def _keep(self, summary: Summary, block: np.ndarray) -> None:
        block = block.astype(np.float16).astype(np.float32)
        if (np.fmax.reduce(block, axis=1) > np.fmin.reduce(block, axis=1)).any():
            self.blocks[summary] = block

    def add(self, source: Source) -> History | None:
        database, moments = self.database, self.moments
        history = history_of(database, self.entity, source, moments.rows, moments.seen_until, self._first_hop)
        if len(history.rows) < 2 or not (history.end > history.start).any():
            return None
        offered = columns_of(database, source.table, source.path, ("number", "category", "key"), self.left_out)
        sample = spaced(len(history.rows), _MOST_ROWS)
        fitted = (
            column.fitted(database, history.values(column, sample), _EVENT_LEVELS)
            for column in (bundle_columns(offered, source.table) if source.bundled else offered)
        )
        base = self.horizon if self.horizon and not source.via else _pace(history)
        source = replace(source, columns=tuple(filter(None, fitted)), windows=tuple(base * n for n in _WINDOWS))
        table = database[source.table]
        noun = f"{table.title} row" if table.name == "row" else table.name.replace("_", " ")
        source = replace(source, noun=source.noun or noun)
        history.source, encoded = source, dict[Column | None, np.ndarray]()
        windows = Windows(history)
        for summary in summaries_of(len(self.sources), source):
            if summary.column and summary.column not in encoded:
                encoded = {summary.column: summary.column.encode(database, history.values(summary.column))}
            self._keep(summary, windows.of(summary, encoded.get(summary.column)))
        self.sources.append(source)
        return history

    def matrix(self, chosen: Collection[Summary]) -> np.ndarray:
        """[examples, features], standardised, with 0 for what is missing."""
        return _standardised(np.vstack([np.empty((0, len(self.moments)), np.float32), *map(self.blocks.get, chosen)])).T  # type: ignore[list-item]

    def strengths(self, chosen: Collection[Summary], labels: np.ndarray) -> dict[Summary, float]:
        """How surely each goes with the labels: its features' best correlation, as a line or a V, in standard errors.

        One entity's examples are much alike, so they count together, or a first name would seem to matter.
        """
        found, labels = {}, (labels - labels.mean(0)).astype(np.float32)
        for summary in chosen:
            if summary not in self._shapes:
                x = _standardised(self.blocks[summary]).clip(-3, 3)
                self._shapes[summary] = np.ascontiguousarray(_standardised(np.vstack([x, abs(x)])).T)
            x = self._shapes[summary]
            sums = np.hstack([self._by_entity @ (x * own[:, None]) for own in labels.T])
            errors = np.maximum(sums.std(0) * len(sums) ** 0.5, labels.std(0).repeat(x.shape[1]) * len(x) ** 0.5)
            found[summary] = float((abs(sums.sum(0)) / (errors + 1e-9)).max())
        return found

    def unexplained(self, chosen: Collection[Summary], labels: np.ndarray, penalty: float = 0.05) -> np.ndarray:
        """What a ridge regression on these leaves of the labels."""
        x = self.matrix(chosen).clip(-3, 3).astype(np.float64)
        return labels - x @ np.linalg.solve(x.T @ x + penalty * len(x) * np.eye(x.shape[1]), x.T @ labels)


def _standardised(block: np.ndarray) -> np.ndarray:
    mean, spread, _, _ = _scales(block).T[:, :, None]
    return np.nan_to_num((block - mean) / spread).astype(np.float32)


def _scales(block: np.ndarray) -> np.ndarray:
    """[features, 4], as in `Plan.scales`."""
    known = ~np.isnan(block)
    count, values = np.maximum(known.sum(1), 1), np.where(known, block, 0).astype(np.float64)
    mean = values.sum(1) / count
    spread = np.sqrt((np.square(values - mean[:, None]) * known).sum(1) / count)
    limits = np.nan_to_num([np.fmin.reduce(block, axis=1), np.fmax.reduce(block, axis=1)])
    # A rare flag would otherwise become a spike.
    return np.stack([mean, np.maximum(spread, np.maximum(np.ptp(limits, axis=0) / 10, 1e-6)), *limits], axis=1)


def horizon_of(moments: Moments, days: float | None) -> float | None:
    """In seconds. Unless it is given, the usual gap between one entity's examples, if most have several."""
    if days:
        return days * DAY
    order = np.lexsort((moments.times, moments.rows))
    gaps = np.diff(moments.times[order])[(np.diff(moments.rows[order]) == 0) & (moments.rows[order][1:] >= 0)]
    if len(gaps) < 0.3 * len(moments):
        return None
    return float(np.quantile(gaps, 0.5, method="lower")) or None


def _pace(history: History) -> float:
    """A round length of time that usually holds a few of its rows."""
    count = history.end - history.start
    ages = history.ages((history.end - np.minimum(count, 3))[count > 0, None], np.flatnonzero(count))
    return float(_LADDER[min(int(np.searchsorted(_LADDER, np.median(ages))), len(_LADDER) - 1)])


def within_periods(labels: np.ndarray, times: np.ndarray) -> np.ndarray:
    """[examples, outputs], less their mean in each stretch of time. A column that only drifts tells nothing."""
    period = np.searchsorted(np.quantile(times, np.linspace(0, 1, 13)[1:-1]), times)
    means = np.stack([np.bincount(period, own) for own in labels.T], 1) / np.maximum(np.bincount(period), 1)[:, None]
    return labels - means[period]


def fit_plan(
    database: Database, entity: str, moments: Moments, labels: np.ndarray, days: float | None,
    left_out: Collection[Sequence[str]], options: EventOptions,
) -> Plan:  # fmt: skip
    """`labels` is [examples, outputs], as the model learns them."""
    sample = spaced(len(moments), MOST_EXAMPLES)
    found = Candidates(database, entity, moments[sample], horizon_of(moments, days), left_out)
    labels = within_periods(labels[sample].astype(np.float64), found.moments.times)
    strengths = found.strengths(found.blocks, labels)
    ranked = sorted(strengths, key=lambda own: -strengths[own])

    # The calendar and the entity's own numbers may matter only together with others.
    kept = [own for own in ranked if own.column is None or (own.kind == "attribute" and not own.column.levels)]
    if len(sample) < _FEW_EXAMPLES:  # too few to learn that from, and enough to learn it by heart
        kept = [own for own in kept if strengths[own] > _LIKELY] or ranked[:1]
    kept = kept[: options.summary_tokens // 2]
    strong = [own for own in ranked if own not in kept and strengths[own] > _BEYOND_CHANCE]
    kept += strong[: max(1, options.summary_tokens // 3)]
    # Then come those that tell what these leave unexplained.
    for _ in range(_ROUNDS):
        gains = found.strengths([own for own in ranked if own not in kept], found.unexplained(kept, labels))
        room = min(1 + options.summary_tokens // 16, options.summary_tokens - len(kept))
        if not (best := _beyond_chance(gains, _BEYOND_CHANCE)[:room]):
            break
        kept += best
    weights = dict.fromkeys({own.source for own in kept} - {-1}, 1.0)
    for own in (own for own in kept if own.source >= 0):
        weights[own.source] = max(weights[own.source], 3 * (strengths[own] / (strengths[ranked[0]] + 1e-9)) ** 2)

    # A second hop must tell something that the first does not.
    tried = second_hop(database, entity, [found.sources[n] for n in sorted(weights, key=lambda n: -weights[n])])
    tried = [own for own in tried if (own.after[0] if own.after else entity, own.via) not in found.left_out]
    first_count = len(found.sources)
    for source in tried[: _MOST_TRIED * bool(options.second_hop)]:
        found.add(source)
    further = [own for own in found.blocks if own.source >= first_count]
    for _ in range(options.second_hop):
        if not (best := _beyond_chance(found.strengths(further, found.unexplained(kept, labels)), _BEYOND_MORE_CHANCE)):
            break
        kept += [own for own in best if own.source == best[0].source][: max(2, options.summary_tokens // 8)]
        further, weights[best[0].source] = [own for own in further if own.source != best[0].source], 1.0
    return _plan(found, kept, weights, options.context_size)


def _beyond_chance(strengths: dict[Summary, float], least: float) -> list[Summary]:
    """The strongest first."""
    return sorted((own for own in strengths if strengths[own] > least), key=lambda own: -strengths[own])


def _plan(found: Candidates, kept: list[Summary], weights: dict[int, float], context_size: int) -> Plan:
    """The sources share the context's places by their `weights`, and keep the columns that are summarised."""
    numbers, sources = {old: new for new, old in enumerate(sorted(weights))} | {-1: -1}, []
    for old in sorted(weights):
        size = min(40, round(context_size * weights[old] / max(sum(weights.values()), 2)))
        columns = tuple(dict.fromkeys(own.column for own in kept if own.source == old and own.column))
        sources.append(replace(found.sources[old], columns=columns, size=size))
    chosen = sorted((own for own in found.blocks if own in kept), key=lambda own: own.source)
    scales = (tuple(scale) for own in chosen for scale in _scales(found.blocks[own]).tolist())
    return Plan(
        found.entity,
        tuple(sources),
        tuple(replace(own, source=numbers[own.source]) for own in chosen),
        tuple(len(found.blocks[own]) for own in chosen),
        tuple(scales),
    )
