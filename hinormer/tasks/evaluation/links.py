"""Scoring predicted links. Each method gives a vector for each end, and a pair's score is their dot product.

So a score cannot depend on what else is scored with it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hinormer.data.links import SIDES, LinkSplit
from hinormer.tasks.evaluation.metrics import average_precision_score, roc_auc_score

TOP = 20
MOST_SOURCES = {"validation": 2000, "test": 10_000}
"""Each source is scored against every destination, so beyond this many a fixed sample of them is judged."""
_SCORES_PER_BLOCK = 1 << 22
_DRAWS = 30


class LinkVectors(NamedTuple):
    sources: np.ndarray
    """[sources, width]."""
    destinations: np.ndarray
    """[destinations, width]."""

    def without(self, known: sp.csr_array, rows: np.ndarray) -> np.ndarray:
        """[rows, destinations] scores, with minus infinity at the `known` pairs."""
        scores = self.sources[rows] @ self.destinations.T
        scores[known[rows].nonzero()] = -np.inf
        return scores

    def blocks(self, rows: np.ndarray) -> list[np.ndarray]:
        return np.array_split(rows, 1 + len(rows) * len(self.destinations) // _SCORES_PER_BLOCK)


def popularity(split: LinkSplit) -> LinkVectors:
    """The baseline: everyone is offered the destinations with the most training links."""
    links = split.matrix("train")
    return LinkVectors(np.ones((links.shape[0], 1), np.float32), links.sum(0).astype(np.float32)[:, None])


def known_links(split: LinkSplit, *sides: str) -> sp.csr_array:
    """The pairs that are no candidates: those of `sides`, and a node with itself."""
    links = split.matrix(*sides)
    return links + sp.eye_array(links.shape[0], dtype=bool, format="csr") if split.within_type else links


@dataclass(frozen=True, eq=False)
class Outcome:
    """[held-out links] each."""

    sources: np.ndarray
    positives: np.ndarray
    negatives: np.ndarray
    """The score of one pair for each link: its source, and a uniformly drawn destination that it has no link to."""
    ranks: np.ndarray
    """From 1, among the destinations that the source has no link to. A tie counts half."""
    places: np.ndarray
    """The same, with the source's other held-out links in the list too."""

    def where(self, chosen: np.ndarray) -> "Outcome":
        return Outcome(*(values[chosen] for values in vars(self).values()))

    @property
    def loss(self) -> float:
        """The mean log rank. Unlike a likelihood, it means the same for every method."""
        return float(np.log(self.ranks).mean())

    def scores(self) -> dict[str, float]:
        both = np.arange(2 * len(self.positives)) < len(self.positives), np.r_[self.positives, self.negatives]
        source = np.unique(self.sources, return_inverse=True)[1]
        return {
            "recall_at_20": float((np.bincount(source, self.places <= TOP) / np.bincount(source)).mean()),
            "auc": roc_auc_score(*both),
            "ap": average_precision_score(*both),
            "mrr": float((1 / self.ranks).mean()),
        }


class LinkEvaluator:
    """For `validation` or `test`. On validation it knows nothing of the test links."""

    def __init__(self, split: LinkSplit, side: str) -> None:
        rng, self.held = np.random.default_rng(SIDES.index(side)), split.matrix(side)
        self.known = known_links(split, *SIDES[: SIDES.index(side) + 1])
        self.rows = np.sort(rng.permutation(np.flatnonzero(np.diff(self.held.indptr)))[: MOST_SOURCES[side]])
        places, self.destinations = self.held[self.rows].nonzero()
        self.sources = self.rows[places]
        self.others = np.zeros_like(self.destinations)
        again = np.arange(len(places))
        for _ in range(_DRAWS):
            self.others[again] = rng.integers(self.held.shape[1], size=len(again))
            if not len(again := again[self.known[self.sources[again], self.others[again]]]):
                break

    def __call__(self, vectors: LinkVectors) -> Outcome:
        positives, negatives, ranks, places = np.empty((4, len(self.sources)))
        for rows in vectors.blocks(self.rows):
            scores = vectors.sources[rows] @ vectors.destinations.T
            firsts = np.searchsorted(self.sources, [*rows, *rows[-1:] + 1])
            for row, source, first, last in zip(scores, rows, firsts, firsts[1:], strict=False):
                own = positives[first:last] = row[self.destinations[first:last]]
                negatives[first:last] = row[self.others[first:last]]
                row[self.known.indices[self.known.indptr[source] : self.known.indptr[source + 1]]] = -np.inf
                row.sort()
                ranks[first:last] = 1 + len(row) - (row.searchsorted(own) + row.searchsorted(own, "right")) / 2
                places[first:last] = ranks[first:last] + np.argsort(np.argsort(-own))
        return Outcome(self.sources, positives, negatives, ranks, places)
