"""`hinormer.nn.EventHINormer` and its loader, joined as the pipeline asks of a model."""

from dataclasses import fields
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hinormer.data.graph import Graph
from hinormer.data.split import Labelled
from hinormer.loader.events.batch import EventBatch, EventSchema, event_batch
from hinormer.models.base import Output, PartialLoss
from hinormer.models.events.base import ExampleBatch, Forecaster, Shares
from hinormer.models.events.settings import EventSettings
from hinormer.nn import ActivationCache, Config, EventHINormer, hooks, linearised
from hinormer.workspace.files import Arrays


class EventModel(Forecaster):
    settings: EventSettings

    def __init__(self, graph: Graph, train: Labelled, settings: EventSettings, seed: int, artifacts: Arrays) -> None:
        super().__init__(graph, train, settings, seed, artifacts)
        config = {own.name: getattr(settings, own.name) for own in fields(Config) if settings.takes(own.name)}
        self.schema = EventSchema.of(self.loader.plan)
        count = settings.members_for(len(train.nodes))
        networks = (EventHINormer(self.schema, self.out_channels, **config) for _ in range(count))
        self.members = nn.ModuleList(networks)

    @property
    def networks(self) -> list[Any]:
        return list(self.members)

    def tensors(self, batch: ExampleBatch) -> EventBatch:
        return event_batch(batch.contexts, batch.nodes).to(self.device)

    def forward(self, batch: ExampleBatch) -> Output:
        inputs = self.tensors(batch)
        with ActivationCache.of(self.members[0], "hook_embedding") as cache:
            return Output(torch.stack([member(inputs) for member in self.members]).mean(0), cache["hook_embedding"])

    def backward(self, batch: ExampleBatch, loss: PartialLoss) -> Tensor:
        """Each member has its own loss, or they would learn to lean on each other."""
        inputs, total = self.tensors(batch), torch.zeros((), device=self.device)
        for member in self.members:
            value = loss(member(inputs), slice(None)).sum()
            value.backward()
            total += value.detach()
        return total / len(self.members)

    def shares(self, batch: ExampleBatch, directions: np.ndarray) -> Shares:
        found = zip(*(self._shares(member, self.tensors(batch), directions) for member in self.members), strict=True)
        logits, shares, attention = (torch.stack(each).mean(0).detach().cpu().numpy() for each in found)
        ends = np.cumsum([1, len(self.schema.summary_widths), *self.schema.event_counts])
        _, summaries, *events, _ = np.split(shares, ends, axis=1)
        return Shares(logits, summaries, events, attention[:, 1:])

    def _shares(self, member: nn.Module, inputs: EventBatch, directions: np.ndarray) -> tuple[Tensor, Tensor, Tensor]:
        """Gradient times token, with attention and norms held: exact, since the network is then linear in its tokens.

        The target's token is linear in the summaries' features in turn, and hands its share on to them.
        """
        with (
            torch.enable_grad(),
            linearised(member),
            hooks(member, {"hook_overview": lambda x: x.detach().requires_grad_()}),
            ActivationCache.of(member) as cache,
        ):
            logits = member(inputs)
            tokens, overview = cache["hook_tokens"], cache["hook_overview"]
            slopes = torch.autograd.grad((logits * logits.new_tensor(directions)).sum(), [tokens, overview])
        owners = torch.from_numpy(1 + self.loader.plan.owners).to(self.device)
        shares = (slopes[0] * tokens).sum(2).index_add(1, owners, slopes[1] * overview)
        return logits, shares, cache.layers("weight")[-1][:, :, 0].mean(1)
