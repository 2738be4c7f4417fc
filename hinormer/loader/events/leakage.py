"""Finding the columns that were overwritten after an example's time, and so give its label away.

A customer's status or lifetime total is today's, whatever the example's time. Such a column says far more of the label
than the entity's own past does, so each is tried on top of that past, on entities that the trial did not learn from.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hinormer.data.graph import Graph
from hinormer.loader.events.loader import parts_of
from hinormer.loader.events.planning import Candidates, horizon_of, spaced
from hinormer.loader.events.summaries import Summary

_OFTEN_OVERWRITTEN = re.compile(
    r"status|total|lifetime|ltv|clv|last|latest|recen|current|active|churn|cancel|closed|delet|left|balance|"
    r"tier|score|count(?!r|y)|num_|^n_|spen[dt]|revenue|tenure",
    re.IGNORECASE,
)
_STATE = re.compile(r"status|state|active|churn|cancel|closed|renew", re.IGNORECASE)
_ENDED = re.compile(r"(in)?active|churn(ed)?|cancell?ed|closed|lapsed|lost|left|dormant|terminated", re.IGNORECASE)
# The share of the past's error that a column must remove: where its name is a warning, where it is not, and where it
# is an event's, or the entity has no past to speak of.
_SUSPECT, _PLAIN, _BLATANT = 0.01, 0.15, 0.4
# From this part of that on, a column is kept with a warning.
_DOUBTFUL = 0.25
_MOST_EXAMPLES, _FEWEST_EXAMPLES = 12_000, 100
_MOST_PAST = 16


@dataclass(frozen=True)
class Giveaway:
    table: str
    column: str
    gain: float
    """The share of the error that it removes."""
    sure: bool


def giveaways(graph: Graph) -> list[Giveaway]:
    """By the later half of the training and validation examples, which lie nearest to the day of the tables."""
    (database, examples, moments), target = parts_of(graph), graph.target
    nodes = np.r_[target.train, target.validation]
    nodes = nodes[np.argsort(moments.times[nodes], kind="stable")[-max(len(nodes) // 2, 2000) :]]
    nodes = nodes[spaced(len(nodes), _MOST_EXAMPLES)]
    if len(nodes) < _FEWEST_EXAMPLES:
        return []
    found = Candidates(database, examples.entity, moments[nodes], horizon_of(moments, examples.days), examples.left_out)
    labels = target.labels[nodes, int(target.width > 2 and target.labels[nodes].sum(0).argmax())].astype(float)
    labels = np.searchsorted(np.sort(labels), labels) / len(labels)  # ranks, so that no outlier decides
    has_past = len(np.unique(found.moments.rows)) < 0.7 * len(nodes)
    suspects = dict(_suspects(found, has_past))
    if not suspects or labels.min() == labels.max():
        return []

    history = [own for own in found.blocks if own.source >= 0 and own not in suspects]
    strengths = found.strengths(history, labels[:, None])
    history = sorted(history, key=lambda own: -strengths[own] * (1 + (own.kind != "mean")))[:_MOST_PAST]
    past, trial = found.matrix(history), _Trial(labels, found.moments.rows)
    expected = trial.predicted(past)[:, None]
    errors, giving = np.square(trial.predicted(expected) - labels), []
    for summary, least in suspects.items():
        own = found.matrix([summary])
        # A lifetime total tells by how far it exceeds what the past accounts for.
        inputs = np.c_[expected, own, found.unexplained(history, own[:, :1], 1e-4)]
        gain = trial.gain(errors, inputs, 1 if least == _SUSPECT else 2.5)
        if summary.column and gain > least * (_DOUBTFUL if least == _PLAIN else 1):
            giving.append(Giveaway(summary.column.table, summary.column.name, gain, gain > least))
    return list({(own.table, own.column): own for own in giving}.values())


def _suspects(found: Candidates, has_past: bool) -> Iterator[tuple[Summary, float]]:
    for summary in found.blocks:
        if not (column := summary.column) or summary.kind == "sum":
            continue
        table = found.database[column.table]
        if summary.kind == "attribute":
            named = _OFTEN_OVERWRITTEN.search(column.name) or any(map(_ENDED.fullmatch, column.levels))
            yield summary, _SUSPECT if named else _PLAIN if has_past else _BLATANT
        elif table.lasting and _OFTEN_OVERWRITTEN.search(column.name):  # such as a product's, or a subscription's
            yield summary, _PLAIN
        elif table.times is not None and _STATE.search(column.name):
            yield summary, _BLATANT


class _Trial:
    """Small boosted trees, each half of the entities predicted from the other."""

    def __init__(self, labels: np.ndarray, entities: np.ndarray) -> None:
        self.labels, self.entities = labels, np.unique(entities, return_inverse=True)[1]
        self.half = (np.random.default_rng(0).permutation(self.entities.max() + 1) % 2 == 1)[self.entities]

    def predicted(self, inputs: np.ndarray) -> np.ndarray:
        from sklearn.ensemble import HistGradientBoostingRegressor

        found = np.full(len(self.labels), self.labels.mean())
        for own in (self.half, ~self.half) if inputs.shape[1] and self.half.any() else ():
            trees = HistGradientBoostingRegressor(
                max_iter=20, learning_rate=0.25, max_leaf_nodes=8, early_stopping=False
            )
            found[own] = trees.fit(inputs[~own], self.labels[~own]).predict(inputs[own])
        return found

    def gain(self, errors: np.ndarray, inputs: np.ndarray, standard_errors: float) -> float:
        """The share of these `errors` that the inputs remove. 0 where that may be luck."""
        gains = np.bincount(self.entities, errors - np.square(self.predicted(inputs) - self.labels))
        return (
            float(gains.sum() / errors.sum()) if gains.sum() > standard_errors * gains.std() * len(gains) ** 0.5 else 0
        )
