"""Kills, full disks, damaged files, and several processes on one workspace."""

import errno
import os
import shutil
import time
from pathlib import Path

import pytest
import torch

import hinormer as hn
from app.server.workers import start_worker
from app.workers import queue
from app.workers import training as worker
from benchmarks.kills import kill_and_check
from hinormer.data.storage import graph_path, read_graph
from hinormer.errors import DataError, RunError
from hinormer.training import pipeline
from hinormer.training.specs import describe_run
from hinormer.workspace import cleaning
from hinormer.workspace.imports import delete_import
from hinormer.workspace.runs import RunFolder

SHORT = {"epochs": 3, "hidden_dim": 16, "context_size": 12}


@pytest.fixture
def spec(home, small):
    return describe_run(small, None, "hinormer", "default", SHORT, 0, "cpu")


def test_kills_at_random_moments_lose_nothing(home, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        assert sum(kill_and_check(["worker", "command"]).values()) == 3
    finally:
        torch.set_num_threads(threads)


def test_a_disk_that_fills_at_any_write_loses_nothing(spec, small, train, monkeypatch):
    whole, replace, room = train(small), Path.replace, [0]

    def filling(self, target):
        room[0] -= 1
        if room[0] < 0:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return replace(self, target)

    for writes in range(100):
        room[0] = writes
        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", filling)
            try:
                train(small)
                break
            except DataError as error:
                assert "No space left" in str(error)  # noqa: PT017
        for run in hn.runs():
            assert run.status in ("finished", "interrupted")
            assert run.status == "finished" or (run.resume(progress=False).results.logits == whole.results.logits).all()
    assert 10 < writes < 99
    assert not list(whole.folder.path.parents[1].rglob(".*"))


def test_a_damaged_checkpoint_costs_only_time(spec, small, train):
    with RunFolder.created(spec) as folder:
        pipeline.execute(folder, lambda epoch: folder.cancel())
    folder.checkpoint_file.write_bytes(folder.checkpoint_file.read_bytes()[:-99])
    assert (hn.Run(folder).resume(progress=False).results.logits == train(small).results.logits).all()


def test_training_again_mends_a_damaged_graph(spec, small, train):
    graph_path(spec.data_hash).write_bytes(graph_path(spec.data_hash).read_bytes()[:-1])
    train(small)
    assert read_graph(graph_path(spec.data_hash)).node_count == small.node_count


def test_a_data_set_that_is_deleted_in_use_stays_for_its_runs_until_they_go(home, small, monkeypatch):
    graph = hn.from_tables(small, name="mine")
    own = describe_run(graph, "mine", "hinormer", "default", SHORT, 0, "cpu")
    with RunFolder.created(own) as folder:
        pipeline.execute(folder, lambda epoch: delete_import("mine"))
    assert cleaning.clean() == 0
    monkeypatch.setattr(time, "time", lambda now=time.time(): now + 4000)  # noqa: B008
    assert cleaning.clean() == 0
    assert hn.Run(folder).explain(0).sentences()
    folder.record_file.write_text(folder.record_file.read_text()[:-20])
    assert cleaning.clean() == 0
    folder.delete()
    assert cleaning.clean() > 0
    assert not graph_path(own.data_hash).exists()


def test_two_apps_workers_and_a_command_train_each_run_once(spec, small, train, wait_for):
    workers, runs = [start_worker("training") for _ in range(2)], [hn.Run(queue.submit(spec)) for _ in range(4)]
    try:
        own = train(small)
        wait_for(lambda: all(run.status == "finished" for run in runs) and not queue.waiting(RunFolder))
    finally:
        for process in workers:
            process.kill()
            process.wait()
    assert all(run.results.logits == pytest.approx(own.results.logits, abs=1e-3) for run in runs)
    assert [len(run.history()) for run in hn.runs()] == [3] * 5


def test_a_run_whose_folder_vanishes_in_training_stops_only_itself(spec):
    doomed, other = queue.submit(spec), queue.submit(spec)
    with pytest.raises(DataError, match="Cannot write"), doomed.claimed():
        pipeline.execute(doomed, lambda epoch: shutil.rmtree(doomed.path))
    assert worker._train_one()
    assert [(run.id, run.status) for run in hn.runs()] == [(other.id, "finished")]


def test_the_queue_alternates_owners_and_is_bounded(spec, monkeypatch):
    ann, bob = ([queue.submit(spec, owner).id for _ in range(3)] for owner in ("ann", "bob"))
    assert [run.id for run in queue.waiting(RunFolder)] == [
        name for pair in zip(ann, bob, strict=True) for name in pair
    ]
    with pytest.raises(RunError, match="You have 3 runs under way"):
        queue.submit(spec, "ann")
    monkeypatch.setitem(queue._LIMITS, "run", (7, 3))
    late = queue.submit(spec, "cy")
    assert queue.waiting(RunFolder)[2].id == late.id
    with pytest.raises(RunError, match="queue is full"):
        queue.submit(spec)
    assert len(hn.runs()) == 7


def test_a_long_run_makes_way_for_another_owners_and_ends_as_it_would_have(spec, small, train, monkeypatch):
    monkeypatch.setattr(worker, "SECONDS_PER_TURN", 0)
    runs, seen = [hn.Run(queue.submit(spec, owner)) for owner in ("ann", "bob")], []
    while worker._train_one():
        seen.append([len(run.history()) for run in runs])
    assert seen == [[1, 0], [1, 1], [2, 1], [2, 2], [3, 2], [3, 3]]
    assert all((run.results.logits == train(small).results.logits).all() for run in runs)
