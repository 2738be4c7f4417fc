"""The results of a run that predicts links: recommendations, and how it does on the held-out ones."""

from functools import cached_property

import numpy as np
import pandas as pd

from hinormer.data.graph import NodeType
from hinormer.data.links import LinkSplit
from hinormer.errors import SettingsError
from hinormer.explain.results import BaseResults
from hinormer.tasks.evaluation.links import LinkVectors, known_links
from hinormer.tasks.links import Links

MOST_RECOMMENDED = 1000


class LinkResults(BaseResults):
    """`graph` is what training saw. Its targets are the links' sources."""

    task: Links

    @property
    def links(self) -> LinkSplit:
        return self.task.split

    @property
    def destinations(self) -> NodeType:
        return self.graph.node_types[self.links.destination]

    @cached_property
    def vectors(self) -> LinkVectors:
        return LinkVectors(**self.outputs(*LinkVectors._fields))

    def recommend(self, sources: np.ndarray, count: int, new_only: bool = True) -> pd.DataFrame:
        """Each source's best destinations, indexed as within their type.

        They are those that it has no link to or, unless `new_only`, none that training or validation saw. `test link`
        then marks the ones that were held out.
        """
        if not 1 <= count <= MOST_RECOMMENDED:
            raise SettingsError(f"Ask for from 1 to {MOST_RECOMMENDED:,} recommendations, not {count}.")
        known = known_links(self.links, "train", "validation", *["test"] * new_only)
        count, parts = min(count, len(self.destinations)), []
        for rows in self.vectors.blocks(sources):
            scores = self.vectors.without(known, rows)
            best = np.argpartition(-scores, count - 1)[:, :count]
            best = np.take_along_axis(best, np.argsort(-np.take_along_axis(scores, best, 1), kind="stable"), 1)
            parts.append((rows.repeat(count), best.ravel(), np.take_along_axis(scores, best, 1).ravel()))
        starts, ends, scores = map(np.concatenate, zip(*parts, strict=True))
        own, others = self.graph.target_nodes, self.destinations
        columns = {
            "source id": [str(own.ids[index]) for index in starts.tolist()],
            "source": [own.name_of(index) for index in starts.tolist()],
            "rank": np.arange(len(starts)) % count + 1,
            "id": [str(others.ids[index]) for index in ends.tolist()],
            "name": [others.name_of(index) for index in ends.tolist()],
            "score": scores,
        }
        held = {} if new_only else {"test link": self.links.matrix("test")[starts, ends]}
        return pd.DataFrame(columns | held, index=ends)[np.isfinite(scores)]

    def predictions(self, count: int = 10) -> pd.DataFrame:
        return self.recommend(np.arange(len(self.graph.target_nodes)), count).reset_index(drop=True)

    def linked_to(self, source: int) -> pd.DataFrame:
        """A source's links that training saw, the commonest destinations first."""
        seen, others = self.links.matrix("train"), self.destinations
        ends, popularity = seen[[source]].indices, seen.sum(0)
        rows = [(str(others.ids[end]), others.name_of(end), popularity[end]) for end in ends.tolist()]
        return pd.DataFrame(rows, columns=["id", "name", "links"]).sort_values("links", ascending=False)

    def pick(self, kind: str, count: int) -> np.ndarray:
        """Sources with test links, at random."""
        return np.random.default_rng(0).permutation(np.flatnonzero(np.diff(self.links.matrix("test").indptr)))[:count]
