"""Fitting trees with scikit-learn's histogram gradient boosting, which stops early on the validation rows."""

from typing import Any

import numpy as np

from hinormer.models.trees.forest import Forest

Rows = tuple[np.ndarray, np.ndarray]
"""Inputs [rows, features] and labels [rows, outputs]."""

_PATIENCE = 20


def boost(train: Rows, validation: Rows, objective: str, settings: Any, seed: int) -> Forest:
    """`objective` is `softmax`, `sigmoid` or `median`."""
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    (x, y), (held_x, held_y) = train, validation
    x, held_x = (np.where(np.isnan(x).all(0), 0, each).astype(np.float64) for each in (x, held_x))
    boosters = 1 if objective == "softmax" and y.shape[1] == 2 else y.shape[1]
    common = {
        "learning_rate": settings.lr, "max_iter": max(1, settings.trees // boosters), "max_leaf_nodes": settings.leaves,
        "min_samples_leaf": max(2, min(settings.leaf_rows, len(x) // 20)), "max_features": settings.feature_share,
        "l2_regularization": 1.0, "max_bins": 127, "n_iter_no_change": _PATIENCE, "random_state": seed,
    }  # fmt: skip
    start, trees = np.zeros(y.shape[1]), list[tuple[Any, int]]()

    def add(estimator: Any, labels: np.ndarray, held: np.ndarray, outputs: Any, usable: Any = slice(None)) -> None:
        stopping = {"X_val": held_x[usable], "y_val": held[usable]} if len(held[usable]) else {}
        estimator.set_params(early_stopping=bool(stopping)).fit(x, labels, **stopping)
        rounds = int(np.argmax(estimator.validation_score_)) if stopping else None
        start[outputs] = estimator._baseline_prediction.ravel()
        trees.extend(pair for own in estimator._predictors[:rounds] for pair in zip(own, outputs, strict=True))

    if objective == "median":
        add(HistGradientBoostingRegressor(loss="absolute_error", **common), y[:, 0], held_y[:, 0], [0])
    elif objective == "sigmoid":
        for output, (own, held) in enumerate(zip(y.T, held_y.T, strict=True)):
            start[output] = 20 * (2 * own.mean() - 1)
            if 0 < own.mean() < 1:
                add(HistGradientBoostingClassifier(**common), own, held, [output])
    else:
        present = np.flatnonzero(y.any(0))
        start[~y.any(0)] = -20
        outputs, usable = present[1:] if len(present) == 2 else present, held_y[:, present].any(1)
        add(HistGradientBoostingClassifier(**common), y.argmax(1), held_y.argmax(1), outputs, usable)
    return _as_arrays(trees, start, 2 * settings.leaves - 1)


def _as_arrays(trees: list[tuple[Any, int]], start: np.ndarray, size: int) -> Forest:
    shape = len(trees), size
    children = np.broadcast_to(np.arange(size, dtype=np.int32)[:, None], (*shape, 2)).copy()
    outputs = np.array([output for _, output in trees], np.int32)
    kinds = np.int32, np.float64, bool
    forest = Forest(
        *(np.zeros(shape, kind) for kind in kinds),
        children,
        np.zeros(shape, np.float32),
        outputs,
        start.astype(np.float32),
    )  # type: ignore[call-arg]
    for number, (tree, _) in enumerate(trees):
        nodes, inner = tree.nodes, np.flatnonzero(tree.nodes["is_leaf"] == 0)
        forest.feature[number, inner], forest.threshold[number, inner] = (
            nodes["feature_idx"][inner],
            nodes["num_threshold"][inner],
        )
        forest.blank_goes_right[number, inner] = nodes["missing_go_to_left"][inner] == 0
        children[number, inner] = np.stack([nodes["left"], nodes["right"]], 1)[inner]
        forest.value[number, : len(nodes)] = nodes["value"]
        for node in inner[::-1]:  # children come after their parent
            below = children[number, node]
            forest.value[number, node] = np.average(forest.value[number, below], weights=nodes["count"][below])
    return forest
