"""The queues of runs and of experiments that the app has asked for: one file for each, named by its id.

Each holds the job's owner and its turn. An owner's jobs get one turn after another, and a newcomer's the current one,
so that owners alternate.
"""

import time
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from hinormer.errors import DataError, RunError
from hinormer.workspace import HOST, JobFolder, RunFolder, Spec, Status, files

if TYPE_CHECKING:
    from hinormer.experiments import Experiment

_Job = TypeVar("_Job", bound=JobFolder)
_LIMITS = {"run": (100, 3), "experiment": (20, 2)}
"""The most that are under way at once: in all, and for each visitor."""


class _Entry(NamedTuple):
    turn: int
    since: int
    owner: str
    id: str


def check_room(kind: type[JobFolder], owner: str) -> None:
    most, most_each = _LIMITS[kind.noun]
    owners = [entry.owner for entry in _entries(kind)]
    if len(owners) >= most:
        raise RunError(f"The queue is full, with {most} {kind.noun}s. Try again when some have ended.")
    if owner != HOST and owners.count(owner) >= most_each:
        raise RunError(f"You have {most_each} {kind.noun}s under way, which is the most. Wait for one, or stop it.")


def submit(spec: Spec, owner: str = HOST) -> RunFolder:
    check_room(RunFolder, owner)
    with RunFolder.created(spec) as run:
        run.set_owner(owner)
        enqueue(run)
    return run


def resubmit(job: JobFolder, by: str = HOST) -> None:
    check_room(type(job), by)
    with job.claimed_to_resume():
        enqueue(job)


def submit_experiment(experiment: "Experiment", by: str = HOST) -> None:
    """Leave what it lacks to the worker."""
    experiment.check_same_code()
    resubmit(experiment.folder, by)


def enqueue(job: JobFolder, last: bool = False) -> None:
    """The caller has claimed it. `last` puts it behind every other owner's next job."""
    entries, owner = _entries(type(job)), job.owner
    others = [entry for entry in entries if entry.id != job.id]
    now = min((entry.turn for entry in others), default=0)
    if last:
        turn = max({entry.owner: entry.turn for entry in reversed(others)}.values(), default=0)
    else:
        turn = max([now, *(entry.turn + 1 for entry in others if entry.owner == owner)])
    files.write_json(job.queue_file, [turn, time.time_ns(), owner])
    job.set_state(Status.QUEUED)


def _entries(kind: type[JobFolder]) -> list[_Entry]:
    entries = []
    for path in kind.queue_folder().glob("[!.]*"):
        if not kind.named(path.name).path.exists():  # its folder was removed by hand
            path.unlink(missing_ok=True)
        with suppress(DataError):  # it has just ended
            entries.append(_Entry(*files.read_json(path), path.name))  # type: ignore[call-arg]
    return sorted(entries)


def waiting(kind: type[_Job]) -> list[_Job]:
    """In their order, with any that has begun. One may have been cancelled or deleted: check once it is claimed."""
    return [kind.named(entry.id) for entry in _entries(kind)]


def others_wait(job: JobFolder) -> bool:
    owner = job.owner
    return any(entry.owner != owner for entry in _entries(type(job)))


def dequeue(job: JobFolder) -> None:
    job.queue_file.unlink(missing_ok=True)
