"""Clusters of embeddings, and how well they agree with labels."""

import warnings

import numpy as np

_MOST_TO_FIT = 20_000


def k_means(vectors: np.ndarray, count: int) -> np.ndarray:
    """[vectors]: each one's cluster, numbered from the largest."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # featureless inputs coincide
        model = KMeans(count, n_init=3, random_state=0).fit(vectors[:: 1 + len(vectors) // (_MOST_TO_FIT + 1)])
    clusters = model.predict(vectors)
    return np.argsort(np.argsort(-np.bincount(clusters), kind="stable"))[clusters]


def agreement(vectors: np.ndarray, groups: np.ndarray) -> dict[str, float]:
    """NMI and ARI between `groups` and as many clusters."""
    from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

    clusters = k_means(vectors, len(np.unique(groups)))
    return {
        "nmi": float(normalized_mutual_info_score(groups, clusters)),
        "ari": float(adjusted_rand_score(groups, clusters)),
    }
