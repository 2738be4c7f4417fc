"""HINormer over events: an entity's latest rows and summaries of its past are the tokens, and the bias sees their age.

In shapes, B is the examples of a batch, S the tokens of a context, D the width and H the heads.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hinormer.loader.events.batch import EventBatch, EventSchema
from hinormer.nn.config import Config
from hinormer.nn.hinormer import HeteroLayer
from hinormer.nn.hook_points import HookPoint
from hinormer.nn.init import uniform
from hinormer.nn.ops import dropout, dropout_mask

# The bias is linear in the log of the age between these. 3.4 is the source's shortest window, and 5.9 its longest.
AGE_KNOTS = (0.0, 2.0, 3.4, 4.5, 5.9)
_RELATION_WIDTH = 4
_OVERVIEW_GAIN, _OVERVIEW_DROPOUT = 0.3, 0.3


class SummaryEncoder(nn.Module):
    """A layer of its own for each summary, all run as one product."""

    def __init__(self, schema: EventSchema, width: int) -> None:
        super().__init__()
        widths = torch.tensor(schema.summary_widths)
        offsets = torch.arange(int(widths.max()))
        self.used = nn.Buffer(offsets < widths[:, None], persistent=False)
        self.places = nn.Buffer((widths.cumsum(0)[:, None] - widths[:, None] + offsets) * self.used, persistent=False)
        self.scales = nn.Buffer(torch.tensor(schema.scales).T.contiguous(), persistent=False)
        self.weight = nn.Parameter(uniform(*self.used.shape, width, fan_in=1) / widths[:, None, None].sqrt())
        self.bias = nn.Parameter(uniform(len(widths), 1, width, fan_in=4))

    def standardised(self, features: Tensor) -> Tensor:
        mean, spread, low, high = self.scales
        return (features.clamp(low, high) - mean) / spread

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """From standardised features: tokens [B, summaries, D], and [B, summaries] whether no row tells of one."""
        x = x[:, self.places]
        told = ~x.isnan() & self.used
        tokens = torch.baddbmm(self.bias, x.where(told, 0).transpose(0, 1), self.weight).relu_().transpose(0, 1)
        return tokens, ~told.any(2)


class EventEncoder(nn.Module):
    """One source's rows, from their columns, their age and their rank in time."""

    def __init__(self, columns: int, count: int, config: Config) -> None:
        super().__init__()
        self.linear = nn.Linear(columns + 2, config.hidden_dim)
        self.ranks = nn.Buffer(torch.arange(1, count + 1).log() - 1, persistent=False)
        self.knots = nn.Buffer(torch.tensor(AGE_KNOTS), persistent=False)
        self.fading = nn.Parameter(torch.zeros(len(AGE_KNOTS), config.heads))
        with torch.no_grad():  # the heads start with memories of different lengths
            self.fading[0] = -torch.linspace(0.1, 0.7, config.heads)

    def forward(self, x: Tensor, age: Tensor) -> Tensor:
        """From [B, rows, columns] and [B, rows]: [B, rows, D]."""
        return self.linear(torch.cat([x, torch.stack([(age - 4) / 1.5, self.ranks.expand_as(age)], -1)], -1)).relu_()

    def age_bias(self, age: Tensor) -> Tensor:
        """From the logs of ages [...]: [..., H]."""
        return (age[..., None] - self.knots).relu() @ self.fading


class EventHINormer(nn.Module):
    """Parameters only. The keywords are those of `Config`; `channel_dropout` hides whole tokens in training."""

    def __init__(self, schema: EventSchema, out_channels: int, **config: Any) -> None:
        super().__init__()
        self.schema, self.config = schema, Config(**config)
        width, sources = self.config.hidden_dim, len(schema.event_counts)
        self.summaries = SummaryEncoder(schema, width)
        pairs = zip(schema.event_widths, schema.event_counts, strict=True)
        self.events = nn.ModuleList(EventEncoder(columns, count, self.config) for columns, count in pairs)
        self.target = nn.Parameter(uniform(1, 1, width, fan_in=width))
        self.overview = nn.Linear(sum(schema.summary_widths), width, bias=False)
        # A token's type is the target, a summary of some source, or a row of one.
        types = [0, *(2 + source for source in schema.summary_sources)]
        types += [2 + sources + source for source, count in enumerate(schema.event_counts) for _ in range(count)]
        self.types = nn.Buffer(torch.tensor(types), persistent=False)
        self.relation = nn.Embedding(2 + 2 * sources, _RELATION_WIDTH)
        self.layers = nn.ModuleList(HeteroLayer(self.config, _RELATION_WIDTH) for _ in range(self.config.layers))
        self.predict = nn.Linear(width, out_channels)
        self.hook_overview, self.hook_tokens, self.hook_embedding = HookPoint(), HookPoint(), HookPoint()

    def forward(self, batch: EventBatch) -> Tensor:
        """[B, out_channels]."""
        count, heads = len(batch.features), self.config.heads
        x = self.summaries.standardised(batch.features)
        summaries, untold = self.summaries(x)
        ages = [age.nan_to_num() for age in batch.ages]
        events = [encode(*own) for encode, *own in zip(self.events, batch.events, ages, strict=True)]
        # The target's own token sees all summaries at once, so attention can ask different things of different pasts.
        overview = dropout(self.hook_overview(x.nan_to_num()), _OVERVIEW_DROPOUT, self.training)
        target = self.target + _OVERVIEW_GAIN * self.overview(overview).relu()[:, None]
        h = self.hook_tokens(torch.cat([target, summaries, *events], 1))

        absent = torch.cat([untold, *(age.isnan() for age in batch.ages)], 1)
        if self.training and self.config.channel_dropout:
            absent = absent | (dropout_mask(absent.shape, self.config.channel_dropout, h) == 0)
        encoders: Any = self.events
        fading = [encode.age_bias(age) for encode, age in zip(encoders, ages, strict=True)]
        bias = torch.cat([h.new_zeros(count, 1 + summaries.shape[1], heads), *fading], 1)
        r = self.relation(self.types)[None]
        for layer in self.layers:
            h = layer(h, r, F.pad(absent, (1, 0)), only_target=layer is self.layers[-1], bias=bias)
        return self.predict(self.hook_embedding(h[:, 0]))
