"""A process that trains one run after another, and the handle by which its parent drives it.

Each is a loky executor of its own, since one killed process breaks a whole executor. The parent holds the run's claim.
"""

import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import loky
import psutil

from hinormer import workspace
from hinormer.errors import DeviceError, RunError, message_of
from hinormer.experiments.pools.hardware import SHARING_CORES, lower_priority
from hinormer.training import plugins
from hinormer.workspace.records import Epoch, Status
from hinormer.workspace.runs import RunFolder

_NO_RESTARTS = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}
"""loky would take a graph that is kept warm for a leak."""
_starting = threading.Lock()
_parent: Connection
"""In the child: where it reports each epoch."""


class _JobError(Exception):
    """Carries a job's error as text, since not every exception can be pickled."""


@contextmanager
def _safe_path() -> Iterator[None]:
    """Or the processes that loky starts would import a random.py from the user's folder. Not all take an `env`."""
    with _starting:
        before = os.environ.get("PYTHONSAFEPATH")
        os.environ["PYTHONSAFEPATH"] = before or "1"
        try:
            yield
        finally:
            if not before:
                del os.environ["PYTHONSAFEPATH"]


class WorkerProcess:
    def __init__(self) -> None:
        self._log = workspace.folder("logs") / "pool.log"
        self._epochs, self._childs_end = multiprocessing.Pipe()
        self._lifeline = multiprocessing.Pipe(duplex=False)
        # A Dask worker is a daemon, which may have no children lest they outlive it. These cannot.
        multiprocessing.current_process().daemon = False
        with _safe_path():
            self._executor = loky.ProcessPoolExecutor(
                1,
                initializer=_start,
                initargs=(self._childs_end, self._lifeline[0], self._log),
                env={**SHARING_CORES, **os.environ, **_NO_RESTARTS},
            )
            self._submit(int)  # starts it

    @property
    def alive(self) -> bool:
        return not (sent := self._submit(int)).done() or sent.exception() is None

    def close(self) -> None:
        calls = self._executor._call_queue
        self._executor.shutdown(kill_workers=True)
        # loky leaves this thread to free the semaphores. Cut off by the program's end, it has them reported as leaked.
        if calls and calls._thread:
            calls._thread.join(5)

    def _submit(self, job: Callable[..., Any], *arguments: Any) -> Future[Any]:
        try:
            return self._executor.submit(_attempt, job, *arguments)
        except RuntimeError as error:  # it is broken or closed
            refused: Future[Any] = Future()
            refused.set_exception(error)
            return refused

    def _result(self, future: Future[Any]) -> Any:
        try:
            return future.result()
        except RuntimeError:
            message = f"The process that trained it was killed, perhaps for lack of memory. See {self._log}."
            raise RunError(message) from None

    def devices(self, name: str) -> dict[str, int]:
        """The devices that `name` stands for, each with its bytes of memory."""
        try:
            return self._result(self._submit(_devices, name))
        except _JobError as error:
            raise DeviceError(str(error)) from None

    def memory_needed(self, run: RunFolder) -> int:
        """An estimate. 0 where the run cannot even be read, which training then reports."""
        with suppress(_JobError):
            return self._result(self._submit(_memory_needed, run, plugins.packed(run.spec.model)))
        return 0

    def train(self, run: RunFolder, device: str, threads: int, on_epoch: Callable[[Epoch], None]) -> None:
        """The child waits for `on_epoch`, so a cancel from there takes effect at exactly that epoch."""
        future = self._submit(_train, run, plugins.packed(run.spec.model), device, threads)
        future.add_done_callback(lambda _: self._childs_end.send(None))
        while epoch := self._epochs.recv():
            on_epoch(epoch)
            self._epochs.send(None)
        try:
            self._result(future)
        except _JobError as error:
            run.set_state(Status.FAILED, str(error))


def _start(parent: Connection, lifeline: Connection, log: Path) -> None:
    global _parent
    _parent = parent
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C, the parent stops the run after its epoch
    with log.open("ab") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    lower_priority(psutil.Process(), 10)  # someone's single run, and the pages, go first
    import hinormer.training.pipeline  # noqa: F401

    def leave_with_parent() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(0)

    threading.Thread(target=leave_with_parent, daemon=True).start()


def _attempt(job: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return job(*arguments)
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        raise _JobError(message_of(error)) from None


def _devices(name: str) -> dict[str, int]:
    from hinormer.training.device import devices_for

    return devices_for(name)


def _memory_needed(run: RunFolder, plugin: str | None) -> int:
    from hinormer.training.pipeline import memory_needs

    plugins.unpack(run.spec.model, plugin)
    return sum(memory_needs(run.spec).values())


def _train(run: RunFolder, plugin: str | None, device: str, threads: int) -> None:
    import torch
    from threadpoolctl import threadpool_limits

    from hinormer.training.pipeline import execute

    def report(epoch: Epoch) -> None:
        _parent.send(epoch)
        _parent.recv()

    plugins.unpack(run.spec.model, plugin)
    torch.set_num_threads(threads)
    with threadpool_limits(threads, "blas"):
        execute(run, report, device)
