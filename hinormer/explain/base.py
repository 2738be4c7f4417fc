"""What every explanation has, whatever the model."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from hinormer.data.cards import card
from hinormer.explain.results import Results
from hinormer.tasks.scores import View


class BaseExplanation:
    logits: np.ndarray
    measure: Any = "attention"
    tokens: Any
    """A tree from the target: id, name, type, hop, parent, attention, rollout and removed."""

    def __init__(self, results: Results, index: int) -> None:
        self.results, self.index, self.graph = results, index, results.graph
        self.task = results.task

    @cached_property
    def node(self) -> pd.Series:
        """The stored row: id, name, split, label, prediction, and what the task adds."""
        return self.results.table(np.array([self.index])).iloc[0]

    @cached_property
    def focus(self) -> np.ndarray:
        return self.task.focus(self.results.logits[self.index])

    def sentences(self) -> list[str]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return " ".join(self.sentences())

    def _repr_html_(self) -> str:
        first, *reasons = self.sentences()
        return card(first, [" ".join(reasons)])

    def _margin(self, logits: np.ndarray) -> np.ndarray:
        return self.task.margin(logits, self.focus)

    @property
    def margin(self) -> float:
        return float(self._margin(self.logits))

    @property
    def prediction(self) -> Any:
        """A class's name, or a number."""
        return self.task.names(self.task.decide(self.logits[None])).tolist()[0]

    @property
    def outcome(self) -> View:
        """How sure the prediction is, under any what-if and as `stored`."""
        return self.task.outcome(self.logits, self.results.logits[self.index])

    @property
    def probabilities(self) -> pd.DataFrame:
        """The table of `outcome`: each class's calibrated probability, or a number's interval."""
        return self.outcome.table

    def verdict(self) -> str:
        label = None if pd.isna(self.node["label"]) else self.node["label"]
        return self.task.sentence(self.node["name"], self.logits, self.focus, label)

    def path_to(self, position: int) -> list[int]:
        """The positions from the target to a token."""
        path = [position]
        while path[-1]:
            path.append(int(self.tokens["parent"][path[-1]]))
        return path[::-1]

    def _summary(self) -> dict[str, Any]:
        node = {key: None if pd.isna(self.node[key]) else self.node[key] for key in ("id", "name", "split", "label")}
        said = {"node": node, "prediction": self.prediction, "sentences": self.sentences()}
        return said | self.task.outcome_json(self.probabilities)
