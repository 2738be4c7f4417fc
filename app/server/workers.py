"""This server's worker processes."""

import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

from app.server import gate
from app.workers import queue
from hinormer import workspace
from hinormer.experiments.pools import SHARING_CORES, lower_priority
from hinormer.workspace import ExperimentFolder, RunFolder

_started: dict[tuple[str, Path], subprocess.Popen[bytes]] = {}
_starting = threading.Lock()
_SECONDS_BETWEEN_ROUNDS = 2


def start_worker(kind: str) -> subprocess.Popen[bytes]:
    """Out of reach of the terminal's Ctrl-C. Its output goes to a log in the workspace."""
    # An installed app lies inside the library, where Python would not look for it.
    paths = os.pathsep.join(filter(None, [str(Path(__file__).resolve().parents[2]), os.environ.get("PYTHONPATH")]))
    with (workspace.folder("logs") / f"{kind}.log").open("ab") as log:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "app.workers", kind, str(os.getpid())],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env={**SHARING_CORES, **os.environ, "PYTHONPATH": paths},
            process_group=0,  # not a session of its own, between which Linux ignores priorities
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
            | getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )


def ensure(kind: str) -> None:
    """Start the worker for `training`, `layouts` or `experiments`, unless it is alive."""
    key = kind, workspace.home()
    with _starting:
        if key not in _started or _started[key].poll() is not None:
            _started[key] = start_worker(kind)
            if gate.KEYS:  # a class's pages go before one visitor's run
                lower_priority(psutil.Process(_started[key].pid), 7)


def revive() -> None:
    """Start the worker of any queue in which something waits, if it has died."""
    for kind, jobs in (("training", RunFolder), ("experiments", ExperimentFolder)):
        with suppress(OSError):  # the next round tries again
            if any(job.state().status == "queued" for job in queue.waiting(jobs)):
                ensure(kind)


def supervise() -> None:
    """For as long as the server lives, whether or not anyone is looking."""
    while True:
        time.sleep(_SECONDS_BETWEEN_ROUNDS)
        revive()
