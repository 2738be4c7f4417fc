"""Eq. 9 for precomputed inputs: one linear layer per node type over that type's channels."""

from collections.abc import Collection, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from hinormer.loader.channels import Channels
from hinormer.nn.ops import Linear, dropout_mask


class ChannelProjection(nn.Module):
    values: Tensor
    columns_of_channel: Tensor

    def __init__(self, channels: Channels, width: int, rate: float, steady: Collection[str]) -> None:
        super().__init__()
        self.names, self.rate, self.width = channels.names, rate, width
        self.register_buffer("values", torch.from_numpy(channels.values), persistent=False)
        columns = np.repeat(np.arange(len(channels.names)), np.array(channels.widths, np.int64))
        member = np.arange(len(channels.names))[:, None] == columns
        self.register_buffer("columns_of_channel", torch.from_numpy(member).float(), persistent=False)
        self.steady = [number for number, name in enumerate(channels.names) if name in steady]
        self.linear = Linear(len(columns), width) if len(columns) else None

    def forward(self, rows: Tensor, without: Collection[str]) -> Tensor:
        """[rows] to [rows, width]. Training drops whole channels, so that no single path is relied on."""
        if self.linear is None:
            return self.columns_of_channel.new_zeros(len(rows), self.width)
        x = self.values.index_select(0, rows).float()
        if self.training and self.rate:
            mask = dropout_mask((len(rows), len(self.names)), self.rate, x)
            for channel in self.steady:
                mask[:, channel] = 1
            x *= mask @ self.columns_of_channel
        if without:
            x *= x.new_tensor([name not in without for name in self.names]) @ self.columns_of_channel
        return self.linear(x)


class TypedProjection(nn.Module):
    def __init__(self, channels: Sequence[Channels], width: int, rate: float, steady: Collection[str] = ()) -> None:
        """Training drops channels at `rate`, but never those named in `steady`."""
        super().__init__()
        self.by_type = nn.ModuleList(ChannelProjection(own, width, rate, steady) for own in channels)
        self.names = list(dict.fromkeys(name for own in channels for name in own.names))

    def forward(self, rows: Sequence[Tensor], without: Collection[str]) -> Tensor:
        """Each type's rows, to [all rows, width]. Channels named in `without` are zeroed."""
        return torch.cat([project(own, without) for project, own in zip(self.by_type, rows, strict=True)])
