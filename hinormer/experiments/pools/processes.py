"""Starting our own helper processes, and counting the cores that they may use."""

import math
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from hinormer import workspace

SHARING_CORES = {"OMP_WAIT_POLICY": "PASSIVE"}
"""By default PyTorch's threads spin while they wait for each other, which triples an epoch once a core is shared."""


def start_module(
    module: str, *arguments: str, log: str, env: dict[str, str] | None = None, **streams: Any
) -> subprocess.Popen[bytes]:
    """Run `python -m module`, out of reach of the terminal's Ctrl-C. Its output goes to a log in the workspace."""
    flags = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0) | getattr(subprocess, "CREATE_NO_WINDOW", 0)
    with (workspace.folder("logs") / f"{log}.log").open("ab") as file:
        streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file, **streams}
        return subprocess.Popen(
            [sys.executable, "-P", "-m", module, *arguments],
            **streams,
            env={**SHARING_CORES, **os.environ, **(env or {})},
            process_group=0,  # not a session of its own, between which Linux ignores priorities
            creationflags=flags,
        )


def lower_priority(process: psutil.Process, niceness: int) -> None:
    process.nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", None) or max(niceness, process.nice()))


def watch_parent(process_id: int, leave_at_once: bool = False) -> threading.Event:
    """An event that is set when that process has gone."""
    orphaned = threading.Event()

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(process_id)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        if leave_at_once:
            os._exit(0)
        orphaned.set()

    threading.Thread(target=watch, daemon=True).start()
    return orphaned


def usable_cores() -> int:
    me = psutil.Process()
    cores = len(me.cpu_affinity()) if hasattr(me, "cpu_affinity") else psutil.cpu_count() or 1
    with suppress(OSError, ValueError):  # a container's quota; the file is absent elsewhere, or says "max"
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, math.ceil(quota / period))
    return cores


def chosen_threads() -> int | None:
    """The threads for each run, where the user has said."""
    text = os.environ.get("OMP_NUM_THREADS", "").strip()
    return int(text) if text.isdecimal() and int(text) else None
