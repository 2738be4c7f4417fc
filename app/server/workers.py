"""This server's worker processes."""

import os
import subprocess
import threading
from pathlib import Path

import psutil

from app.server import gate
from hinormer import workspace
from hinormer.experiments.pools import lower_priority, start_module

_started: dict[tuple[str, Path], subprocess.Popen[bytes]] = {}
_starting = threading.Lock()


def start_worker(kind: str) -> subprocess.Popen[bytes]:
    # An installed app lies inside the library, where Python would not look for it.
    paths = os.pathsep.join(filter(None, [str(Path(__file__).resolve().parents[2]), os.environ.get("PYTHONPATH")]))
    return start_module("app.workers", kind, str(os.getpid()), log=kind, env={"PYTHONPATH": paths})


def ensure(kind: str) -> None:
    """Start the worker for `training`, `layouts` or `experiments`, unless it is alive."""
    key = kind, workspace.home()
    with _starting:
        if key not in _started or _started[key].poll() is not None:
            _started[key] = start_worker(kind)
            if gate.KEYS:  # a class's pages go before one visitor's run
                lower_priority(psutil.Process(_started[key].pid), 7)
