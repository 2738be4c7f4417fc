"""Rows of the metapath tables that are not copied out yet, so that a batch is cheap to keep for every epoch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from hinormer.loader.batch import Tensors
from hinormer.loader.channels import Channel, Channels

_T = TypeVar("_T", bound=Tensors)


@dataclass(frozen=True, eq=False)
class Rows(Tensors):
    table: Channels
    index: Tensor
    spans: tuple[slice, ...]
    """The columns that are read."""
    alone: Tensor | None = None
    """[rows] booleans: those that keep only their own features."""

    @classmethod
    def of(cls, table: Channels, index: np.ndarray, channels: Sequence[Channel] | None = None) -> "Rows":
        spans = [slice(0, 0)]
        for span in map(table.span, table.each if channels is None else channels):
            spans.append(slice(spans.pop().start, span.stop) if spans[-1].stop == span.start else span)
        return cls(table, torch.from_numpy(index), tuple(spans))

    def gather(self) -> Tensor:
        values = self.table.on(self.index.device)
        parts = [values[:, span].index_select(0, self.index).float() for span in self.spans]
        x = parts[0] if len(parts) == 1 else torch.cat(parts, 1)
        if self.alone is not None:
            own = sum(channel.width for channel in self.table.each[:1] if channel.is_own and channel.kind == "features")
            x[:, own:].masked_fill_(self.alone[:, None], 0)
        return x


@dataclass(frozen=True, eq=False)
class SummaryRows(Tensors):
    parts: list[Rows]
    columns: Tensor
    """[summaries, widest]: places in the parts side by side, and one past their end for padding."""

    @classmethod
    def of(cls, parts: list[Rows], summaries: Sequence[Channel]) -> "SummaryRows":
        firsts = np.cumsum([0, *(part.table.values.shape[1] for part in parts)])
        columns = np.full((len(summaries), max(channel.width for channel in summaries)), firsts[-1])
        for part, first in zip(parts, firsts, strict=False):
            for number, channel in enumerate(summaries):
                if channel in part.table.each:
                    columns[number, : channel.width] = first + np.r_[part.table.span(channel)]
        return cls(parts, torch.from_numpy(columns))

    def gather(self) -> Tensor:
        """[targets, summaries, widest]."""
        side_by_side = F.pad(torch.cat([part.gather() for part in self.parts], 1), (0, 1))
        return side_by_side.index_select(1, self.columns.flatten()).unflatten(1, self.columns.shape)

    def empty(self) -> np.ndarray:
        """[targets, summaries] booleans: where nothing arrives."""
        return ~self.gather().any(-1).numpy()


def gathered(planned: _T) -> _T:
    """With every table's rows copied out."""
    return planned.map(SummaryRows.gather, SummaryRows).map(Rows.gather, Rows)
