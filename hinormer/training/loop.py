"""The training loop. It sees training and validation labels, and no others."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import cast

import numpy as np
import torch
from torch import Tensor

from hinormer.config import Settings
from hinormer.errors import RunError
from hinormer.loader.events.planning import spaced
from hinormer.models.base import BaseModel, Batch, infer
from hinormer.models.events.base import ExampleBatch, Forecaster
from hinormer.models.events.model import EventModel
from hinormer.models.self_supervised import SelfSupervised
from hinormer.models.trees.model import Boosted
from hinormer.tasks.base import Task
from hinormer.tasks.nodes import NodeTask
from hinormer.tasks.scores import EvalResult
from hinormer.training.optimiser import Optimiser
from hinormer.workspace.files import Arrays
from hinormer.workspace.records import Epoch

_MOST_VALIDATED = 30_000


@contextmanager
def seeded(seed: int, stream: int, device: torch.device) -> Iterator[np.random.Generator]:
    """Seed PyTorch for a block, and leave the caller's random state as it was."""
    rng = np.random.default_rng([seed, stream])
    gpus = [device.index or 0] if device.type == "cuda" else []
    with torch.random.fork_rng(gpus):
        for generator in (torch.default_generator, *(torch.cuda.default_generators[gpu] for gpu in gpus)):
            generator.manual_seed(int(rng.integers(1 << 62)))
        yield rng


class Loop:
    """Trains one epoch at a time, and keeps the weights with the lowest validation loss."""

    def __init__(self, model: BaseModel, seed: int, step_count: int) -> None:
        self.model, self.seed, self.step_count = model, seed, step_count
        self.settings: Settings = model.settings
        self.history: list[Epoch] = []
        self.best: dict[str, Tensor] = {}
        self.optimiser = Optimiser(model.parameters(), self.settings, step_count)

    def gradients(self, rng: np.random.Generator) -> Iterator[Tensor]:
        """For each step of an epoch: add its gradients to the parameters, and yield its loss."""
        raise NotImplementedError

    def evaluate(self) -> EvalResult:
        raise NotImplementedError

    def precision(self) -> torch.autocast:
        kind = "cuda" if self.model.device.type == "cuda" else "cpu"
        return torch.autocast(kind, torch.bfloat16, self.settings.mixed_precision, cache_enabled=False)

    @property
    def best_epoch(self) -> Epoch:
        return min(self.history, key=lambda epoch: epoch.validation_loss)

    @property
    def done(self) -> bool:
        count = len(self.history)
        return count >= self.settings.epochs or (count > 0 and count - self.best_epoch.epoch >= self.settings.patience)

    def run_epoch(self) -> Epoch:
        started, number = time.perf_counter(), len(self.history) + 1
        losses = [epoch.validation_loss for epoch in self.history]
        total = torch.zeros((), device=self.model.device)
        # Each epoch has its own random stream, so a resumed run continues exactly as it would have.
        with seeded(self.seed, number, self.model.device) as rng:
            self.model.train()
            for loss in self.gradients(rng):
                lr = self.optimiser.step()
                total += loss

        with torch.no_grad(), self.optimiser.averaged():
            self.model.eval()
            result = self.evaluate()
            if not math.isfinite(result.loss):
                raise RunError(
                    f"Training diverged in epoch {number}: the loss is {result.loss}. Lower lr, or rescale features."
                )
            if result.loss < min(losses, default=math.inf):
                self.best = {name: tensor.clone() for name, tensor in self.model.state_dict().items()}
        epoch = Epoch(number, float(total) / self.step_count, *result, lr, time.perf_counter() - started)
        self.history.append(epoch)
        self.optimiser.end_epoch(epoch.validation_loss)
        return epoch

    def _tensors(self) -> dict[str, Tensor]:
        groups = {"model": self.model.state_dict(), "best": self.best, "optimiser": self.optimiser.state_dict()}
        return {f"{group}.{name}": tensor for group, tensors in groups.items() for name, tensor in tensors.items()}

    def checkpoint(self) -> Arrays:
        history = np.array(self.history, np.float64)
        return {name: tensor.cpu().numpy() for name, tensor in self._tensors().items()} | {"history": history}

    def restore(self, checkpoint: Arrays) -> None:
        self.best = {name: tensor.clone() for name, tensor in self.model.state_dict().items()}
        for name, tensor in self._tensors().items():
            tensor.copy_(torch.from_numpy(checkpoint[name]))
        self.history = [Epoch(int(number), *rest) for number, *rest in checkpoint["history"].tolist()]
        self.optimiser.resume_after([epoch.validation_loss for epoch in self.history])


class Trainer(Loop):
    """Learns from labels."""

    def __init__(self, model: BaseModel, task: NodeTask) -> None:
        self.task, self.loss, train = task, task.loss(model.settings, model.device), model.train_labels
        row_of = np.zeros(len(model.graph.target_nodes), np.int64)
        row_of[train.nodes] = np.arange(len(train.nodes))
        self.steps = [
            (batch, torch.from_numpy(train.labels[row_of[batch.nodes]]).to(model.device, torch.float32))
            for batch in model.training_batches(self.loss.nodes)
        ]
        self.validation_batches = list(model.batches(task.split.validation))
        super().__init__(model, model.seed, len(self.steps))

    def gradients(self, rng: np.random.Generator) -> Iterator[Tensor]:
        return (self.backward(*self.steps[step]) for step in rng.permutation(len(self.steps)))

    def backward(self, batch: Batch, labels: Tensor) -> Tensor:
        """Nothing in it makes the host wait for the device."""
        with self.precision():
            return self.model.backward(
                batch, lambda logits, rows: self.loss.each(logits, labels[rows], True) / len(labels)
            )

    def evaluate(self) -> EvalResult:
        logits = torch.cat([self.model(batch).logits for batch in self.validation_batches])
        return self.task.validate(logits, self.loss)


class SelfSupervisedTrainer(Loop):
    """Learns from the graph alone."""

    def __init__(self, model: SelfSupervised, evaluate: Callable[[], EvalResult]) -> None:
        super().__init__(model, model.seed, model.steps())
        self._loss, self.evaluate = model.loss, evaluate  # type: ignore[method-assign]

    def gradients(self, rng: np.random.Generator) -> Iterator[Tensor]:
        for _ in range(self.step_count):
            with self.precision():
                loss = self._loss(rng)
            loss.backward()
            yield loss.detach()


class SampledTrainer(Loop):
    """Learns a forecast. Each epoch draws its examples anew, and each step looks up their contexts."""

    def __init__(self, model: EventModel, task: NodeTask) -> None:
        self.task, self.loss = task, task.loss(model.settings, model.device)
        validation = task.split.validation[spaced(len(task.split.validation), _MOST_VALIDATED)]
        train, self.validation = model.loader.hold(task.train, validation)
        train = self.loss.nodes[np.isin(self.loss.nodes, train)]
        self.contexts, self.places = next(model.loader.contexts(train))
        self.labels = torch.from_numpy(task.labelled(train).labels).to(model.device, torch.float32)
        self.batch_size = model.settings.batch_of(len(train))
        super().__init__(model, model.seed, model.settings.steps_per_epoch(len(train)))

    def gradients(self, rng: np.random.Generator) -> Iterator[Tensor]:
        drawn = rng.permutation(len(self.places))[: self.step_count * self.batch_size]
        return map(self.backward, np.array_split(drawn, self.step_count))

    def backward(self, rows: np.ndarray) -> Tensor:
        batch, labels = ExampleBatch(self.places[rows], self.contexts), self.labels[torch.from_numpy(rows)]
        with self.precision():
            return self.model.backward(batch, lambda logits, _: self.loss.each(logits, labels, True) / len(labels))

    def evaluate(self) -> EvalResult:
        logits = torch.cat([self.model(batch).logits for batch in self.model.batches(self.validation)])
        return self.task.validate(logits, self.loss, self.validation)


class BoostingTrainer(Loop):
    """Grows all of a model's trees in one step."""

    def __init__(self, model: Boosted, task: NodeTask) -> None:
        self.trees, self.task, self.loss = model, task, task.loss(model.settings, torch.device("cpu"))
        if isinstance(model, Forecaster):
            model.loader.hold(task.train, task.split.validation)
        super().__init__(model, model.seed, 1)

    def gradients(self, rng: np.random.Generator) -> Iterator[Tensor]:
        self.trees.fit(self.task.labelled(self.task.split.validation), self.task.objective)
        yield torch.tensor(self._judged(self.task.train).loss)

    def restore(self, checkpoint: Arrays) -> None:
        """There is nothing between no trees and all of them, so it starts over."""

    def evaluate(self) -> EvalResult:
        return self._judged(self.task.split.validation)

    def _judged(self, nodes: np.ndarray) -> EvalResult:
        nodes = nodes[spaced(len(nodes), _MOST_VALIDATED)]
        return self.task.validate(torch.from_numpy(infer(self.model, nodes)[0]), self.loss, nodes)


def trainer_for(model: BaseModel, task: Task) -> Loop:
    if isinstance(model, EventModel):
        return SampledTrainer(model, cast(NodeTask, task))
    if isinstance(model, Boosted):
        return BoostingTrainer(model, cast(NodeTask, task))
    if isinstance(model, SelfSupervised):
        return SelfSupervisedTrainer(model, task.evaluator(model))
    return Trainer(model, cast(NodeTask, task))
