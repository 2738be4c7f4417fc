import json
import os
import shlex
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import psutil
import pytest
import torch
from threadpoolctl import threadpool_limits

import hinormer as hn
from app.server.workers import start_worker
from app.workers import queue
from hinormer.errors import DeviceError, RunError, SettingsError
from hinormer.experiments import grids
from hinormer.experiments.estimate import estimate
from hinormer.experiments.sweep import Sweep
from hinormer.models.hinormer.settings import HINormerSettings
from hinormer.training import specs
from hinormer.workspace import files

ENDLESS = {"epochs": 100_000, "patience": 100_000}


def planned(graph, vary, repeat=1, **settings):
    base = specs.describe_run(graph, None, "hinormer", "default", {"hidden_dim": 16} | settings, 0, "cpu")
    return grids.plan_sweep(base, vary, repeat)


def test_a_point_equals_the_same_run_trained_alone_with_the_same_threads(experiments, small, train):
    (point,) = (run for run in experiments["grid"].runs(3) if run.spec.seed == 1)
    before, threads = torch.get_num_threads(), int(point.metrics["device"].split()[1].strip("("))
    try:
        torch.set_num_threads(threads)
        with threadpool_limits(threads, "blas"):
            alone = train(replace(small), beta=1, heads=2, seed=1)
    finally:
        torch.set_num_threads(before)
    assert np.array_equal(alone.results.logits, point.results.logits)


def test_the_best_point_follows_validation_whatever_the_test_says(home, small, train):
    sweep = Sweep.of(planned(small, {"beta": [0, 1, 2]}, epochs=3, context_size=12))
    for beta, validation, test in ((0, 0.5, 0.9), (1, 0.7, 0.1), (2, 0.6, 0.99)):
        run = train(small, beta=beta)
        scores = {"validation": {"micro_f1": validation, "macro_f1": 0}, "test": {"micro_f1": test, "macro_f1": 0}}
        files.write_json(run.folder.metrics_file, run.metrics | scores)
    assert sweep.resume(progress=False).best == {"beta": 1}
    assert sweep.table()["best"].tolist() == [False, True, False]


def test_runs_are_reused_only_with_the_same_data_settings_seed_and_code(home, small, train, monkeypatch):
    train(small, beta=1)

    def reused(graph=small, repeat=1, epochs=3):
        return estimate(planned(graph, {"beta": [0, 1]}, repeat, epochs=epochs, context_size=12)).reused

    assert (reused(), reused(repeat=3), reused(epochs=4), reused(hn.generate_demo(200, seed=1))) == (1, 1, 0, 0)
    sweep = Sweep.of(planned(small, {"beta": [0, 1]}, epochs=3, context_size=12))
    monkeypatch.setattr(specs, "_TRAINING_CODE", specs._TRAINING_CODE[1:])
    specs.versions.cache_clear()
    try:
        assert reused() == 0
        with pytest.raises(RunError, match="another version of the code"):
            sweep.resume()
    finally:
        specs.versions.cache_clear()


def test_a_failed_point_stops_nothing_and_widening_trains_only_what_is_new(home, small, quick):
    sweep = hn.sweep(small, {"lr": [1e-3, 1]}, **quick | {"weight_decay": 10, "epochs": 20})
    assert (sweep.status, sweep.table()["failed"].tolist(), sweep.best) == ("finished", [0, 1], {"lr": 1e-3})
    assert "lr=1: 1 of 1 seeds failed. Training diverged" in sweep.failures()[0]
    assert "failed" in [trace.name for trace in hn.plots.sensitivity(sweep).data]

    before = {run.id for run in hn.runs()}
    sweep.widen({"lr": [1e-4], "beta": [0]}).resume(progress=False)
    assert sweep.table()[["lr", "beta"]].to_numpy().tolist() == [
        [lr, beta] for lr in (1e-4, 1e-3, 1) for beta in (0, 1)
    ]
    assert len({run.id for run in hn.runs()} - before) == 4

    sweep.runs()[0].delete()
    assert sweep.counts() == (5, 6)


def test_the_same_request_finds_the_same_sweep_and_trains_nothing(experiments, small, quick):
    count = len(hn.runs())
    again = hn.sweep(small, {"beta": np.array([1.0, 0.0]), "heads": range(1, 3)}, repeat=2, **quick)
    assert (again.id, len(hn.runs())) == (experiments["grid"].id, count)


def test_settings_that_are_valid_only_together_are_accepted(small):
    vary, fixed = {"hidden_dim": [48, 96]}, {"heads": 3}
    plan = planned(small, vary, **fixed | grids.start_of(HINormerSettings, "default", vary, fixed))
    assert [point.spec.overrides for point in plan.points] == [{"hidden_dim": n, "heads": 3} for n in (48, 96)]


@pytest.mark.parametrize(
    "vary", [{"beta": "0,1"}, {"beta": 1}, {"epochs": range(1, 10**12)}, {"layers": [1.5]}], ids=str
)
def test_bad_values_are_refused(home, small, vary):
    with pytest.raises(SettingsError):
        hn.sweep(small, vary)
    assert hn.list_experiments() == []


def test_an_absent_device_is_refused_before_any_run(home, small):
    with pytest.raises(DeviceError, match="cuda:99"):
        hn.sweep(small, {"beta": [0, 1]}, device="cuda:99", progress=False)
    assert hn.runs() == []


def test_a_newer_format_is_refused_by_name(home, small):
    sweep = Sweep.of(planned(small, {"beta": [0]}))
    files.write_json(sweep.folder.record_file, files.read_json(sweep.folder.record_file) | {"format_version": 99})
    with pytest.raises(hn.HinormerError, match=f"{sweep.id} has format version 99"):
        hn.open_experiment(sweep.id).resume()
    assert hn.list_experiments() == []


def test_a_killed_command_takes_its_workers_along_and_resumes_to_the_unbroken_result(home, wait_for, tmp_path):
    words = shlex.split("-m hinormer sweep demo --vary beta=0,1,2,4 --set epochs=12 --set hidden_dim=16 --json")
    process = psutil.Popen([sys.executable, *words], stdout=subprocess.DEVNULL)
    wait_for(lambda: any(run.folder.history() for run in hn.runs()))
    children = process.children()
    process.kill()
    process.wait()
    wait_for(lambda: not any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in children))
    (sweep,) = hn.list_experiments()
    assert (len(children) > 0, sweep.status, [run for run in hn.runs() if run.status.active]) == (
        True,
        "interrupted",
        [],
    )

    resumed = sweep.resume(progress=False).points()
    elsewhere = os.environ | {"HINORMER_HOME": str(tmp_path / "other")}
    unbroken = json.loads(subprocess.run([sys.executable, *words], env=elsewhere, capture_output=True).stdout)["points"]
    assert [point["test"] for point in resumed] == [point["test"] for point in unbroken]


@pytest.mark.skipif(sys.platform == "win32", reason="signals")
def test_ctrl_c_keeps_the_runs(home, wait_for):
    words = shlex.split("-m hinormer sweep demo --vary beta=0,1 --set epochs=99999 --set patience=99999")
    process = subprocess.Popen(
        [sys.executable, *words],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    wait_for(lambda: any(run.folder.history() for run in hn.runs()))
    process.send_signal(signal.SIGINT)
    assert b"hinormer resume sweep-" in process.communicate(timeout=60)[1]
    assert {job.status for job in (*hn.runs(), *hn.list_experiments())} == {"cancelled"}


def test_the_apps_worker_shares_the_cores_and_outlives_a_killed_process(home, small, wait_for):
    """An endless sweep keeps no single run waiting, and a killed point fails alone."""
    queue.submit_experiment(endless := Sweep.of(planned(small, {"beta": [0, 1]}, **ENDLESS)))
    workers = [start_worker(kind) for kind in ("experiments", "training")]
    try:
        wait_for(lambda: any(run.folder.history() for run in hn.runs()))
        single = queue.submit(planned(small, {}, epochs=3).base)
        wait_for(lambda: single.state().status == "finished")
        assert endless.status == "running"

        queue.submit_experiment(short := Sweep.of(planned(small, {"beta": [0, 1, 2]}, epochs=2)))
        wait_for(lambda: short.status != "queued")
        endless.cancel()
        wait_for(lambda: (endless.status, short.status) == ("cancelled", "finished"))
        assert len(short.runs()) == 3

        before = sum(len(cell.run.history()) for cell in endless.cells() if cell.run)
        queue.submit_experiment(endless)
        wait_for(lambda: sum(len(cell.run.history()) for cell in endless.cells() if cell.run) > before)
        for child in psutil.Process(workers[0].pid).children():
            child.kill()
        assert "killed" in wait_for(endless.failures)[0]
        assert workers[0].poll() is None
    finally:
        for worker in workers:
            worker.kill()
            worker.wait()
