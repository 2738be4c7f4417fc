"""Training on this machine's cores or GPUs."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from hinormer.experiments.pools.hardware import chosen_threads, usable_cores
from hinormer.experiments.pools.pool import Pool
from hinormer.experiments.pools.worker_process import WorkerProcess
from hinormer.workspace.records import Epoch
from hinormer.workspace.runs import RunFolder

# The estimates of runs side by side may fill this much of a device.
_SHARE_OF_MEMORY = 0.8


@dataclass
class _Load:
    runs: int = 0
    memory: int = 0


class LocalPool(Pool):
    """One process per run, kept warm for the next. They are started when there is work for them."""

    def __init__(self) -> None:
        self.cores = usable_cores()
        super().__init__(max(self.cores, 16))
        self._processes: list[WorkerProcess] = []
        self._idle: list[WorkerProcess] = []
        self._devices: dict[str, dict[str, int]] = {}
        self._loads: dict[str, _Load] = {}
        self._busy_threads = 0
        self._waiting: list[object] = []
        self._changed = threading.Condition()

    def __exit__(self, *_: object) -> None:
        for process in self._processes:
            process.close()
        super().__exit__()

    def warm_up(self) -> None:
        with self._changed:
            while len(self._processes) < min(2, self.cores):
                self._processes.append(WorkerProcess())
                self._idle.append(self._processes[-1])

    def threads_per_run(self, planned: int) -> int:
        # Runs side by side use cores better than threads within one do.
        return chosen_threads() or max(1, self.cores // planned)

    def width(self, device: str, threads: int) -> int:
        devices = self.devices(device)
        return max(1, self.cores // threads) if "cpu" in devices else len(devices)

    def devices(self, name: str) -> dict[str, int]:
        if name not in self._devices:
            self.warm_up()
            with self._process() as process:
                self._devices[name] = process.devices(name)
        return self._devices[name]

    def train(self, run: RunFolder, device: str, threads: int, on_epoch: Callable[[Epoch], None]) -> None:
        devices = self.devices(device)
        with (
            self._cores_taken(min(threads, self.cores) if "cpu" in devices else 0),
            self._process() as process,
            self._device_taken(devices, process.memory_needed(run)) as chosen,
        ):
            process.train(run, chosen, threads, on_epoch)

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
    def _process(self) -> Iterator[WorkerProcess]:
        with self._changed:
            self._idle = [process for process in self._idle if process.alive]
            if not self._idle:
                self._processes = [*(process for process in self._processes if process.alive), WorkerProcess()]
                self._idle.append(self._processes[-1])
            process = self._idle.pop()
        try:
            yield process
        except BaseException:
            process.close()  # it may be in the middle of an exchange
            raise
        with self._changed:
            self._idle.append(process)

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
