"""The one path from a spec to a finished run, and from a stored run back to its model."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np
import torch

from hinormer.config import Settings
from hinormer.data.graph import Graph
from hinormer.data.storage import open_graph
from hinormer.errors import DataError, DeviceError
from hinormer.models.base import BaseModel
from hinormer.tasks import task_for
from hinormer.tasks.base import Task
from hinormer.tasks.scores import EvalResult
from hinormer.training.catalog import find_method
from hinormer.training.device import check_fits, choose_device, describe_device
from hinormer.training.loop import Loop, SelfSupervisedTrainer, seeded, trainer_for
from hinormer.training.specs import method_of
from hinormer.workspace import files
from hinormer.workspace.records import Epoch, Spec, Status
from hinormer.workspace.runs import RunFolder

_SECONDS_BETWEEN_CHECKPOINTS = 10

OnEpoch = Callable[[Epoch], None]


def check_device(spec: Spec) -> None:
    """Refuse a run whose device is absent or too small, before it is stored."""
    check_fits(memory_needs(spec), choose_device(spec.device))


def memory_needs(spec: Spec) -> dict[str, int]:
    entry = method_of(spec)
    settings = entry.settings(**spec.settings)
    graph = open_graph(spec.data_hash)
    task = task_for(graph, spec.settings)(graph, spec.settings, spec.seed, {})
    return entry.model.variant(settings, task.level).memory_needs(task.graph, settings)


def build_model(
    graph: Graph,
    train: np.ndarray,
    model: str,
    settings: Settings,
    seed: int,
    device: torch.device,
    artifacts: files.Arrays,
) -> BaseModel:
    """An untrained model that knows the labels of `train` and no others."""
    with seeded(seed, 0, device):
        built = find_method(model, settings.reads).model.variant(settings, task_for(graph, dict(settings)).level)(
            graph.without_labels,
            task_for(graph).train_labels(graph.target, train, artifacts),
            settings,
            seed,
            artifacts,
        )
    with seeded(seed, 0, device):
        built.pretrain(lambda first: SelfSupervisedTrainer(first, lambda: EvalResult(0, 0, 0)).run_epoch())
    return built.to(device)


def _assemble(run: RunFolder, device: torch.device) -> tuple[Task, BaseModel]:
    """The run's model before training. What is drawn or fitted for it is stored the first time, and read after that."""
    spec, graph = run.spec, open_graph(run.spec.data_hash)
    stored = run.artifacts_file.exists() or run.weights_file.exists()
    artifacts = run.arrays(run.artifacts_file) if stored else {}
    task = task_for(graph, spec.settings)(graph, spec.settings, spec.seed, artifacts)
    settings = method_of(spec).settings(**spec.settings)
    model = build_model(task.graph, task.train, spec.model, settings, spec.seed, device, artifacts)
    if not stored:
        files.write_arrays(run.artifacts_file, artifacts)
    return task, model


def open_model(run: RunFolder) -> BaseModel:
    """The run's model with its best weights, on the CPU, wherever it was trained."""
    _, model = _assemble(run, torch.device("cpu"))
    model.load_state_dict({name: torch.from_numpy(a) for name, a in run.arrays(run.weights_file).items()})
    return model.eval().requires_grad_(False)


def execute(
    run: RunFolder, on_epoch: OnEpoch | None = None, device: str | None = None, pause: Callable[[], bool] = bool
) -> None:
    """Train a run that the caller has claimed, from its checkpoint if it has one, and record how it ends.

    Where `pause` says so after an epoch, the run is saved and marked as queued.
    """
    chosen = choose_device(device or run.spec.device)
    try:
        run.set_state(Status.RUNNING, "Preparing")
        check_fits(memory_needs(run.spec), chosen)
        run.set_state(_train(run, chosen, on_epoch, pause))
    except KeyboardInterrupt:
        run.set_state(Status.CANCELLED)
        raise
    except Exception as error:
        # PyTorch's CPU allocator raises a plain RuntimeError.
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or "DefaultCPUAllocator" in str(error):
            message = f"{chosen} ran out of memory. Lower batch_size, context_size or hidden_dim, or free some memory."
            run.set_state(Status.FAILED, message)
            raise DeviceError(message) from error
        run.fail(error)
        raise
    finally:
        run.cancel_file.unlink(missing_ok=True)


def replay(run: RunFolder) -> Iterator[tuple[int, BaseModel]]:
    """Train a run again on the CPU, storing nothing. Yields the model as it is judged after 0, 1, 2, ... epochs."""
    task, model = _assemble(run, torch.device("cpu"))
    trainer = trainer_for(model, task)
    while True:
        with trainer.optimiser.averaged():
            yield len(trainer.history), trainer.model.eval()
        trainer.run_epoch()


def _train(run: RunFolder, device: torch.device, on_epoch: OnEpoch | None, pause: Callable[[], bool]) -> Status:
    task, model = _assemble(run, device)
    trainer = trainer_for(model, task)
    with suppress(DataError):  # without a checkpoint that can be read, it starts over, to the same result
        trainer.restore(run.arrays(run.checkpoint_file))
    run.set_state(Status.RUNNING, "Training")
    saved = time.monotonic()
    try:
        while not trainer.done and not run.cancel_file.exists():
            epoch = trainer.run_epoch()
            run.set_history(trainer.history, task.history_columns())
            paused = not trainer.done and pause()
            if paused or time.monotonic() - saved > _SECONDS_BETWEEN_CHECKPOINTS:
                files.write_arrays(run.checkpoint_file, trainer.checkpoint())
                saved = time.monotonic()
            if on_epoch:
                on_epoch(epoch)
            if paused and not run.cancel_file.exists():
                return Status.QUEUED
    except KeyboardInterrupt:
        # It may have come in mid-step, so the last checkpoint stands. The best weights are whole.
        _store_results(run, task, trainer)
        raise
    if trainer.history and not trainer.done:
        files.write_arrays(run.checkpoint_file, trainer.checkpoint())
    _store_results(run, task, trainer)
    if not trainer.done:
        return Status.CANCELLED
    run.checkpoint_file.unlink(missing_ok=True)
    return Status.FINISHED


def _store_results(run: RunFolder, task: Task, trainer: Loop) -> None:
    """Score every target with the best weights."""
    # A run resumed from an older checkpoint keeps the results that it had until it has caught up with them.
    if not trainer.done and len(trainer.history) <= (run.metrics() or {"epochs": 0})["epochs"]:
        return
    run.set_state(Status.RUNNING, "Scoring")
    model = trainer.model
    model.load_state_dict(trainer.best)
    started = time.perf_counter()
    outputs = task.outputs(model)
    inference_seconds = time.perf_counter() - started
    scores = task.evaluate(model, outputs, run.spec)

    # metrics.json goes last and is what says that there are results, so the files never disagree.
    run.metrics_file.unlink(missing_ok=True)
    files.write_arrays(run.weights_file, {name: tensor.cpu().numpy() for name, tensor in trainer.best.items()})
    files.write_arrays(run.outputs_file, outputs)
    run.set_history(trainer.history, task.history_columns())
    files.write_json(
        run.metrics_file,
        {
            **scores,
            "epochs": len(trainer.history),
            "best_epoch": trainer.best_epoch.epoch,
            "seconds_per_epoch": statistics.median(epoch.seconds for epoch in trainer.history),
            "training_seconds": sum(epoch.seconds for epoch in trainer.history),
            "inference_seconds": inference_seconds,
            "parameters": sum(parameter.numel() for parameter in model.parameters()),
            "device": describe_device(model.device),
        },
    )
