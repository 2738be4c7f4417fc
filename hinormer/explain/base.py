"""What every explanation has, whatever the model."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from hinormer.data.cards import card
from hinormer.explain.contexts import focus_of, margin
from hinormer.explain.results import Results
from hinormer.tasks.evaluation.metrics import decide


class BaseExplanation:
    logits: np.ndarray
    measure: Any = "attention"
    tokens: Any
    """A tree from the target: id, name, type, hop, parent, attention, rollout and removed."""

    def __init__(self, results: Results, index: int) -> None:
        self.results, self.index, self.graph = results, index, results.graph
        self.node = results.table(np.array([index])).iloc[0]
        """The stored row: id, name, split, label, prediction, correct, confidence."""

    @cached_property
    def focus(self) -> np.ndarray:
        return focus_of(self.results.logits[self.index], self.graph.target.multilabel)

    def sentences(self) -> list[str]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return " ".join(self.sentences())

    def _repr_html_(self) -> str:
        first, *reasons = self.sentences()
        return card(first, [" ".join(reasons)])

    def _margin(self, logits: np.ndarray) -> np.ndarray:
        return margin(logits, self.focus, self.graph.target.multilabel)

    @property
    def margin(self) -> float:
        return float(self._margin(self.logits))

    @property
    def prediction(self) -> str:
        return self.results.class_names(decide(self.logits[None], self.graph.target.multilabel))[0]

    @property
    def probabilities(self) -> pd.DataFrame:
        """Per class: calibrated, under any what-if and as `stored`."""
        now, stored = self.results.probabilities(np.stack([self.logits, self.results.logits[self.index]]))
        return pd.DataFrame({"class": self.graph.target.classes, "probability": now, "stored": stored})

    def path_to(self, position: int) -> list[int]:
        """The positions from the target to a token."""
        path = [position]
        while path[-1]:
            path.append(int(self.tokens["parent"][path[-1]]))
        return path[::-1]

    def _summary(self) -> dict[str, Any]:
        node = {key: None if pd.isna(self.node[key]) else self.node[key] for key in ("id", "name", "split", "label")}
        chances = self.probabilities.set_index("class")["probability"].astype(float).to_dict()
        return {"node": node, "prediction": self.prediction, "probabilities": chances, "sentences": self.sentences()}
