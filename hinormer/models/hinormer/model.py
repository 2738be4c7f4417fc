"""`hinormer.nn.HINormer` and its `ContextLoader`, joined as the pipeline asks of a model, and run in chunks.

Chunks keep a CPU's working set in its cache, and any device's memory bounded, however large a batch is.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hinormer.data.attach import Attached
from hinormer.data.graph import Graph
from hinormer.data.split import Labelled
from hinormer.loader import ContextBatch, ContextLoader
from hinormer.loader.batch import Nodes
from hinormer.loader.options import LoaderOptions
from hinormer.loader.rows import gathered
from hinormer.models.base import BaseModel, Batch, Output, PartialLoss
from hinormer.models.hinormer import memory
from hinormer.models.hinormer.settings import HINormerSettings
from hinormer.nn import ActivationCache, Config, HINormer
from hinormer.nn.hinormer import Encoded
from hinormer.workspace.files import Arrays


@dataclass(frozen=True, eq=False)
class PlannedBatch(Batch):
    plan: ContextBatch
    """On the device. It is kept for every epoch, so its wide inputs are copied out only when they are used."""

    def gathered(self) -> ContextBatch:
        return gathered(self.plan)


def _criterion(loss: PartialLoss, part: slice, count: int, output: Tensor, blank: object) -> Tensor:
    """The loop holds the labels of a part's `count` targets. Votes come as several outputs for each."""
    return loss(output.unflatten(0, (-1, count)).squeeze(0), part)


class ContextModel(BaseModel):
    settings: HINormerSettings

    def __init__(self, graph: Graph, train: Labelled, settings: HINormerSettings, seed: int, artifacts: Arrays) -> None:
        super().__init__(graph, train, settings, seed, artifacts)
        input_nodes, options = (graph.target.node_type, train.nodes), settings.of(LoaderOptions)
        self.loader = ContextLoader(graph, input_nodes, seed=seed, train_labels=train, artifacts=artifacts, **options)
        self.contexts = self.loader.contexts
        self.network = self.build(settings.of(Config))

    def build(self, config: dict[str, Any]) -> HINormer:
        return HINormer(self.loader.schema, self.out_channels, **config | {"identity_gain": None})

    def batch(self, nodes: np.ndarray) -> PlannedBatch:
        return PlannedBatch(nodes, self.loader.plan(nodes).to(self.device))

    def inputs_of(self, n_id: np.ndarray, **hops: Any) -> Nodes:
        """Of sorted global ids, outside any context."""
        return gathered(self.loader.inputs.plan(n_id, **hops).to(self.device))

    def training_batches(self, nodes: np.ndarray) -> list[PlannedBatch]:
        # Nodes of one fold share their inputs' rows. The folds are random, so this also shuffles.
        order = nodes[np.lexsort((np.random.default_rng(0).random(len(nodes)), self.loader.folds[nodes]))]
        return [self.batch(part) for part in np.array_split(order, self.settings.steps_per_epoch(len(nodes)))]

    def batches(self, nodes: np.ndarray) -> Iterator[PlannedBatch]:
        size = memory.inference_batch_size(self.settings)
        return (self.batch(nodes[first : first + size]) for first in range(0, len(nodes), size))

    def _parts(self, batch: ContextBatch, all_rows: bool = False) -> list[slice]:
        size = memory.chunk_size(self.settings, batch.context.is_cpu, all_rows)
        return [slice(first, first + size) for first in range(0, batch.batch_size, size)]

    def chunks(self, planned: PlannedBatch, all_rows: bool = False) -> Iterator[tuple[ContextBatch, Encoded]]:
        """Parts of a batch with their tokens, from one pass of the encoders."""
        batch = planned.gathered()
        encoded = self.network.encode(batch.nodes)
        for chunk in map(batch.select, self._parts(batch, all_rows)):
            yield chunk, encoded.at(chunk.context)

    def read(self, batch: ContextBatch, tokens: Encoded | None = None, all_rows: bool = False) -> Tensor:
        """The module's output, as this run's task reads it."""
        return self.network(batch, tokens, all_rows)

    def forward(self, batch: PlannedBatch) -> Output:
        with ActivationCache.of(self.network, "hook_embedding") as cache:
            outputs = [(self.read(*chunk), cache["hook_embedding"]) for chunk in self.chunks(batch)]
        return Output(*map(torch.cat, zip(*outputs, strict=True)))

    def backward(self, batch: PlannedBatch, loss: PartialLoss) -> Tensor:
        """Gradient accumulation. The chunks' gradients add up at the encoders' output, and pass through those once."""
        whole = batch.gathered()
        encoded = self.network.encode(whole.nodes)
        sums, total = [torch.zeros_like(table) for table in encoded], torch.zeros((), device=self.device)
        for part in self._parts(whole):
            chunk = whole.select(part)
            with torch.no_grad():
                tokens = Encoded(*(x.requires_grad_() for x in encoded.at(chunk.context)))
            losses = self.network.loss(chunk, partial(_criterion, loss, part, chunk.batch_size), tokens)
            losses.total.sum().backward()
            total += losses.prediction.detach().sum()
            for gradient, x in zip(sums, tokens, strict=True):
                if x.grad is not None:
                    gradient.index_add_(0, chunk.context.flatten(), x.grad.flatten(0, 1))
        # The same as passing the sums to `torch.autograd.backward`, which would import SymPy to check their shapes.
        torch.stack([(table * gradient).sum() for table, gradient in zip(encoded, sums, strict=True)]).sum().backward()
        return total

    def extended(self, graph: Attached) -> BaseModel:
        if (artifacts := self.loader.artifacts_for(graph)) is None:
            return super().extended(graph)
        with torch.random.fork_rng([]):
            model = type(self)(graph, self.train_labels, self.settings, self.seed, artifacts)
        model.load_state_dict(self.state_dict())
        return model.eval().requires_grad_(False)

    @classmethod
    def memory_needs(cls, graph: Graph, settings: HINormerSettings) -> dict[str, int]:
        return memory.estimate(graph, settings, train := len(graph.target.train), settings.steps_per_epoch(train))
