"""Which finished run can stand in for one that is asked for."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache

from hinormer.errors import HinormerError
from hinormer.workspace import files
from hinormer.workspace.records import CPU, Spec, Status, threads_in
from hinormer.workspace.runs import RunFolder


def is_whole(run: RunFolder) -> bool:
    with suppress(HinormerError):
        if run.state().status is Status.FINISHED and run.metrics() is not None:
            return all(files.array_names(path) for path in (run.weights_file, run.outputs_file))
    return False


class FinishedRuns:
    """The workspace's, as they are now.

    `hardware` names what new runs would train on. It may load torch, so it is called only once a run could stand in.
    `threads` is for timings: a run on the CPU must then have had that many.
    """

    def __init__(self, hardware: Callable[[], set[str]], threads: int | None = None) -> None:
        self._hardware, self._threads = cache(hardware), threads
        self.runs = [run for run in RunFolder.listed() if is_whole(run)]
        """Newest first."""
        self._by_key: dict[str, list[RunFolder]] = {}
        for run in reversed(self.runs):
            self.add(run)

    def add(self, run: RunFolder) -> None:
        self._by_key.setdefault(run.spec.key, []).append(run)

    def find(self, spec: Spec) -> RunFolder | None:
        """The oldest with the same data, settings, seed, code and hardware."""
        return next(filter(self._on_same_hardware, self._by_key.get(spec.key, ())), None)

    def _on_same_hardware(self, run: RunFolder) -> bool:
        if not (metrics := run.metrics()):
            return False  # it has just been deleted
        threads = threads_in(metrics)
        if run.spec.device != "auto" and (run.spec.device == "cpu") != bool(threads):
            return False  # it began on one kind of device, and was resumed on another
        if threads:
            return CPU in self._hardware() and self._threads in (None, threads)
        return metrics["device"] in self._hardware()
