"""One link under HINormer, explained: what its source attends to, and what speaks for this destination."""

from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit

from hinormer.explain import sentences
from hinormer.explain.links import LinkResults
from hinormer.explain.node import Explanation
from hinormer.explain.what_if import WhatIf
from hinormer.tasks.scores import View


class LinkExplanation(Explanation):
    """Its margin is the log-odds of this destination in the softmax over all of them.

    Reasons and what-ifs are about the source's side. The destinations keep their stored vectors.
    """

    def __init__(
        self, results: LinkResults, index: int, end: int, what_if: WhatIf | None = None, base: Explanation | None = None
    ) -> None:
        self.links, self.end = results, end
        super().__init__(results, index, what_if, base)  # type: ignore[arg-type]

    def under(self, changes: WhatIf) -> Self:
        return type(self)(self.links, self.index, self.end, changes, base=self)

    @cached_property
    def focus(self) -> np.ndarray:
        return np.array([self.end])

    @cached_property
    def refocused(self) -> Self:
        return self

    def _margin(self, logits: np.ndarray) -> np.ndarray:
        """In place of logits, the model gives the source's vector."""
        return self.links.task.margin(logits, self.links.vectors.destinations, self.end)

    def _linear_margin(self, logits: np.ndarray, reference: np.ndarray) -> tuple[float, np.ndarray]:
        return self.links.task.linear_margin(logits, reference, self.links.vectors.destinations, self.end)

    @property
    def about(self) -> list[int]:
        return [*super().about, int(self.graph.offsets[self.links.links.destination] + self.end)]

    @property
    def weakening(self) -> int:
        return -1

    def is_altered_in(self, other: Explanation) -> bool:
        """Whether its chance has halved."""
        return bool(expit(other.margin) < expit(self.margin) / 2)

    @property
    def prediction(self) -> str:
        return self.links.destinations.name_of(self.end)

    @property
    def subject(self) -> str:
        return sentences.shorten(self.prediction)

    @property
    def axis_title(self) -> str:
        return f"evidence for {self.subject} among all"

    @property
    def outcome(self) -> View:
        stored = self._margin(self.links.vectors.sources[self.index, : len(self.logits)])
        table = pd.DataFrame({"class": [self.prediction], "probability": expit(self.margin), "stored": expit(stored)})
        return View("Among all destinations.", table, "probabilities")

    def verdict(self) -> str:
        chance = expit(self.margin)
        return f"Of all that {self.node['name']} could link to, {self.prediction} gets a chance of {chance:.2%}."

    def in_brief(self, other: Explanation) -> str:
        return f"its chance would be {expit(other.margin):.2%}"
