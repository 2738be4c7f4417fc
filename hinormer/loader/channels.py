"""A node type's precomputed inputs: a matrix whose columns come in named groups."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch


@dataclass(frozen=True, eq=False)
class Channels:
    names: Sequence[str]
    widths: Sequence[int]
    values: np.ndarray
    """[rows, sum of widths], centred so that zero says nothing. Half precision is ample for these averages."""
    _placed: dict[torch.device, torch.Tensor] = field(default_factory=dict, init=False)

    @classmethod
    def zeros(cls, names: Sequence[str], widths: Sequence[int], rows: int) -> "Channels":
        return cls(names, widths, np.zeros((rows, sum(widths)), np.float16))

    @property
    def layout(self) -> dict[str, int]:
        """Each channel's width. Edge types may share a name, so a channel that repeats one is numbered."""
        layout: dict[str, int] = {}
        for name, width in zip(self.names, self.widths, strict=True):
            layout[f"{name} ({len(layout)})" if name in layout else name] = width
        return layout

    def on(self, device: torch.device) -> torch.Tensor:
        """`values`, copied to each device once."""
        if device not in self._placed:
            self._placed[device] = torch.from_numpy(self.values).to(device)
        return self._placed[device]

    def columns(self, channel: int) -> np.ndarray:
        """A writable view of one channel."""
        first = sum(self.widths[:channel])
        return self.values[:, first : first + self.widths[channel]]
