"""Trees as the pipeline's model: on a graph's aggregates, or on a forecast's summaries."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import nn

from hinormer.data.graph import Graph
from hinormer.data.split import Labelled
from hinormer.loader.aggregates import Aggregates
from hinormer.loader.events.planning import spaced
from hinormer.models.base import BaseModel, Batch, Output
from hinormer.models.events.base import ExampleBatch, Forecaster, Shares
from hinormer.models.trees.boosting import boost
from hinormer.models.trees.forest import Forest
from hinormer.models.trees.settings import ForecastTreeSettings, TreeSettings
from hinormer.workspace.files import Arrays

_MOST_VALIDATION_ROWS = 30_000


class Boosted(BaseModel):
    def __init__(self, graph: Graph, train: Labelled, settings: Any, seed: int, artifacts: Arrays) -> None:
        super().__init__(graph, train, settings, seed, artifacts)
        self._put(Forest.empty(self.out_channels))
        self.register_load_state_dict_pre_hook(_take_shapes)

    def _put(self, forest: Forest) -> None:
        for name, array in forest._asdict().items():
            tensor = torch.from_numpy(np.array(array))
            setattr(self, name, nn.Parameter(tensor, False) if name in ("value", "start") else nn.Buffer(tensor))

    @property
    def forest(self) -> Forest:
        return Forest(*(getattr(self, name).cpu().numpy() for name in Forest._fields))

    def inputs(self, batch: Any) -> np.ndarray:
        """[nodes, features]. NaN is a blank."""
        raise NotImplementedError

    def fit(self, validation: Labelled, objective: str) -> None:
        sets = []
        for own, most in ((self.train_labels, self.settings.most_rows), (validation, _MOST_VALIDATION_ROWS)):
            rows = spaced(len(own.nodes), most)
            sets.append((np.vstack([*map(self.inputs, self.batches(own.nodes[rows]))]), own.labels[rows]))
        self._put(boost(sets[0], sets[1], objective, self.settings, self.seed))

    def forward(self, batch: Any) -> Output:
        """It learns no embedding, so its first inputs stand in for one."""
        logits = torch.from_numpy(self.forest.predict(self.inputs(batch)))
        return Output(logits, torch.from_numpy(np.nan_to_num(self.inputs(batch)[:, :32].astype(np.float32))))


def _take_shapes(model: Boosted, state: dict[str, torch.Tensor], prefix: str, *_: object) -> None:
    """How many trees there are is known only after fitting."""
    model._put(Forest(*(state[prefix + name].cpu().numpy() for name in Forest._fields)))


class Trees(Boosted):
    def __init__(self, graph: Graph, train: Labelled, settings: Any, seed: int, artifacts: Arrays) -> None:
        super().__init__(graph, train, settings, seed, artifacts)
        self.aggregates = Aggregates(graph, train, seed, artifacts)

    def batches(self, nodes: np.ndarray) -> Iterator[Batch]:
        return (Batch(nodes[first : first + 512]) for first in range(0, len(nodes), 512))

    def inputs(self, batch: Batch) -> np.ndarray:
        return self.aggregates.matrix[batch.nodes]


class ForecastTrees(Boosted, Forecaster):
    batch_size = 512

    def inputs(self, batch: ExampleBatch) -> np.ndarray:
        return batch.contexts.features[batch.nodes]

    def shares(self, batch: ExampleBatch, directions: np.ndarray) -> Shares:
        x, plan = self.inputs(batch), batch.contexts.plan
        by_summary = np.add.reduceat(self.forest.contributions(x, directions), np.cumsum([0, *plan.widths[:-1]]), 1)
        return Shares(self.forest.predict(x), by_summary, [np.empty((len(x), 0)) for _ in plan.sources])


def rival_of(model: BaseModel, train: Labelled) -> Boosted:
    """Trees with their default settings, yet to be fitted. On a forecast, they read the model's very summaries."""
    if not isinstance(model, Forecaster):
        return Trees(model.graph, train, TreeSettings.resolve("default", "", {}), 0, {})
    trees = ForecastTrees(model.graph, train, ForecastTreeSettings.resolve("default", "", {}), 0, model.artifacts)
    trees.loader = model.loader
    return trees
