"""This server's worker processes."""

import subprocess
import threading
from pathlib import Path

import psutil

from app import gate
from hinormer import workspace
from hinormer.experiments.jobs.processes import lower_priority, start_worker

_started: dict[tuple[str, Path], subprocess.Popen[bytes]] = {}
_starting = threading.Lock()


def ensure(kind: str) -> None:
    """Start the worker for `training`, `layouts` or `experiments`, unless it is alive."""
    key = kind, workspace.home()
    with _starting:
        if key not in _started or _started[key].poll() is not None:
            _started[key] = start_worker(kind)
            if gate.KEYS:  # a class's pages go before one visitor's run
                lower_priority(psutil.Process(_started[key].pid), 7)
