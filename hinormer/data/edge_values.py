"""The values on a relation's edges, on a common scale and with each pair's repeated edges merged."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from hinormer.data.graph import EdgeType
from hinormer.errors import DataError

_SHIFT = 32
SUMMARIES = 5
"""The columns that `PairValues.summary` gives for each column of values."""


def _keys(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    return starts.astype(np.int64) << _SHIFT | ends


def _fit_scale(column: np.ndarray) -> tuple[float, ...]:
    """The centre and unit before and after asinh, which keeps a few huge amounts from flattening the rest."""
    given = column[~np.isnan(column)].astype(np.float64)
    if not len(given) or not np.ptp(given):
        return 0, np.inf, 0, 1
    apart = np.abs(given - (median := float(np.median(given))))
    bent = np.arcsinh((given - median) / (unit := 2 * float(np.median(apart[apart > 0]))))
    return median, unit, bent.mean(), bent.std()


@dataclass(frozen=True, eq=False)
class PairValues:
    names: Sequence[str]
    scale: np.ndarray
    """[4, columns]."""
    keys: np.ndarray
    """[pairs], sorted: the start's local id in the high bits, and the end's in the low."""
    means: np.ndarray
    """[pairs, columns]: the mean over the pair's edges, scaled. A blank is 0, the usual value."""
    counts: np.ndarray
    """[pairs, columns]: how many of its edges have a value."""

    @classmethod
    def of(cls, edges: EdgeType, forward: bool) -> "PairValues | None":
        if edges.values is None:
            return None
        scale = np.array([_fit_scale(column) for column in edges.values.T]).T
        return cls(
            edges.value_names, scale, *_merged(edges.pairs if forward else edges.pairs[::-1], edges.values, scale)
        )

    def repeats(self, other: "PairValues | None") -> bool:
        """Whether it holds what another does that has the same pairs."""
        return (
            other is not None
            and self.means.shape == other.means.shape
            and np.allclose(self.means, other.means, atol=1e-5)
        )

    def weights(self, column: int, mean: sp.csr_array) -> sp.csr_array:
        """[start nodes, end nodes]: the matrix that averages neighbours, with each entry times its pair's value."""
        pairs = np.divmod(self.keys, 1 << _SHIFT)
        return sp.csr_array((self.means[:, column], pairs), shape=mean.shape) * mean

    def between(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """[pairs, 2 * columns]: each column's value, and the log of its count. All 0 where there is no such edge."""
        places = np.searchsorted(self.keys, keys := _keys(starts, ends)).clip(max=len(self.keys) - 1)
        return np.c_[self.means[places], np.log1p(self.counts[places])] * (self.keys[places] == keys)[:, None]

    def among(self, starts: np.ndarray, links: sp.csr_array) -> "PairValues":
        """Only the pairs that `links` [starts, end nodes] holds, with the starts numbered from 0."""
        rows, ends = links.nonzero()
        places = np.searchsorted(self.keys, _keys(starts[rows], ends))
        return replace(self, keys=_keys(rows, ends), means=self.means[places], counts=self.counts[places])

    def summary(self, count: int) -> list[np.ndarray]:
        """Columns, each [start nodes]: the mean, spread, least, most and log count of every value on a node's edges."""
        table = np.zeros((count, SUMMARIES * len(self.names)), np.float32)
        if not len(self.keys):
            return list(table.T)
        nodes, firsts = np.unique(self.keys >> _SHIFT, return_index=True)
        total, first, second = (np.add.reduceat(self.counts * self.means**power, firsts) for power in range(3))
        mean, given = first / total.clip(1), np.where(self.counts > 0, self.means, np.nan)
        spread = np.sqrt((second / total.clip(1) - mean**2).clip(0))
        ends = (np.nan_to_num(extreme.reduceat(given, firsts)) for extreme in (np.fmin, np.fmax))
        table[nodes] = np.hstack([mean, spread, *ends, np.log1p(total)])
        return list(table.T)

    def extended(
        self, first: int, originals: np.ndarray, added: Sequence[tuple[np.ndarray, np.ndarray]]
    ) -> "PairValues":
        """With start nodes from `first` on. Each has any original's edges, and the pairs and values `added`."""
        if any(values.shape[1:] != (len(self.names),) for _, values in added):
            raise DataError(f"New edges need a column of values for each of: {', '.join(self.names)}.")
        starts, ends = np.divmod(self.keys, 1 << _SHIFT)
        by_start = sp.csr_array((np.ones(len(starts), bool), (starts, np.arange(len(starts)))), (first, len(starts)))
        copies = np.flatnonzero(originals >= 0)
        copy, rows = by_start[originals[copies]].nonzero()
        parts = [
            (self.keys, self.means, self.counts),
            (_keys(first + copies[copy], ends[rows]), self.means[rows], self.counts[rows]),
        ]
        if added:
            pairs, values = zip(*added, strict=True)
            parts.append(_merged(np.hstack(pairs), np.vstack(values), self.scale))
        keys, means, counts = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(keys)
        return replace(self, keys=keys[order], means=means[order], counts=counts[order])


def _merged(pairs: np.ndarray, values: np.ndarray, scale: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`PairValues`' keys, means and counts for `pairs` [2, edges] with `values` [edges, columns]."""
    keys, pair = np.unique(_keys(*pairs), return_inverse=True)
    member = sp.csr_array((np.ones(len(pair), np.float32), (pair, np.arange(len(pair)))), (len(keys), len(pair)))
    scaled = (np.arcsinh((values - scale[0]) / scale[1]) - scale[2]) / scale[3]
    counts = member @ (~np.isnan(scaled)).astype(np.float32)
    return keys, (member @ np.nan_to_num(scaled) / counts.clip(1)).astype(np.float32), counts
