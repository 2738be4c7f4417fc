"""Every run in brief, for lists. A run's files are read again only once its folder has changed."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from hinormer import workspace
from hinormer.errors import HinormerError
from hinormer.experiments import Run, is_whole
from hinormer.tasks import Task
from hinormer.workspace import RunFolder, Spec, Status

# A file system's clock is coarse, so a folder that changed this recently may change again and keep its time.
_SECONDS_TO_SETTLE = 2


@dataclass(frozen=True)
class Entry:
    id: str
    name: str
    note: str
    owner: str
    spec: Spec
    task: type[Task]
    summary: dict[str, Any]
    reads_contexts: bool
    whole: bool
    """Whether it has finished, and its files are sound."""

    @property
    def status(self) -> Status:
        return self.summary["status"]

    @property
    def has_results(self) -> bool:
        return bool(self.summary["test"]) and not self.status.active

    @cached_property
    def design(self) -> str:
        return self.spec.design

    @property
    def label(self) -> str:
        """Unlike a name, it is never another run's too."""
        return f"{self.name} · {self.id}"


_known: dict[str, tuple[float, Entry]] = {}


def _read(folder: RunFolder) -> Entry:
    run = Run(folder)
    about = (summary := run.summary())["name"], summary["note"], folder.owner
    return Entry(run.id, *about, run.spec, run.task, summary, run.reads_contexts, is_whole(folder))


def runs() -> dict[str, Entry]:
    """By id, newest first."""
    global _known
    entries, settled = [], {}
    for item in os.scandir(workspace.folder("runs")):
        with suppress(HinormerError, OSError):  # damaged, or deleted just now
            if item.name.startswith("."):
                continue
            changed, (read_at, entry) = item.stat().st_mtime, _known.get(item.path, (0, None))
            if entry is None or read_at != changed:
                entry = _read(RunFolder.named(item.name))
            entries.append(entry)
            if not entry.status.active and time.time() - changed > _SECONDS_TO_SETTLE:
                settled[item.path] = changed, entry
    _known = settled
    return {entry.id: entry for entry in sorted(entries, key=lambda entry: entry.spec.created, reverse=True)}
