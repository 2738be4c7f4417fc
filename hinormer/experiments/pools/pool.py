"""What every pool does: take tasks in turn, follow their epochs, and stop them."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Self

from hinormer.errors import RunError
from hinormer.experiments.pools.hardware import chosen_threads, hardware_for
from hinormer.workspace.records import Epoch, Status
from hinormer.workspace.runs import RunFolder

KeepGoing = Callable[[Epoch], bool]
Train = Callable[[RunFolder, KeepGoing], None]
"""Trains a run that the caller has claimed, for as long as the second argument says. Its status tells how it ended."""
Task = Callable[[Train], None]


class Pool:
    """Use it as a context manager. Several threads may call `run`, and their tasks then take turns."""

    def __init__(self, most_at_once: int) -> None:
        self._threads = ThreadPoolExecutor(most_at_once)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown(cancel_futures=True)

    def threads_per_run(self, planned: int) -> int:
        return chosen_threads() or 1

    def hardware(self, device: str) -> set[str]:
        """What its runs would train on."""
        return hardware_for(device)

    def width(self, device: str, threads: int) -> int:
        """How many runs can train at once."""
        raise NotImplementedError

    def train(self, run: RunFolder, device: str, threads: int, on_epoch: Callable[[Epoch], None]) -> None:
        raise NotImplementedError

    def run(
        self,
        tasks: Iterable[Task],
        device: str,
        planned: int,
        on_done: Callable[[], None],
        stop: Callable[[], bool] = bool,
        alone: bool = False,
    ) -> None:
        """Do the tasks, until `stop` says so. On that or on Ctrl-C, each run is cancelled after its epoch.

        The threads of each run follow from the `planned` number of runs, finished ones included, so that resuming
        does not change results. `alone` trains one at a time.
        """
        threads, aborted = self.threads_per_run(1 if alone else planned), threading.Event()
        pending: set[Future[None]] = set()

        def stopping() -> bool:
            return aborted.is_set() or stop()

        def train(run: RunFolder, keep_going: KeepGoing) -> None:
            def on_epoch(epoch: Epoch) -> None:
                if stopping() or not keep_going(epoch):
                    run.cancel_file.touch()

            run.set_state(Status.RUNNING, "Starting")
            try:
                self.train(run, device, threads, on_epoch)
            except RunError as error:
                run.set_state(Status.INTERRUPTED if aborted.is_set() else Status.FAILED, str(error))

        def attempt(task: Task) -> None:
            if not stopping():
                task(train)

        def await_fewer_than(count: int) -> None:
            while len(pending) >= count:
                # With a timeout, since Windows does not deliver Ctrl-C to an endless wait.
                for future in wait(pending, 0.5, FIRST_COMPLETED).done:
                    pending.remove(future)
                    future.result()
                    on_done()

        try:
            for task in tasks:
                width = self.width(device, threads)
                await_fewer_than(1 if alone else width)
                if stopping():
                    break
                pending.add(self._threads.submit(attempt, task))
            await_fewer_than(1)
        except BaseException:
            aborted.set()
            wait(pending)
            raise
