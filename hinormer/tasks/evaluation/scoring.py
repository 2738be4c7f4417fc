"""All the scores of a finished model. This is the only place where test labels meet a model's answers."""

from typing import Any

import numpy as np

from hinormer.data.graph import Target
from hinormer.data.split import Split
from hinormer.tasks.evaluation import metrics
from hinormer.tasks.evaluation.balance import has_rare_class


def score(logits: np.ndarray, target: Target, split: Split) -> dict[str, Any]:
    """`logits` is [targets, classes]."""
    several, train = target.multilabel, target.labels[split.train]
    predicted = metrics.decide(logits, several)
    tested = predicted[split.test], target.labels[split.test]
    areas = metrics.average_precisions(logits[split.test], tested[1], several)
    sets = {name: summary(logits, target, nodes) for name, nodes in vars(split).items()}
    return {
        **sets,
        # A constant answer ties every pair.
        "majority_floor": metrics.majority_floor(train, tested[1], several)
        | ({"auroc": 0.5} if "auroc" in sets["test"] else {}),
        "pr_auc": metrics.pr_auc(areas, train, several),
        "has_rare_class": has_rare_class(train, several),
        "per_class": metrics.per_class(*tested, areas, target.classes),
        "confusion": metrics.confusion(*tested),
    }


def summary(logits: np.ndarray, target: Target, nodes: np.ndarray) -> dict[str, float]:
    """The F1 scores of `nodes` and, where there are two classes and they hold both, AUROC."""
    own, true = logits[nodes], target.labels[nodes]
    scores = metrics.summary(metrics.decide(own, target.multilabel), true)
    # Classes that are numbered from 1 leave an empty class 0, which does not count.
    used = np.flatnonzero(target.labels[target.labelled].any(0))
    if not target.multilabel and len(used) == 2 and true[:, used].any(0).all():
        lead, second = own[:, used[1]].astype(np.float64) - own[:, used[0]], true[:, used[1]]
        scores["auroc"] = metrics.auroc(lead[second], lead[~second])
    return scores
