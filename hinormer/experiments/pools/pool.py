"""Training many runs at once: on this machine's cores or GPUs here, and on a Dask cluster in `cluster`."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

from hinormer.errors import RunError
from hinormer.experiments.pools.hardware import hardware_for
from hinormer.experiments.pools.processes import chosen_threads, usable_cores
from hinormer.experiments.pools.worker_process import WorkerProcess
from hinormer.workspace.records import Epoch, Status
from hinormer.workspace.runs import RunFolder

KeepGoing = Callable[[Epoch], bool]
Train = Callable[[RunFolder, KeepGoing], None]
"""Trains a run that the caller has claimed, for as long as the second argument says. Its status tells how it ended."""
Task = Callable[[Train], None]

# The estimates of runs side by side may fill this much of a device.
_SHARE_OF_MEMORY = 0.8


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


@dataclass
class _Load:
    runs: int = 0
    memory: int = 0


class LocalPool(Pool):
    """One process per run, kept warm for the next. They are started when there is work for them."""

    def __init__(self) -> None:
        self.cores = usable_cores()
        super().__init__(max(self.cores, 16))
        self._lanes: list[WorkerProcess] = []
        self._idle: list[WorkerProcess] = []
        self._devices: dict[str, dict[str, int]] = {}
        self._loads: dict[str, _Load] = {}
        self._busy_threads = 0
        self._waiting: list[object] = []
        self._changed = threading.Condition()

    def __exit__(self, *_: object) -> None:
        for lane in self._lanes:
            lane.process.kill()
        super().__exit__()
        for lane in self._lanes:
            lane.close()

    def warm_up(self) -> None:
        with self._changed:
            while len(self._lanes) < min(2, self.cores):
                self._lanes.append(WorkerProcess())
                self._idle.append(self._lanes[-1])

    def threads_per_run(self, planned: int) -> int:
        # Runs side by side use cores better than threads within one do.
        return chosen_threads() or max(1, self.cores // planned)

    def width(self, device: str, threads: int) -> int:
        devices = self.devices(device)
        return max(1, self.cores // threads) if "cpu" in devices else len(devices)

    def devices(self, name: str) -> dict[str, int]:
        if name not in self._devices:
            self.warm_up()
            with self._lane() as lane:
                self._devices[name] = lane.devices(name)
        return self._devices[name]

    def train(self, run: RunFolder, device: str, threads: int, on_epoch: Callable[[Epoch], None]) -> None:
        devices = self.devices(device)
        with (
            self._cores_taken(min(threads, self.cores) if "cpu" in devices else 0),
            self._lane() as lane,
            self._device_taken(devices, lane.memory_needed(run)) as chosen,
        ):
            lane.train(run, chosen, threads, on_epoch)

    @contextmanager
    def _cores_taken(self, count: int) -> Iterator[None]:
        """First come, first served, so that no experiment can keep another waiting for long."""
        ticket = object()
        with self._changed:
            self._waiting.append(ticket)
            self._changed.wait_for(lambda: self._waiting[0] is ticket and self._busy_threads + count <= self.cores)
            self._waiting.pop(0)
            self._busy_threads += count
            self._changed.notify_all()
        try:
            yield
        finally:
            with self._changed:
                self._busy_threads -= count
                self._changed.notify_all()

    @contextmanager
    def _lane(self) -> Iterator[WorkerProcess]:
        with self._changed:
            self._idle = [lane for lane in self._idle if lane.alive]
            if not self._idle:
                self._lanes = [*(lane for lane in self._lanes if lane.alive), WorkerProcess()]
                self._idle.append(self._lanes[-1])
            lane = self._idle.pop()
        try:
            yield lane
        except BaseException:
            lane.close()  # it may be in the middle of an exchange
            raise
        with self._changed:
            self._idle.append(lane)

    @contextmanager
    def _device_taken(self, devices: dict[str, int], memory: int) -> Iterator[str]:
        """The least busy device, once the run fits beside those on it."""

        def with_room() -> list[str]:
            return [
                name
                for name, load in loads.items()
                if not load.runs or load.memory + memory <= _SHARE_OF_MEMORY * devices[name]
            ]

        with self._changed:
            loads = {name: self._loads.setdefault(name, _Load()) for name in devices}
            chosen = min(self._changed.wait_for(with_room), key=lambda name: loads[name].runs)
            loads[chosen].runs += 1
            loads[chosen].memory += memory
        try:
            yield chosen
        finally:
            with self._changed:
                loads[chosen].runs -= 1
                loads[chosen].memory -= memory
                self._changed.notify_all()
