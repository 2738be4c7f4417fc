"""The app's worker for experiments: `python -m hinormer.experiments.worker PARENT_PID`.

Queued experiments run side by side and take turns at the cores. It outlives the app until they have ended.
"""

import logging
import sys
import threading
import time
from contextlib import suppress

from filelock import FileLock, Timeout

from hinormer import workspace
from hinormer.errors import RunError
from hinormer.experiments.jobs import queue
from hinormer.experiments.jobs.pool import LocalPool
from hinormer.experiments.jobs.processes import watch_parent
from hinormer.experiments.kinds import experiment_in
from hinormer.workspace.experiments import ExperimentFolder
from hinormer.workspace.records import Status

_POLL_SECONDS = 0.05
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


def main(parent_id: str) -> None:
    orphaned = watch_parent(int(parent_id))
    # One worker at a time has the cores, however many apps are open on the workspace.
    turn = FileLock(workspace.folder("locks") / "experiments.worker", blocking=False)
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
            time.sleep(_POLL_SECONDS)
            serving = {name: thread for name, thread in serving.items() if thread.is_alive()}
            if not serving:
                turn.release()


if __name__ == "__main__":
    main(*sys.argv[1:])
