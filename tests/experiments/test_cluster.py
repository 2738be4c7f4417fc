"""A real Dask scheduler and two worker processes on loopback, each with a workspace of its own."""

import os
import socket
import subprocess
import sys
import threading

import numpy as np
import psutil
import pytest

import hinormer as hn
from hinormer.errors import DeviceError, RunError
from hinormer.training import specs
from hinormer.workspace.runs import RunFolder

distributed = pytest.importorskip("distributed")
from hinormer.experiments.pools import cluster  # noqa: E402


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return f"tcp://127.0.0.1:{free.getsockname()[1]}"


@pytest.fixture
def dask(tmp_path):
    address, started = free_address(), []

    def start(name, *words):
        (folder := tmp_path / name).mkdir()
        environment = os.environ | {"HINORMER_HOME": str(folder), "DASK_TEMPORARY_DIRECTORY": str(folder)}
        command = [sys.executable, "-m", "dask", *words, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        started.append(subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL))

    start("scheduler", "scheduler", "--host", address)
    for name in ("one", "two"):
        start(name, "worker", address, "--host", "127.0.0.1", "--nthreads", "1", "--no-nanny")
    try:
        with distributed.Client(address, timeout=90, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=90)
        yield address, started[1:]
    finally:
        for process in started:
            process.kill()
            process.wait()


def test_a_cluster_gives_the_local_results_also_when_a_worker_is_killed(
    home, small, quick, dask, tmp_path, monkeypatch
):
    address, workers = dask
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    request = {"vary": {"beta": [0, 1]}, "repeat": 2} | quick | {"epochs": 40, "patience": 40}
    killed, set_history = [], RunFolder.set_history

    def kill_in_mid_run(run, history, columns):
        set_history(run, history, columns)
        with lock:
            if not killed:
                # Only a worker that has been given a run has children.
                killed.append(next(worker for worker in workers if psutil.Process(worker.pid).children()))
                killed[0].kill()

    lock = threading.Lock()
    with monkeypatch.context() as patch:
        patch.setattr(RunFolder, "set_history", kill_in_mid_run)
        there = hn.sweep(small, cluster=address, **request)
    assert (len(killed), there.status, there.failures()) == (1, "finished", [])
    remote = [run.results.logits for run in there.runs()]
    assert there.runs()[0].explain(0).prediction
    assert [len(list((tmp_path / name).glob("runs/*"))) for name in ("one", "two")] == [0, 0]

    before = len(hn.runs())
    assert (hn.sweep(small, cluster=address, **request).status, len(hn.runs())) == ("finished", before)

    search = hn.search(small, 9, cluster=address, **quick)
    assert (search.status, bool(search.best_trial())) == ("finished", True)

    monkeypatch.setenv("HINORMER_HOME", str(tmp_path / "local"))
    local = [run.results.logits for run in hn.sweep(small, **request).runs()]
    assert len(local) == 4
    assert np.array_equal(remote, local)


def test_no_scheduler_gets_a_clear_message(home, small, monkeypatch):
    monkeypatch.setattr(cluster, "_SECONDS_TO_CONNECT", 0.2)
    with pytest.raises(DeviceError, match="No Dask scheduler answers"):
        hn.sweep(small, {"beta": [0, 1]}, cluster=free_address(), progress=False)
    assert hn.runs() == []


def test_a_worker_with_other_code_refuses(run, monkeypatch):
    monkeypatch.setattr(specs, "versions", lambda entry: run.spec.versions | {"code": "other"})
    with pytest.raises(RunError, match="has code other"):
        cluster._check_same_code(run.folder, "there")
