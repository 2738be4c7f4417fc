"""Training on a Dask cluster. A run's files travel to a worker and back, so no folder need be shared."""

import secrets
import tempfile
import threading
import time
import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from hinormer.data.storage import graph_path
from hinormer.errors import DeviceError, HinormerError, RunError
from hinormer.experiments.pools.hardware import hardware_for
from hinormer.experiments.pools.local import LocalPool
from hinormer.experiments.pools.pool import Pool
from hinormer.tasks import task_of
from hinormer.training import plugins
from hinormer.training.specs import version_changes
from hinormer.workspace import files
from hinormer.workspace.records import Epoch
from hinormer.workspace.runs import RunFolder

try:
    import distributed
except ImportError:
    raise DeviceError("A cluster needs Dask. Install it with: pip install 'dask[distributed]'") from None

_SECONDS_TO_CONNECT = 10
_MOST_AT_ONCE = 1024


class ClusterPool(Pool):
    """Each of a worker's threads trains one run at a time."""

    def __init__(self, address: str) -> None:
        super().__init__(_MOST_AT_ONCE)
        try:
            self.client = distributed.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
        except (OSError, ValueError) as error:
            raise DeviceError(
                f"No Dask scheduler answers at '{address}'. Start one with `dask scheduler`, and give the address "
                "that it prints."
            ) from error
        try:
            self.client.wait_for_workers(1, timeout=_SECONDS_TO_CONNECT)
        except TimeoutError:
            self.client.close()
            raise DeviceError(f"The cluster has no workers. Start some with `dask worker {address}`.") from None
        self._graphs: dict[str, distributed.Future] = {}
        self._sending = threading.Lock()

    def __exit__(self, *_: object) -> None:
        self.client.close()
        super().__exit__()

    def hardware(self, device: str) -> set[str]:
        """A worker that lacks the device fails its own runs, and does not count here."""
        answers = self.client.run(hardware_for, device, on_error="ignore")
        return {name for names in answers.values() for name in names}

    def width(self, device: str, threads: int) -> int:
        return max(1, sum(self.client.nthreads().values()))

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> "distributed.Future":
        with self._sending, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.client.submit(function, *arguments, pure=False)

    def train(self, run: RunFolder, device: str, threads: int, on_epoch: Callable[[Epoch], None]) -> None:
        data_hash = run.spec.data_hash
        if data_hash not in self._graphs:
            # As a task and not scattered, so that the scheduler can make it again when a worker dies.
            self._graphs[data_hash] = self._submit(bytes, graph_path(data_hash).read_bytes())
        topic, history = f"hinormer-{secrets.token_hex(8)}", run.history()
        epochs: SimpleQueue[Epoch] = SimpleQueue()
        stop = distributed.Event(topic, self.client)
        self.client.subscribe_topic(topic, lambda event: epochs.put(Epoch(*event[1])))
        future = self._submit(
            _train_there, _read(run), self._graphs[data_hash], device, threads, topic, plugins.packed(run.spec.model)
        )
        try:
            while not future.done():
                try:
                    epoch = epochs.get(timeout=0.02)
                except Empty:
                    continue
                # After a worker's death, another starts again from where this call did.
                history = [*history[: epoch.epoch - 1], epoch]
                run.set_history(history, task_of(run.spec).history_columns())
                on_epoch(epoch)
                if run.cancel_file.exists():
                    stop.set()
            _write(run, future.result())
        except distributed.KilledWorker:
            raise RunError("Each worker that tried it died, perhaps for lack of memory.") from None
        except HinormerError as error:
            raise RunError(str(error)) from error
        except Exception as error:
            raise RunError(f"The cluster could not train it: {error!r}") from error
        finally:
            run.cancel_file.unlink(missing_ok=True)
            if self.client.status == "running":
                self.client.unsubscribe_topic(topic)
                stop.clear()


def _travelling(run: RunFolder) -> list[Path]:
    """In the order of writing: the metrics say that the results are whole, and the status that the run has ended."""
    results = run.artifacts_file, run.checkpoint_file, run.weights_file, run.outputs_file, run.history_file
    return [run.record_file, *results, run.metrics_file, run.status_file]


def _read(run: RunFolder) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in _travelling(run) if path.exists()}


def _write(run: RunFolder, contents: dict[str, bytes]) -> None:
    run.metrics_file.unlink(missing_ok=True)
    for path in _travelling(run):
        if path.name in contents:
            files.write_bytes(path, contents[path.name])
    if run.checkpoint_file.name not in contents:
        run.checkpoint_file.unlink(missing_ok=True)


_starting = threading.Lock()


@cache
def _workers_pool() -> LocalPool:
    """Runs in a worker's threads would share PyTorch's random state, so each gets a process here too."""
    return LocalPool()


def _train_there(
    contents: dict[str, bytes], graph: bytes, device: str, threads: int, topic: str, plugin: str | None
) -> dict[str, bytes]:
    with _starting:
        pool = _workers_pool()
    worker, stop, looked = distributed.get_worker(), distributed.Event(topic, distributed.get_client()), 0.0

    def on_epoch(epoch: Epoch) -> None:
        nonlocal looked
        worker.log_event(topic, list(epoch))
        if time.monotonic() - looked > 0.1:
            looked = time.monotonic()
            if stop.is_set():
                run.cancel_file.touch()

    with tempfile.TemporaryDirectory() as folder:
        run = RunFolder(Path(folder))
        _write(run, contents)
        with _starting:
            plugins.unpack(run.spec.model, plugin)
        _check_same_code(run, worker.address)
        if not graph_path(run.spec.data_hash).exists():
            files.write_bytes(graph_path(run.spec.data_hash), graph)
        pool.train(run, device, threads, on_epoch)
        return _read(run)


def _check_same_code(run: RunFolder, address: str) -> None:
    if changes := version_changes(run.spec, any_build=True):
        raise RunError(f"The worker {address} has {changes}. Install the same on every machine.")
