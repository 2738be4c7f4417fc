"""A process that trains one run after another, and the handle by which its parent drives it.

They exchange lines of JSON over the child's stdin and stdout. The parent holds the run's claim, and the child leaves
the moment that its stdin closes, so it cannot outlive the parent.
"""

import json
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from subprocess import PIPE
from typing import Any

import psutil

from hinormer import workspace
from hinormer.errors import DeviceError, RunError, message_of
from hinormer.experiments.pools.processes import lower_priority, start_module
from hinormer.training import plugins
from hinormer.workspace.records import Epoch, Status
from hinormer.workspace.runs import RunFolder


class WorkerProcess:
    def __init__(self) -> None:
        self.process = start_module(__name__, log="lanes", stdin=PIPE, stdout=PIPE)

    @property
    def alive(self) -> bool:
        return self.process.poll() is None

    def close(self) -> None:
        self.process.kill()
        with suppress(OSError):
            self.process.communicate()

    def _ask(self, **request: Any) -> dict[str, Any]:
        assert self.process.stdin
        assert self.process.stdout
        with suppress(OSError, ValueError):
            self.process.stdin.write(json.dumps(request).encode() + b"\n")
            self.process.stdin.flush()
            return json.loads(self.process.stdout.readline())
        self.close()
        log = workspace.folder("logs") / "lanes.log"
        raise RunError(f"The process that trained it was killed, perhaps for lack of memory. See {log}.")

    def devices(self, name: str) -> dict[str, int]:
        """The devices that `name` stands for, each with its bytes of memory."""
        answer = self._ask(job="devices", name=name)
        if "error" in answer:
            raise DeviceError(answer["error"])
        return answer["result"]

    def memory_needed(self, run: RunFolder) -> int:
        """An estimate. 0 where the run cannot even be read, which training then reports."""
        return self._ask(job="memory", **_about(run)).get("result", 0)

    def train(self, run: RunFolder, device: str, threads: int, on_epoch: Callable[[Epoch], None]) -> None:
        """The child waits for `on_epoch`, so a cancel from there takes effect at exactly that epoch."""
        answer = self._ask(job="train", device=device, threads=threads, **_about(run))
        while "epoch" in answer:
            on_epoch(Epoch(*answer["epoch"]))
            answer = self._ask(job="go on")
        if "error" in answer:
            run.set_state(Status.FAILED, answer["error"])


def _about(run: RunFolder) -> dict[str, Any]:
    return {"run": str(run.path), "plugin": plugins.packed(run.spec.model)}


def _serve() -> None:
    # Whatever a library prints must not end up among the answers.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    # Someone's single run, and the pages, go first.
    lower_priority(psutil.Process(), 10)

    import traceback

    import torch
    from threadpoolctl import threadpool_limits

    from hinormer.training import pipeline
    from hinormer.training.device import devices_for

    requests: SimpleQueue[dict[str, Any]] = SimpleQueue()

    def listen() -> None:
        for line in sys.stdin:
            requests.put(json.loads(line))
        os._exit(0)

    def answer(**message: Any) -> None:
        answers.write(json.dumps(message) + "\n")

    def report(epoch: Epoch) -> None:
        answer(epoch=epoch)
        requests.get()

    # Started after the imports: on Windows, a thread that waits on stdin can block the loading of a library.
    threading.Thread(target=listen, daemon=True).start()
    while request := requests.get():
        try:
            if request["job"] == "devices":
                answer(result=devices_for(request["name"]))
                continue
            run = RunFolder(Path(request["run"]))
            plugins.unpack(run.spec.model, request["plugin"])
            if request["job"] == "memory":
                answer(result=sum(pipeline.memory_needs(run.spec).values()))
                continue
            torch.set_num_threads(request["threads"])
            with threadpool_limits(request["threads"], "blas"):
                pipeline.execute(run, report, request["device"])
            answer()
        except Exception as error:
            traceback.print_exc()
            answer(error=message_of(error))


if __name__ == "__main__":
    _serve()
