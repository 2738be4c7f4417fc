"""Snapshots for the Learn page, recorded by the training worker whenever no run needs it."""

from contextlib import suppress
from pathlib import Path

from app.lesson.snapshots import record, snapshots_file
from app.workers import queue
from hinormer import workspace
from hinormer.errors import HinormerError, RunError, message_of
from hinormer.explain import Results
from hinormer.workspace import RunFolder, files


def _request(run: RunFolder) -> Path:
    return workspace.folder("queue/films") / run.id


def _failure(run: RunFolder) -> Path:
    return run.path / "film.failed"


def is_ready(results: Results) -> bool:
    if (failure := _failure(results.run)).exists():
        message = files.read_json(failure)
        failure.unlink(missing_ok=True)
        raise RunError(f"The training could not be replayed: {message}")
    return snapshots_file(results.run, results.metrics).exists()


def is_requested(run: RunFolder) -> bool:
    return _request(run).exists()


def request(run: RunFolder) -> None:
    _request(run).touch()


def serve_one() -> bool:
    """False if none is wanted. A run that is queued meanwhile goes first, and the replay then starts again."""
    for path in workspace.folder("queue/films").iterdir():
        run, done = RunFolder.named(path.name), True
        try:
            if metrics := run.metrics():
                done = record(Results(run, metrics), lambda: not queue.waiting(RunFolder))
        except Exception as error:
            with suppress(OSError, HinormerError):  # the run was deleted meanwhile
                files.write_json(_failure(run), message_of(error))
        if done:
            path.unlink(missing_ok=True)
        return True
    return False
