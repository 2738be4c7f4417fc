"""A warm worker: `python -m hinormer.experiments.jobs.worker training|layouts PARENT_PID`.

A training worker outlives the app that started it until the queue is empty, so a run survives a restart.
"""

import logging
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import psutil
from filelock import FileLock, Timeout

from hinormer import workspace
from hinormer.errors import RunError
from hinormer.experiments.jobs import queue
from hinormer.experiments.jobs.processes import watch_parent
from hinormer.workspace.records import State, Status
from hinormer.workspace.runs import RunFolder

_POLL_SECONDS = 0.05
SECONDS_PER_TURN = 15
"""After this long, a run makes way for another owner's."""
_log = logging.getLogger(__name__)


def _train_one() -> bool:
    """Train the next queued run or, failing that, record a film. False if there is none."""
    from hinormer.experiments.jobs import films
    from hinormer.training import pipeline
    from hinormer.training.specs import check_same_code

    for run in queue.waiting(RunFolder):
        if not run.path.exists():
            queue.dequeue(run)
            continue
        with suppress(RunError), run.claimed() as status:
            started = time.monotonic()

            def turn_is_over() -> bool:
                return time.monotonic() - started > SECONDS_PER_TURN and queue.others_wait(run)  # noqa: B023

            try:
                if status is Status.QUEUED:
                    if run.checkpoint_file.exists():  # it may have waited through an upgrade
                        check_same_code(run.title, run.spec, single_run=True)
                    pipeline.execute(run, pause=turn_is_over)
            except Exception as error:
                _log.exception("Run %s failed", run.id)
                run.fail(error)
            if run.state() == State(Status.QUEUED) and run.checkpoint_file.exists():
                queue.enqueue(run, last=True)
            else:
                queue.dequeue(run)
            return True
    return films.serve_one()


def _serve(kind: str, serve_one: Callable[[], bool], orphaned: threading.Event) -> None:
    # One job of a kind at a time in a workspace, however many apps are open on it.
    turn = FileLock(workspace.folder("locks") / f"{kind}.worker", blocking=False)
    while True:
        with suppress(Timeout), turn:
            if serve_one():
                continue
        if orphaned.wait(_POLL_SECONDS):
            return


def main(kind: str, parent_id: str) -> None:
    orphaned = watch_parent(int(parent_id), leave_at_once=kind == "layouts")  # nobody is left to look at those
    if kind == "training":
        _serve(kind, _train_one, orphaned)
        return
    # Compiling UMAP must not slow down training or the pages.
    psutil.Process().nice(getattr(psutil, "IDLE_PRIORITY_CLASS", 19))
    from hinormer.experiments.jobs import layouts

    layouts.warm_up()
    _serve(kind, layouts.serve_one, orphaned)


if __name__ == "__main__":
    main(*sys.argv[1:])
