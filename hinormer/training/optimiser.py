"""A run's optimiser: PyTorch's AdamW and schedules, with a running average of the weights."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from inspect import unwrap

import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR, ReduceLROnPlateau
from torch.optim.swa_utils import get_ema_multi_avg_fn

from hinormer.config import Settings

_WARM_UP_SHARE = 0.1
_CHECKPOINT_NAMES = {"exp_avg": "mean", "exp_avg_sq": "square", "step": "steps"}


class AdamW(torch.optim.AdamW):
    """PyTorch's own, without the decorators that hide it from `torch.compile`.

    They import the compiler, which lengthens a default run by a tenth to a third: see benchmarks/optimiser.py.
    """

    add_param_group = unwrap(torch.optim.AdamW.add_param_group)
    zero_grad = unwrap(torch.optim.AdamW.zero_grad)
    step = torch.no_grad()(unwrap(torch.optim.AdamW.step))


class Optimiser:
    def __init__(self, parameters: Iterable[nn.Parameter], settings: Settings, steps_per_epoch: int) -> None:
        self.parameters: list[Tensor] = list(parameters)
        self.settings, self.steps_per_epoch, self.steps = settings, steps_per_epoch, 0
        self.adamw = AdamW(self.parameters, settings.lr, weight_decay=settings.weight_decay, fused=True)
        for p in self.parameters:  # made now, so that a checkpoint can be copied into it
            self.adamw.state[p].update(exp_avg=torch.zeros_like(p), exp_avg_sq=torch.zeros_like(p))
            self.adamw.state[p]["step"] = p.new_zeros((), dtype=torch.float32)
        self.cosine = LambdaLR(self.adamw, self._cosine) if settings.scheduler == "cosine" else None
        self.plateau = ReduceLROnPlateau(self.adamw) if settings.scheduler == "plateau" else None
        # Not an `AveragedModel`, which would copy the graph that a baseline holds.
        self.averaged_steps = settings.weight_averaging * steps_per_epoch
        self.average = [p.detach().clone() for p in self.parameters] if self.averaged_steps > 1 else []

    def _cosine(self, steps: int) -> float:
        """A linear warm-up into half a cosine, read at the middle of the step."""
        done = (steps + 0.5) / (self.settings.epochs * self.steps_per_epoch)
        return min(done / _WARM_UP_SHARE, (1 + math.cos(math.pi * done)) / 2)

    def step(self) -> float:
        """Apply the gradients, and clear them. Returns the learning rate that it used."""
        lr = self.adamw.param_groups[0]["lr"]
        self.adamw.step()
        self.adamw.zero_grad()
        self.steps += 1
        if self.cosine:
            self.cosine.step()
        if self.average:
            # A shorter memory at first, or the random start would linger in the average.
            memory = min(self.averaged_steps, (self.steps + 1) / 2)
            get_ema_multi_avg_fn(1 - 1 / memory)(self.average, self.parameters, self.steps)
        return lr

    def end_epoch(self, validation_loss: float) -> None:
        if self.plateau:
            self.plateau.step(validation_loss)

    def resume_after(self, validation_losses: Sequence[float]) -> None:
        """Move a new optimiser's schedule past these epochs. A checkpoint therefore needs no state of the schedule."""
        self.steps = len(validation_losses) * self.steps_per_epoch
        if self.cosine:
            self.cosine = LambdaLR(self.adamw, self._cosine, last_epoch=self.steps - 1)
        for loss in validation_losses:
            self.end_epoch(loss)

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """Within this block, the model has the running average of its weights, if one is kept."""
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def _swap(self) -> None:
        for parameter, average in zip(self.parameters, self.average, strict=False):
            parameter.data, average.data = average.data, parameter.data

    def state_dict(self) -> dict[str, Tensor]:
        groups = {name: [self.adamw.state[p][key] for p in self.parameters] for key, name in _CHECKPOINT_NAMES.items()}
        groups["average"] = self.average
        return {f"{kind}.{n}": tensor for kind, tensors in groups.items() for n, tensor in enumerate(tensors)}
