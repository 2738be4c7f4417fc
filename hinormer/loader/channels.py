"""A node type's precomputed inputs: a matrix whose columns come in named groups."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import torch

from hinormer.data import phrases
from hinormer.data.paths import Metapath


@dataclass(frozen=True, eq=False)
class Channel:
    name: str
    width: int
    kind: Literal["features", "labels", "degree", "values"]
    path: Metapath
    """Along which it is averaged. A degree's has no step, and that of the values on a node's edges has one."""
    fitted: dict[str, Any] = field(default_factory=dict)
    """How it was centred and scaled, so that it can be computed again for some nodes of a changed graph."""

    @property
    def is_own(self) -> bool:
        """Whether it holds a node's own features or label."""
        return self.kind in ("features", "labels") and not self.path.steps

    def in_words(self, type_names: Sequence[str]) -> str:
        """Such as "venues of its papers", or "labels of authors that share a paper with it"."""
        nodes = phrases.in_words(self.path, type_names)
        if self.kind == "degree":
            return "how many links it has"
        if self.kind == "values":
            return f"values on its links to {phrases.plural(type_names[self.path.end])}"
        if self.is_own:
            return "its own label" if self.kind == "labels" else "its own features"
        return f"labels of {nodes}" if self.kind == "labels" else nodes


@dataclass(frozen=True, eq=False)
class Trace:
    """One channel of a few nodes, computed afresh, with where it comes from."""

    channel: Channel
    values: np.ndarray
    """[nodes, width]."""
    sent: np.ndarray | None = None
    """[nodes at the path's end, columns]: what each sends. None where nothing is averaged along the path."""
    factor: np.ndarray | float = 1.0
    """[nodes, columns or 1]: from the mean of what is sent to the first `columns` of `values`."""


@dataclass(frozen=True, eq=False)
class Channels:
    each: Sequence[Channel]
    values: np.ndarray
    """[rows, sum of widths], centred so that zero says nothing. Half precision is ample for these averages."""
    _placed: dict[torch.device, torch.Tensor] = field(default_factory=dict, init=False)

    @classmethod
    def zeros(cls, each: Sequence[Channel], rows: int) -> "Channels":
        return cls(each, np.zeros((rows, sum(channel.width for channel in each)), np.float16))

    @property
    def names(self) -> list[str]:
        return [channel.name for channel in self.each]

    def on(self, device: torch.device) -> torch.Tensor:
        """`values`, copied to each device once."""
        if device not in self._placed:
            self._placed[device] = torch.from_numpy(self.values).to(device)
        return self._placed[device]

    def span(self, channel: Channel) -> slice:
        first = sum(earlier.width for earlier in self.each[: self.each.index(channel)])
        return slice(first, first + channel.width)

    def columns(self, number: int) -> np.ndarray:
        """A writable view of one channel."""
        return self.values[:, self.span(self.each[number])]


def layout(channels: Sequence[Channel]) -> dict[str, int]:
    """Each channel's width. Edge types may share a name, so a channel that repeats one is numbered."""
    widths: dict[str, int] = {}
    for channel in channels:
        widths[f"{channel.name} ({len(widths)})" if channel.name in widths else channel.name] = channel.width
    return widths
