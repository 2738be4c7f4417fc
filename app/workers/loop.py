"""Doing one job after another, while the app lives."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import psutil
from filelock import FileLock, Timeout

from hinormer import workspace

POLL_SECONDS = 0.05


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


def worker_lock(kind: str) -> FileLock:
    """One worker of a kind has the cores at a time, however many apps are open on the workspace."""
    return FileLock(workspace.folder("locks") / f"{kind}.worker", blocking=False)


def serve(kind: str, serve_one: Callable[[], bool], orphaned: threading.Event) -> None:
    """Until the app has gone and `serve_one` finds nothing to do."""
    turn = worker_lock(kind)
    while True:
        with suppress(Timeout), turn:
            if serve_one():
                continue
        if orphaned.wait(POLL_SECONDS):
            return
