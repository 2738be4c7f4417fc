"""Scores, as scikit-learn defines them. Importing it would take longer than many runs, so the tests compare."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def decide(logits: np.ndarray, multilabel: bool) -> np.ndarray:
    """[nodes, classes] booleans: every class whose logit is above 0, or the one highest."""
    return logits > 0 if multilabel else logits.argmax(1)[:, None] == np.arange(logits.shape[1])


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.maximum(bottom, 1)


def f1_scores(predicted: np.ndarray, true: np.ndarray) -> tuple[float, float]:
    """Micro- and Macro-F1. Macro-F1 is over the classes that are true or predicted of some node."""
    hits, mentions = 2 * (predicted & true).sum(0), predicted.sum(0) + true.sum(0)
    return float(_ratio(hits.sum(), mentions.sum())), float(_ratio(_ratio(hits, mentions).sum(), (mentions > 0).sum()))


def summary(predicted: np.ndarray, true: np.ndarray) -> dict[str, float]:
    return dict(zip(("micro_f1", "macro_f1"), f1_scores(predicted, true), strict=True))


def auroc(positives: np.ndarray, negatives: np.ndarray) -> float:
    """The share of pairs in which the positive has the higher score. A tie counts half."""
    ranked = np.sort(negatives)
    beaten = (np.searchsorted(ranked, positives) + np.searchsorted(ranked, positives, side="right")) / 2
    return float(beaten.mean() / len(ranked))


def average_precisions(logits: np.ndarray, true: np.ndarray, multilabel: bool) -> np.ndarray:
    """[classes]: the area under each class's precision-recall curve. NaN for a class that no node has."""
    scores = logits if multilabel else logits - np.logaddexp.reduce(logits.astype(np.float64), axis=1, keepdims=True)
    areas = np.full(true.shape[1], np.nan)
    for column in np.flatnonzero(true.any(0)):
        everyone, members = np.sort(scores[:, column]), np.sort(scores[true[:, column], column])
        hits, claimed = (len(ranked) - np.searchsorted(ranked, members) for ranked in (members, everyone))
        areas[column] = (hits / claimed).mean()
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
