"""Piecewise-linear encoding of numeric columns (Gorishniy et al., NeurIPS 2022).

A network this small bends a column only coarsely. With a ramp between each two quantiles, its first layer can give each
column any shape, which is most of what trees have over it on a table.
"""

import numpy as np
import scipy.sparse as sp

from hinormer.data.graph import Features

_FEWEST_VALUES = 13
# More numeric columns than this are an embedding, whose single places mean little.
_MOST_COLUMNS = 64
_ROWS_TO_FIT_ON = 50_000


def _dense(features: Features) -> np.ndarray:
    return features.toarray() if isinstance(features, sp.csr_array) else features


def fit_bins(features: Features, bins: int) -> dict[int, np.ndarray]:
    """The edges of up to `bins` quantiles for each column that is mostly filled, and with many values."""
    sample = features[:: 1 + features.shape[0] // _ROWS_TO_FIT_ON]
    filled = np.flatnonzero(2 * (sample != 0).sum(0) > sample.shape[0])
    columns = dict(zip(filled.tolist(), _dense(sample[:, filled]).T, strict=True))
    numeric = {place: column for place, column in columns.items() if len(np.unique(column)) >= _FEWEST_VALUES}
    if len(numeric) > _MOST_COLUMNS:
        return {}
    return {place: np.unique(np.quantile(column, np.linspace(0, 1, bins + 1))) for place, column in numeric.items()}


def ramps(features: Features, place: int, edges: np.ndarray) -> np.ndarray:
    """[rows, bins] for one column: 0 below a bin, 1 above it, and rising across it."""
    return ((_dense(features[:, [place]]) - edges[:-1]) / np.diff(edges)).clip(0, 1)
