"""The app's worker for experiments.

Queued experiments run side by side and take turns at the cores. It outlives the app until they have ended.
"""

import logging
import threading
import time
from contextlib import suppress

from filelock import Timeout

from app.workers import queue
from app.workers.loop import POLL_SECONDS, watch_parent, worker_lock
from hinormer.errors import RunError
from hinormer.experiments import experiment_in
from hinormer.experiments.pools import LocalPool
from hinormer.workspace import ExperimentFolder, Status

_log = logging.getLogger(__name__)


def _serve(folder: ExperimentFolder, pool: LocalPool) -> None:
    if not folder.path.exists():
        queue.dequeue(folder)
    with suppress(RunError), folder.claimed() as status:
        try:
            if status is Status.QUEUED:
                experiment = experiment_in(folder)
                experiment.check_same_code()  # it may have waited through an upgrade
                experiment.execute(pool)
        except Exception as error:
            _log.exception("%s failed", folder.title)
            folder.fail(error)
        finally:
            queue.dequeue(folder)


def main(parent_id: int) -> None:
    orphaned, turn = watch_parent(parent_id), worker_lock("experiments")
    serving: dict[str, threading.Thread] = {}
    with LocalPool() as pool:
        pool.warm_up()
        while serving or not orphaned.is_set():
            with suppress(Timeout):
                for folder in queue.waiting(ExperimentFolder):
                    if folder.id not in serving:
                        if not turn.is_locked:
                            turn.acquire()
                        serving[folder.id] = threading.Thread(target=_serve, args=(folder, pool))
                        serving[folder.id].start()
            time.sleep(POLL_SECONDS)
            serving = {name: thread for name, thread in serving.items() if thread.is_alive()}
            if not serving:
                turn.release()
