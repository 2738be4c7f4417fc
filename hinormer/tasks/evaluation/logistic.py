"""Logistic regression, for the plain model and for the linear probe of embeddings."""

import warnings

import numpy as np

from hinormer.data.graph import Features
from hinormer.tasks.evaluation.balance import class_weights

_CERTAIN = 30


def fit_logistic(
    rows: Features, labels: np.ndarray, multilabel: bool, strength: float, balance: float | str = "auto"
) -> tuple[np.ndarray, np.ndarray]:
    """Weights [columns, classes] and biases [classes]. `strength` is scikit-learn's C."""
    from sklearn.linear_model import LogisticRegression

    weights = class_weights(labels, multilabel, balance)
    fitted = np.zeros((rows.shape[1] + 1, labels.shape[1]))
    fitted[-1] = np.where(labels.all(0), _CERTAIN, -_CERTAIN)

    def fit(y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        with warnings.catch_warnings(action="ignore"):  # about convergence, at the weakest regularisation
            model = LogisticRegression(C=strength, max_iter=200, tol=1e-3).fit(rows, y, sample_weight=weight)
        return np.vstack([model.coef_.T, model.intercept_])

    if multilabel:
        for column in np.flatnonzero(labels.any(0) & ~labels.all(0)):
            fitted[:, [column]] = fit(y := labels[:, column], np.where(y, weights[column], 1))
    elif len(seen := np.flatnonzero(labels.any(0))) > 1:
        found = fit(y := labels.argmax(1), weights[y])
        fitted[:, seen] = found if len(seen) > 2 else found * [-0.5, 0.5]
    return fitted[:-1], fitted[-1]
