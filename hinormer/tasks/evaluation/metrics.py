"""Scores. Those that scikit-learn has keep its names and arguments, and the tests compare the two.

Importing `sklearn.metrics` would add more than a fifth to a default run, as `benchmarks/metrics.py` shows.
"""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np


def decide(logits: np.ndarray, multilabel: bool) -> np.ndarray:
    """[nodes, classes] booleans: every class whose logit is above 0, or the one highest."""
    return logits > 0 if multilabel else logits.argmax(1)[:, None] == np.arange(logits.shape[1])


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.maximum(bottom, 1)


def f1_score(y_true: np.ndarray, y_pred: np.ndarray, *, average: Literal["micro", "macro"]) -> float:
    """Of [nodes, classes] booleans. The macro average is over the classes that are true or predicted of some node."""
    hits, mentions = 2 * (y_pred & y_true).sum(0), y_pred.sum(0) + y_true.sum(0)
    if average == "micro":
        return float(_ratio(hits.sum(), mentions.sum()))
    return float(_ratio(_ratio(hits, mentions).sum(), (mentions > 0).sum()))


def roc_auc_score(y_true: np.ndarray, y_score: np.ndarray) -> float:
    """The share of pairs in which the positive has the higher score. A tie counts half."""
    positives, ranked = y_score[y_true], np.sort(y_score[~y_true])
    beaten = (np.searchsorted(ranked, positives) + np.searchsorted(ranked, positives, side="right")) / 2
    return float(beaten.mean() / len(ranked))


def average_precision_score(y_true: np.ndarray, y_score: np.ndarray) -> float:
    everyone, members = np.sort(y_score), np.sort(y_score[y_true])
    hits, claimed = (len(ranked) - np.searchsorted(ranked, members) for ranked in (members, everyone))
    return float((hits / claimed).mean())


def mean_absolute_error(y_true: np.ndarray, y_pred: np.ndarray) -> float:
    return float(abs(y_pred - y_true.astype(float)).mean())


def root_mean_squared_error(y_true: np.ndarray, y_pred: np.ndarray) -> float:
    return float(np.square(y_pred - y_true.astype(float)).mean() ** 0.5)


def r2_score(y_true: np.ndarray, y_pred: np.ndarray) -> float:
    error, spread = root_mean_squared_error(y_true, y_pred), float(y_true.astype(float).std())
    return 1 - (error / spread) ** 2 if spread else float(not error)


def summary(predicted: np.ndarray, true: np.ndarray) -> dict[str, float]:
    return {
        "micro_f1": f1_score(true, predicted, average="micro"),
        "macro_f1": f1_score(true, predicted, average="macro"),
    }


def average_precisions(logits: np.ndarray, true: np.ndarray, multilabel: bool) -> np.ndarray:
    """[classes]: the area under each class's precision-recall curve. NaN for a class that no node has."""
    scores = logits if multilabel else logits - np.logaddexp.reduce(logits.astype(np.float64), axis=1, keepdims=True)
    areas = np.full(true.shape[1], np.nan)
    for column in np.flatnonzero(true.any(0)):
        areas[column] = average_precision_score(true[:, column], scores[:, column])
    return areas


def pr_auc(areas: np.ndarray, train: np.ndarray, multilabel: bool) -> float | None:
    """The mean over classes. Of single labels the commonest is left out, since its area is near 1 for anyone."""
    areas = areas if multilabel else np.delete(areas, train.sum(0).argmax())
    return None if np.isnan(areas).all() else float(np.nanmean(areas))


def per_class(
    predicted: np.ndarray, true: np.ndarray, areas: np.ndarray, classes: Sequence[str]
) -> list[dict[str, Any]]:
    hits, claimed, support = (predicted & true).sum(0), predicted.sum(0), true.sum(0)
    scores = {
        "precision": _ratio(hits, claimed),
        "recall": _ratio(hits, support),
        "f1": _ratio(2 * hits, claimed + support),
        "pr_auc": np.nan_to_num(areas),
    }
    return [
        {"class": name, **{key: float(values[n]) for key, values in scores.items()}, "support": int(support[n])}
        for n, name in enumerate(classes)
    ]


def confusion(predicted: np.ndarray, true: np.ndarray) -> list[list[int]]:
    """[true class][predicted class] counts. With several labels, a node counts once in each of its pairs."""
    return (true.T.astype(np.float64) @ predicted).astype(np.int64).tolist()


def majority_floor(train: np.ndarray, true: np.ndarray, multilabel: bool) -> dict[str, float]:
    """The score of always answering the commonest training class (and, with several labels, all that most have)."""
    share = train.mean(0, keepdims=True)
    answer = decide(share, False) | (multilabel & (share > 0.5))
    return summary(np.broadcast_to(answer, true.shape), true)
