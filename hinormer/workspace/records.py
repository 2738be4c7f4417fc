"""What a run's JSON files hold. docs/workspace.md describes the format."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, NamedTuple

FORMAT_VERSION = 2
MAX_NAME, MAX_NOTE = 100, 1000
CPU = "CPU"
HOST = "host"
"""The owner of everything that no visitor of a shared app started."""


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


def in_local_time(moment: str) -> str:
    local = datetime.fromisoformat(moment).astimezone()
    return f"{local.day} {local:%b %H:%M}"


def threads_in(metrics: Mapping[str, Any]) -> int | None:
    """How many threads of the CPU a run had. None for a run on a GPU."""
    return int(match[1]) if (match := re.search(r"(\d+) thread", metrics.get("device", ""))) else None


class Status(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    FINISHED = "finished"
    CANCELLED = "cancelled"
    INTERRUPTED = "interrupted"
    FAILED = "failed"

    @property
    def active(self) -> bool:
        return self in (Status.QUEUED, Status.RUNNING)


@dataclass(frozen=True)
class State:
    status: Status
    message: str = ""
    """What a running run is doing, or why a failed one failed."""


@dataclass(frozen=True)
class Label:
    """What a user calls a run or an experiment. Without a name, it goes by its data, model, settings and time."""

    name: str = ""
    note: str = ""


@dataclass(frozen=True)
class Spec:
    dataset: str
    source: str | None
    """The name or path that loads the data again; None for a graph that was built in Python."""
    data_hash: str
    model: str
    preset: str
    overrides: dict[str, Any]
    settings: dict[str, Any]
    seed: int
    device: str
    versions: dict[str, str]
    created: str
    format_version: int = FORMAT_VERSION
    withheld: int = 0
    """How many of the data set's own test nodes have no label."""
    task: str | None = None
    """The name of what it predicts. Where it is None, the settings tell classes from links."""

    @property
    def test_name(self) -> str:
        return "stand-in test" if self.withheld else "test"

    @property
    def notes(self) -> list[str]:
        """What must be said wherever its test scores are shown."""
        note = (
            f"These test scores are a stand-in, and not the benchmark's: {self.withheld:,} nodes of label.dat.test "
            "have no label. The scores are on its labelled nodes or, if it has none, on a held-out fifth of label.dat. "
            "A submission holds every node of label.dat.test."
        )
        return [note] if self.withheld else []

    @property
    def design(self) -> str:
        """Equal for runs with identical data, settings and code, whatever their seeds."""
        parts = self.data_hash, self.model, self.settings, self.versions
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]

    @property
    def key(self) -> str:
        """Equal for runs of which one can stand in for the other, if they have the same hardware."""
        return f"{self.design}-{self.seed}"


class Epoch(NamedTuple):
    epoch: int
    train_loss: float
    validation_loss: float
    main_score: float
    second_score: float
    """The first two of the task's scores, on validation."""
    lr: float
    seconds: float
