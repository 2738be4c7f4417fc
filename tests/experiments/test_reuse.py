"""A run stands in for another, or goes on, only with the same code, libraries and hardware."""

import importlib
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

import hinormer as hn
from app.workers import queue
from app.workers import training as worker
from hinormer.errors import DeviceError, RunError
from hinormer.experiments import grids
from hinormer.experiments.estimate import estimate
from hinormer.experiments.reproduce import plan_reproduction
from hinormer.experiments.sweep import Sweep
from hinormer.training import specs
from hinormer.workspace import files


@pytest.fixture
def install(monkeypatch):
    """Pretend that a library has another version."""
    installed = metadata.version

    def pretend(library, version):
        monkeypatch.setattr(metadata, "version", lambda name: version if name == library else installed(name))
        specs.versions.cache_clear()

    yield pretend
    specs.versions.cache_clear()


def reused(run, device):
    return estimate(grids.plan_sweep(replace(run.spec, device=device), {}, 1)).reused


def as_if_on(run, asked, device):
    run.folder.set_spec(replace(run.spec, device=asked))
    files.write_json(run.folder.metrics_file, run.metrics | {"device": device})


def test_a_gpu_timing_never_returns_the_cpus(home, small, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    request = {"models": ["hinormer"], "hidden_dim": 16, "progress": False}
    timed = hn.reproduce("timing", [small], device="cpu", **request)
    with pytest.raises(DeviceError, match="cuda:99"):
        hn.reproduce("timing", [small], device="cuda:99", **request)
    with pytest.raises(DeviceError, match="cuda:99"):
        timed.resume("cuda:99", progress=False)
    assert timed.report()["device"].tolist() == ["CPU (1 thread)"]

    plan = plan_reproduction("timing", [(small, None)], "default", 1, "cpu", {"hidden_dim": 16}, ["hinormer"])
    assert estimate(plan).reused == 1
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert estimate(plan).reused == 0


def test_a_run_stands_in_only_on_the_hardware_that_it_had(home, small, train, install, monkeypatch):
    run = train(small)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert [reused(run, device) for device in ("cpu", "auto", "cuda")] == [1, 1, 0]

    install("torch", "2.0+cu130")
    run.folder.set_spec(replace(run.spec, versions=run.spec.versions | {"torch": "2.0+cu130"}))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "AB"[device.index])
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda device: SimpleNamespace(total_memory=1))
    devices = "cpu", "auto", "cuda", "cuda:0", "cuda:1"
    assert [reused(run, device) for device in devices] == [1, 0, 0, 0, 0]
    as_if_on(run, "auto", "GPU (B)")
    assert [reused(run, device) for device in devices] == [0, 1, 1, 0, 1]
    as_if_on(run, "cpu", "GPU (B)")
    assert [reused(run, device) for device in devices] == [0, 0, 0, 0, 0]


def test_a_sweep_keeps_another_devices_runs_only_when_it_is_moved(home, small, train):
    first = train(small, beta=0)
    on_gpu, on_cpu = (
        Sweep.of(grids.plan_sweep(replace(first.spec, device=device), {"beta": [0, 1]}, 1))
        for device in ("cuda", "cpu")
    )
    as_if_on(first, "cuda", "GPU (A)")
    for sweep in (on_gpu, on_cpu):
        sweep.folder.set_run_ids({first.spec.key: first.id})
    kept, added = on_gpu.resume("cpu", progress=False).runs()
    assert (kept.id, added.spec.device) == (first.id, "cpu")
    anew, shared = on_cpu.resume(progress=False).runs()
    assert (anew.metrics["device"][:3], shared.id) == ("CPU", added.id)


def test_a_run_with_damaged_weights_stands_in_for_none(home, small, train):
    run = train(small)
    run.folder.weights_file.write_bytes(b"cut")
    assert reused(run, "cpu") == 0


@pytest.mark.parametrize("library", ["torch", "torch-geometric", "scikit-learn"])
def test_after_an_upgrade_no_run_is_reused_or_resumed(home, small, train, install, library):
    finished, stopped = train(small), train(small, seed=1)
    stopped.folder.set_state("cancelled")
    install(library, "99.0")
    again = specs.describe_run(small, None, "hinormer", "default", finished.spec.overrides, 0, "cpu")
    assert estimate(grids.plan_sweep(again, {}, 1)).reused == 0
    with pytest.raises(RunError, match=f"another version.*{library} 99.0, not {finished.spec.versions[library][:3]}"):
        stopped.resume()
    assert stopped.status == "cancelled"

    stopped.folder.checkpoint_file.touch()
    queue.resubmit(stopped.folder)
    worker._train_one()
    assert "another version" in stopped.summary()["message"]


def test_a_run_resumes_with_another_build_of_the_same_torch(home, small, train, install):
    run = train(small)
    run.folder.set_state("cancelled")
    install("torch", run.spec.versions["torch"].partition("+")[0] + "+other")
    assert run.resume(progress=False).status == "finished"


def test_the_accuracy_benchmark_trains_again_with_other_code(home, small, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    finished_run = importlib.import_module("accuracy").finished_run
    first = finished_run(small, "default", 0)
    assert finished_run(small, "default", 0).id == first.id
    first.folder.set_spec(replace(first.spec, versions=first.spec.versions | {"code": "older"}))
    assert finished_run(small, "default", 0).id != first.id
