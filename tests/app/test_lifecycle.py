"""Runs that are queued, cancelled, killed, resumed and deleted."""

import json
import subprocess
import sys

import pytest

import hinormer as hn
from app.server.workers import start_worker
from app.workers import queue
from hinormer.errors import DataError, RunError
from hinormer.training import pipeline
from hinormer.training.loop import Trainer
from hinormer.training.specs import describe_run
from hinormer.workspace.runs import RunFolder

SHORT = {"epochs": 6, "hidden_dim": 16, "context_size": 12}
ENDLESS = SHORT | {"epochs": 100_000, "patience": 100_000}


def spec(graph, settings, preset="default"):
    return describe_run(graph, None, "hinormer", preset, settings, 0, "cpu")


@pytest.fixture
def training_worker(home):
    process = start_worker("training")
    yield process
    process.kill()
    process.wait()


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_cancelled_run_keeps_its_best_weights_and_resumes_to_the_same_result(home, small, train, preset):
    with RunFolder.created(spec(small, SHORT, preset)) as folder:
        pipeline.execute(folder, lambda epoch: epoch.epoch == 3 and folder.cancel())
    run = hn.open_run(folder.id)
    assert (run.status, run.metrics["epochs"], len(run.explain(1).tokens) > 1) == ("cancelled", 3, True)
    run.resume(progress=False)
    whole = train(small, preset=preset, **SHORT)
    assert (run.status, run.history()["validation_loss"].tolist()) == (
        "finished",
        whole.history()["validation_loss"].tolist(),
    )
    assert (run.results.logits == whole.results.logits).all()
    with pytest.raises(RunError, match="nothing to resume"):
        run.resume()
    with pytest.raises(RunError, match="nothing to cancel"):
        run.cancel()


def test_ctrl_c_in_mid_step_keeps_the_run(home, small, train, monkeypatch):
    step = Trainer.backward

    def interrupted(self, *args):
        step(self, *args)
        if len(self.history) == 2:
            raise KeyboardInterrupt
        return 0

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "backward", interrupted)
        with pytest.raises(KeyboardInterrupt):
            train(small, **SHORT)
    (run,) = hn.runs()
    assert (run.status, run.metrics["epochs"]) == ("cancelled", 2)
    with run.folder.claimed_to_resume():  # there is no checkpoint yet, so this starts over, and stops sooner
        pipeline.execute(run.folder, lambda epoch: run.cancel())
    assert run.metrics["epochs"] == 2
    assert (run.resume(progress=False).results.logits == train(small, **SHORT).results.logits).all()


def test_the_worker_takes_jobs_in_turn_and_survives_bad_ones(home, small, train, training_worker, wait_for):
    first = hn.Run(queue.submit(spec(small, ENDLESS)))
    wait_for(first.folder.history)
    dropped, deleted, broken, last = (hn.Run(queue.submit(spec(small, SHORT))) for _ in range(4))
    dropped.cancel()
    deleted.delete()
    broken.folder.artifacts_file.write_text("damaged")
    assert [run.status for run in (first, dropped, last)] == ["running", "cancelled", "queued"]
    for action in (first.delete, first.resume):
        with pytest.raises(RunError, match="is training"):
            action()
    first.cancel()
    wait_for(lambda: last.status == "finished" and not queue.waiting(RunFolder))
    assert [run.status for run in (first, dropped, broken)] == ["cancelled", "cancelled", "failed"]
    assert "damaged" in broken.summary()["message"]
    assert (last.results.logits == train(small, **SHORT).results.logits).all()


def test_a_killed_run_never_shows_as_running(home, small, training_worker, wait_for):
    run = hn.Run(queue.submit(spec(small, ENDLESS)))
    wait_for(run.folder.history)
    training_worker.kill()
    training_worker.wait()
    assert run.status == "interrupted"
    queue.resubmit(run.folder)
    assert run.status == "queued"


def test_a_run_outlives_the_app_that_started_it(home, small, wait_for):
    run = hn.Run(queue.submit(spec(small, SHORT)))
    subprocess.run([sys.executable, "-c", "from app.server.workers import *;start_worker('training')"], check=True)
    wait_for(lambda: run.status == "finished")
    assert run.metrics["epochs"] == 6


def test_a_damaged_or_newer_run_hides_no_other_and_can_be_deleted(home, small, train):
    good, scoreless, damaged, newer = (train(small, epochs=1) for _ in range(4))
    (damaged.folder.path / "spec.json").write_text("{")
    scoreless.folder.metrics_file.write_text("{")
    stored = json.loads((newer.folder.path / "spec.json").read_text())
    (newer.folder.path / "spec.json").write_text(json.dumps(stored | {"format_version": 99}))
    assert [(row["id"], row["status"]) for row in (run.summary() for run in hn.runs())] == [
        (scoreless.id, "failed"),
        (good.id, "finished"),
    ]
    with pytest.raises(DataError, match=r"format version 99.*Upgrade"):
        hn.open_run(newer.id).predictions()
    hn.open_run(damaged.id).delete()
    assert not damaged.folder.path.exists()


@pytest.mark.parametrize("name", ["..", "../graphs", "", "/", "nothing"])
def test_only_runs_can_be_opened(run, name):
    with pytest.raises(RunError, match="There is no run"):
        hn.open_run(name)
