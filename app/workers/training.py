"""The worker that trains single runs. It outlives the app until the queue is empty, so a run survives a restart."""

import logging
import time
from contextlib import suppress

from app.workers import queue
from app.workers.loop import serve, watch_parent
from hinormer.errors import RunError
from hinormer.workspace import RunFolder, State, Status

SECONDS_PER_TURN = 15
"""After this long, a run makes way for another owner's."""
_log = logging.getLogger(__name__)


def _train_one() -> bool:
    """Train the next queued run or, failing that, replay one for the Learn page. False if there is none."""
    from app.workers import replays
    from hinormer.training import check_same_code, pipeline

    for run in queue.waiting(RunFolder):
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
    return replays.serve_one()


def main(parent_id: int) -> None:
    serve("training", _train_one, watch_parent(parent_id))
