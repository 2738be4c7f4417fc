"""One link under HINormer, explained: what its source attends to, and what each neighbour does for the link."""

from typing import Any

import numpy as np
import pandas as pd

from hinormer.explain import sentences
from hinormer.explain.links import LinkResults
from hinormer.explain.node import Explanation
from hinormer.explain.what_if import WhatIf
from hinormer.tasks.scores import View


class LinkExplanation(Explanation):
    """Its margin is the log-odds of this destination in the softmax over all of them."""

    def __init__(
        self, results: LinkResults, index: int, end: int, what_if: WhatIf | None = None, base: Explanation | None = None
    ) -> None:
        self.links, self.end = results, end
        super().__init__(results, index, what_if, base)  # type: ignore[arg-type]

    def what_if(self, **changes: Any) -> "LinkExplanation":
        return LinkExplanation(self.links, self.index, self.end, WhatIf(**changes), base=self)

    def _margin(self, logits: np.ndarray) -> np.ndarray:
        """In place of logits, the model gives the source's vector."""
        return self.links.task.margin(logits, self.links.vectors.destinations, self.end)

    @property
    def prediction(self) -> str:
        return self.links.destinations.name_of(self.end)

    @property
    def outcome(self) -> View:
        chance = 1 / (1 + np.exp(-self.margin))
        table = pd.DataFrame({"class": [self.prediction], "probability": chance, "stored": chance})
        return View("Among all destinations.", table, "probabilities")

    def sentences(self) -> list[str]:
        chance = self.probabilities["probability"][0]
        verdict = f"Of all that {self.node['name']} could link to, {self.prediction} gets a chance of {chance:.2%}."
        return [verdict, *self._reasons(sentences.shorten(self.prediction))]
