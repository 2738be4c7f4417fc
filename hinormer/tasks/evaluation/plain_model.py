"""What a plain model scores on the same split: logistic regression on a row's own columns and direct links."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from hinormer.data.graph import Graph, Target
from hinormer.data.split import Split
from hinormer.tasks.evaluation import metrics
from hinormer.tasks.evaluation.logistic import MOST_ROWS, fit_logistic
from hinormer.tasks.evaluation.scoring import score, summary
from hinormer.tasks.evaluation.verdict import telling_score

_STRENGTHS = (0.1, 1.0, 10.0)
# Each block of the jackknife costs a scoring of the test set, so a large one gets fewer.
_FEWEST_BLOCKS, _MOST_BLOCKS, _MOST_VALUES = 10, 40, 10_000_000


def plain_logits(graph: Graph, split: Split) -> tuple[np.ndarray, float]:
    """[targets, classes], and scikit-learn's C. It sees a row's features, and its links as one-hot columns.

    It has the default's class weights, and the regularisation that does best on validation.
    """
    target, first = graph.target, graph.offsets[graph.target_type]
    train = np.sort(np.random.default_rng(0).permutation(split.train)[:MOST_ROWS])
    links = graph.adjacency[first : first + len(graph.target_nodes)]
    own = graph.target_nodes.features
    blocks = [links[:, np.flatnonzero(links[train].sum(0) > 1)], np.zeros((links.shape[0], 1))]
    inputs = sp.hstack([sp.csr_array(b) for b in (*blocks, own) if b is not None], format="csr", dtype=np.float64)
    labels, rows = target.labels[train], inputs[train]

    def fitted(strength: float) -> np.ndarray:
        weight, bias = fit_logistic(rows, labels, target.multilabel, strength)
        return (inputs @ weight + bias).astype(np.float32)

    def on_validation(pair: tuple[np.ndarray, float]) -> float:
        predicted = metrics.decide(pair[0][split.validation], target.multilabel)
        return sum(metrics.f1_scores(predicted, target.labels[split.validation]))

    return max(((fitted(each), each) for each in _STRENGTHS), key=on_validation)


def beside_plain_model(
    logits: np.ndarray, plain: np.ndarray, graph: Graph, split: Split, features: str
) -> dict[str, Any]:
    """The plain model's test scores, and how a run compares. Both logits are [targets, classes].

    `features` is the run's setting of that name: whose columns it reads.
    """
    scores = score(plain, graph.target, split)
    return {
        **scores["test"],
        "pr_auc": scores["pr_auc"],
        "training_rows": min(len(split.train), MOST_ROWS),
        "sampled": len(split.train) > MOST_ROWS,
        "unequal_inputs": _unequal_inputs(graph, features),
        "gap": _gap(logits, plain, graph.target, split, scores),
    }


def _unequal_inputs(graph: Graph, features: str) -> list[str]:
    """What only one of the two models is given."""
    own = graph.target.node_type
    described = {nodes.name for nodes in graph.node_types if nodes.features is not None and nodes.features.shape[1]}
    found = {
        "own_columns": own in described and features == "identity",
        "linked_columns": bool(described - {own}) and features == "stored",
        "further_links": any(len(edges) and own not in (edges.source, edges.target) for edges in graph.edge_types),
    }
    return [name for name, holds in found.items() if holds]


def _gap(
    logits: np.ndarray, plain: np.ndarray, target: Target, split: Split, scores: dict[str, Any]
) -> dict[str, Any] | None:
    """The run's lead in the most telling score, with its 95% interval. None where too few test rows bear on it."""
    from hinormer.tasks.evaluation.difference import deal_blocks, jackknife, leaving_out

    key, train, test = telling_score(scores), target.labels[split.train], split.test
    groups = test if target.groups is None else target.groups[test]
    # The luck of a ranking lies in its rarer rows, however many others there are.
    true = target.labels[test]
    bearing = true.any(1) if target.multilabel else ~true[:, true.sum(0).argmax()]
    if len(np.unique(groups if key == "micro_f1" else groups[bearing])) < _FEWEST_BLOCKS:
        return None

    def measure(own: np.ndarray, nodes: np.ndarray) -> float | None:
        if key != "pr_auc":
            return summary(own, target, nodes).get(key)
        areas = metrics.average_precisions(own[nodes], target.labels[nodes], target.multilabel)
        return metrics.pr_auc(areas, train, target.multilabel)

    blocks = deal_blocks(groups, int(np.clip(_MOST_VALUES // true.size, _FEWEST_BLOCKS, _MOST_BLOCKS)))
    both = np.array([[[measure(own, test[kept]) for kept in leaving_out(blocks)]] for own in (logits, plain)], float)
    if np.isnan(both).any():
        return None
    found = jackknife(both[0], both[1], True, len(test))
    return {"score": key, "difference": found.difference, "low": found.low, "high": found.high}
