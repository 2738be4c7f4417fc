"""Predicting any number of classes for each node."""

import numpy as np

from hinormer.data.graph import Target
from hinormer.tasks.classification import Classification


class Multilabel(Classification):
    objective = "sigmoid"
    name, multilabel = "multilabel", True

    @classmethod
    def describe_labels(cls, target: Target) -> str:
        return f"{super().describe_labels(target)}, and a row can have several"

    def confidence(self, logits: np.ndarray) -> np.ndarray:
        """Of the least certain decision."""
        chances = self.probabilities(logits)
        return np.where(self.decide(logits), chances, 1 - chances).min(1)

    def names(self, labels: np.ndarray) -> np.ndarray:
        distinct, which = np.unique(labels, axis=0, return_inverse=True)
        classes = np.array(self.target.classes, object)
        return np.array([" | ".join(classes[row]) or "(none)" for row in distinct], object)[which]

    def focus(self, logits: np.ndarray) -> np.ndarray:
        """The predicted classes or, if there is none, the likeliest."""
        return (logits == logits.max()) | (logits > 0)

    def margin(self, logits: np.ndarray, focus: np.ndarray) -> np.ndarray:
        """How far they are above 0, on average."""
        return logits[..., focus].mean(-1)
