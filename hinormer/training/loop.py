"""The training loop. It sees training and validation labels, and no others."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from hinormer.config import Settings
from hinormer.data.split import Labelled
from hinormer.errors import RunError
from hinormer.models.base import BaseModel, Batch
from hinormer.tasks.evaluation.metrics import decide, f1_scores
from hinormer.training.loss import Loss
from hinormer.training.optimiser import Optimiser
from hinormer.workspace.files import Arrays
from hinormer.workspace.records import Epoch


@contextmanager
def seeded(seed: int, stream: int, device: torch.device) -> Iterator[np.random.Generator]:
    """Seed PyTorch for a block, and leave the caller's random state as it was."""
    rng = np.random.default_rng([seed, stream])
    gpus = [device.index or 0] if device.type == "cuda" else []
    with torch.random.fork_rng(gpus):
        for generator in (torch.default_generator, *(torch.cuda.default_generators[gpu] for gpu in gpus)):
            generator.manual_seed(int(rng.integers(1 << 62)))
        yield rng


class EvalResult(NamedTuple):
    """On validation."""

    loss: float
    main_score: float
    second_score: float


def judge_logits(logits: Tensor, validation: Labelled, loss: Loss) -> EvalResult:
    value = float(loss.each(logits, torch.from_numpy(validation.labels).to(logits), training=False).mean())
    return EvalResult(value, *f1_scores(decide(logits.cpu().numpy(), loss.multilabel), validation.labels))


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

    def judge(self) -> EvalResult:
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
            verdict = self.judge()
            if not math.isfinite(verdict.loss):
                raise RunError(
                    f"Training diverged in epoch {number}: the loss is {verdict.loss}. Lower lr, or rescale features."
                )
            if verdict.loss < min(losses, default=math.inf):
                self.best = {name: tensor.clone() for name, tensor in self.model.state_dict().items()}
        epoch = Epoch(number, float(total) / self.step_count, *verdict, lr, time.perf_counter() - started)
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

    def __init__(self, model: BaseModel, train: Labelled, validation: Labelled, seed: int) -> None:
        self.validation = validation
        self.loss = Loss(train, model.graph.target.multilabel, model.settings, model.device)
        row_of = np.zeros(len(model.graph.target_nodes), np.int64)
        row_of[train.nodes] = np.arange(len(train.nodes))
        self.steps = [
            (batch, torch.from_numpy(train.labels[row_of[batch.nodes]]).to(model.device, torch.float32))
            for batch in model.training_batches(self.loss.nodes)
        ]
        self.validation_batches = list(model.batches(validation.nodes))
        super().__init__(model, seed, len(self.steps))

    def gradients(self, rng: np.random.Generator) -> Iterator[Tensor]:
        return (self.backward(*self.steps[step]) for step in rng.permutation(len(self.steps)))

    def backward(self, batch: Batch, labels: Tensor) -> Tensor:
        """Nothing in it makes the host wait for the device."""
        with self.precision():
            return self.model.backward(
                batch, lambda logits, rows: self.loss.each(logits, labels[rows], True) / len(labels)
            )

    def judge(self) -> EvalResult:
        logits = torch.cat([self.model(batch).logits for batch in self.validation_batches])
        return judge_logits(logits, self.validation, self.loss)


@torch.no_grad()
def infer(model: BaseModel, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Logits [nodes, classes] and embeddings [nodes, width]."""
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
