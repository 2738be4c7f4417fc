import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import hinormer as hn
from hinormer.data.split import draw_split
from hinormer.errors import DeviceError
from hinormer.models.base import infer
from hinormer.models.hinormer.settings import HINormerSettings
from hinormer.tasks import task_for
from hinormer.training.device import choose_device
from hinormer.training.loop import Trainer
from hinormer.training.pipeline import build_model

SETTINGS = [
    ("default", {}),
    ("default", {"structure_encoder": "sage", "attention": "dot", "layers": 2, "relation_hops": 2, "context_depth": 1}),
    ("paper", {}),
    ("paper", {"attention": "gatv2", "structure_encoder": "gin", "neighbour_labels": True}),
]


def trainer_on(device, graph, preset, overrides):
    split, settings = draw_split(graph.target, 0), HINormerSettings.resolve(preset, "x", {"hidden_dim": 16} | overrides)
    model = build_model(graph, split.train, "hinormer", settings, 0, torch.device(device), {})
    return Trainer(model, task_for(graph)(graph, settings.model_dump(), 0, vars(split)))


def step(trainer):
    loss = trainer.backward(*trainer.steps[0])
    trainer.optimiser.step()
    return loss


class HostTensors(TorchDispatchMode):
    """Records each operation that touches an array on the host."""

    def __init__(self):
        super().__init__()
        self.found, self.count = set(), 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        self.count += 1
        if any(isinstance(x, torch.Tensor) and x.is_cpu and x.ndim for x in tree_leaves([args, kwargs, result])):
            self.found.add(operation)
        return result


@pytest.mark.parametrize(("preset", "overrides"), SETTINGS, ids=str)
def test_a_step_stays_on_the_device(small, monkeypatch, preset, overrides):
    """A meta tensor has no values, so any step that made the host wait for one would raise."""
    monkeypatch.setattr("hinormer.training.optimiser.AdamW.step", lambda self: None)  # its kernel has no meta form
    trainer = trainer_on("meta", small, preset, overrides)
    step(trainer)  # the first use of a sparse matrix uploads it
    with HostTensors() as host:
        assert step(trainer).is_meta
    assert host.count > 100
    assert host.found == set()


def test_device_names(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert choose_device("auto") == choose_device("CPU") == torch.device("cpu")
    with pytest.raises(DeviceError, match=r"Cannot use cuda: .* Use the device cpu"):
        choose_device("cuda")
    with pytest.raises(DeviceError, match="Unknown device 'tpu'"):
        choose_device("tpu")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert choose_device("auto") == torch.device("cuda", 0)
    with pytest.raises(DeviceError, match="cuda:0 to cuda:1"):
        choose_device("cuda:2")


def test_running_out_of_memory_leaves_a_clear_failed_run_that_can_resume(home, small, train, monkeypatch):
    def exhausted(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "backward", exhausted)
        with pytest.raises(DeviceError, match="Lower batch_size"):
            train(small)
    (run,) = hn.runs()
    assert (run.status, "ran out of memory" in run.summary()["message"]) == ("failed", True)
    assert run.resume(progress=False).status == "finished"


@pytest.mark.gpu
@pytest.mark.parametrize(("preset", "overrides"), [*SETTINGS, ("default", {"mixed_precision": True})], ids=str)
def test_weights_trained_on_a_gpu_open_on_a_cpu(small, train, preset, overrides):
    run = train(small, preset=preset, device="cuda", **overrides)
    assert run.metrics["device"].startswith("GPU")
    assert run.results.model.device.type == "cpu"
    np.testing.assert_allclose(infer(run.results.model, np.arange(200))[0], run.results.logits, atol=1e-3)


@pytest.mark.gpu
@pytest.mark.parametrize(("preset", "overrides"), SETTINGS, ids=str)
def test_a_step_never_synchronises(small, preset, overrides):
    trainer = trainer_on("cuda", small, preset, overrides)
    trainer.run_epoch()
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = step(trainer)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()


@pytest.mark.gpu
def test_the_demo_learns_on_a_gpu():
    assert hn.train("demo", device="cuda", progress=False).metrics["test"]["micro_f1"] > 0.8
