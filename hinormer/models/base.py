"""What the pipeline asks of a model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from hinormer.data.attach import Attached
from hinormer.data.graph import Graph
from hinormer.data.split import Labelled
from hinormer.errors import RunError
from hinormer.workspace.files import Arrays

_T = TypeVar("_T")
PartialLoss = Callable[[Tensor, slice], Tensor]
"""From logits [..., nodes, out_channels] for a slice of a batch, each node's share [..., nodes] of the batch's loss."""


@dataclass(frozen=True, eq=False)
class Batch:
    """Some target nodes. A method adds whatever it can work out for them in advance, on the device."""

    nodes: np.ndarray


class Output(NamedTuple):
    logits: Tensor
    """[nodes, out_channels]."""
    embeddings: Tensor
    """[nodes, width]."""


class BaseModel(nn.Module):
    def __init__(self, graph: Graph, train: Labelled, settings: Any, seed: int, artifacts: Arrays) -> None:
        """`graph` has no labels: `train` holds all that a model may know.

        `artifacts` is stored with the run. It is empty at first, and the method puts into it whatever it samples or
        fits before training, so that the run opens to the same predictions in any later release.
        """
        super().__init__()
        self.graph, self.settings, self.artifacts = graph, settings, artifacts
        self.train_labels, self.seed = train, seed
        self.out_channels = train.labels.shape[1]
        """The width of the head: one logit for each class, or one number."""
        self._placed: dict[tuple[str, torch.device], Any] = {}

    @classmethod
    def variant(cls, settings: Any, level: str) -> type["BaseModel"]:
        """The class to build, where the settings, or predicting for edges and not nodes, need another."""
        return cls

    def pretrain(self, run_epoch: Callable[[Any], object]) -> None:
        """Called once it is built. `run_epoch` trains a self-supervised model, from which this one may start."""

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def placed(self, name: str, make: Callable[[torch.device], _T]) -> _T:
        """Something fixed, such as a sparse matrix, made once for the device that the model is on."""
        if (name, self.device) not in self._placed:
            self._placed[name, self.device] = make(self.device)
        return self._placed[name, self.device]

    @classmethod
    def memory_needs(cls, graph: Graph, settings: Any) -> dict[str, int]:
        """Estimated bytes at the peak, each part under the names of the settings that lower it."""
        return {}

    def extended(self, graph: Attached) -> "BaseModel":
        """This trained model on its graph with new nodes attached, ready to score those."""
        raise RunError(
            "This model has weights for the very nodes that it was trained on, so it cannot score new rows. Train "
            "hinormer with the preset default, or import the rows with a blank label and train again."
        )

    def all_embeddings(self) -> Arrays:
        """Of every node type, as a run stores them, where the model learns them for more than the targets."""
        return {}

    def training_batches(self, nodes: np.ndarray) -> list[Any]:
        """One batch per step. They are made once, and each epoch takes them in a new order."""
        raise NotImplementedError

    def batches(self, nodes: np.ndarray) -> Iterator[Any]:
        """Batches for inference that cover `nodes` in order."""
        raise NotImplementedError

    def forward(self, batch: Any) -> Output:
        raise NotImplementedError

    def backward(self, batch: Any, loss: PartialLoss) -> Tensor:
        """Add the gradients of the batch's loss to the parameters, and return that loss."""
        value = loss(self(batch).logits, slice(None)).sum()
        value.backward()
        return value.detach()


@torch.no_grad()
def infer(model: BaseModel, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Logits [nodes, out_channels] and embeddings [nodes, width]."""
    model.eval()
    results: list[np.ndarray] = []
    first = 0
    for batch in model.batches(nodes):
        output = model(batch)
        results = results or [np.empty((len(nodes), part.shape[1]), np.float32) for part in output]
        for result, part in zip(results, output, strict=True):
            result[first : first + len(part)] = part.cpu().numpy()
        first += len(batch.nodes)
    return results[0], results[1]
