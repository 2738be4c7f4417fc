"""Doing one job after another."""

import threading
from collections.abc import Callable
from contextlib import suppress

from filelock import FileLock, Timeout

from hinormer import workspace

POLL_SECONDS = 0.05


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
