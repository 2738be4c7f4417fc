"""A node type's precomputed inputs: a matrix whose columns come in named groups."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Channels:
    names: Sequence[str]
    widths: Sequence[int]
    values: np.ndarray
    """[rows, sum of widths], centred so that zero says nothing. Half precision is ample for these averages."""

    @classmethod
    def zeros(cls, names: Sequence[str], widths: Sequence[int], rows: int) -> "Channels":
        return cls(names, widths, np.zeros((rows, sum(widths)), np.float16))

    def columns(self, channel: int) -> np.ndarray:
        """A writable view of one channel."""
        first = sum(self.widths[:channel])
        return self.values[:, first : first + self.widths[channel]]
