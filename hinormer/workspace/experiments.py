"""An experiment's folder: the plan of a sweep, a search or one of the paper's tables, and which runs serve it."""

from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from hinormer.workspace import files
from hinormer.workspace.folders import JobFolder
from hinormer.workspace.records import Spec, now

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Point:
    labels: dict[str, Any]
    """What tells it from the others: the varied settings, or a table's data set and row."""
    spec: Spec
    """With the plan's first seed."""


@dataclass(frozen=True)
class Plan:
    kind: str
    """`sweep`, `search`, or the name of what `hinormer reproduce` makes."""
    base: Spec
    """The settings that the points start from."""
    points: list[Point]
    seeds: list[int]
    vary: dict[str, list[Any]] = field(default_factory=dict)
    """A sweep's values for each setting, or those that a search may choose from."""
    crossed: bool = True
    """Whether a sweep tries every combination, or changes one setting at a time."""
    trials: int = 0
    metric: str | None = None
    """The validation score by which the best is chosen. None is the main one."""
    created: str = field(default_factory=now)
    format_version: int = FORMAT_VERSION


class ExperimentFolder(JobFolder):
    noun, record_name = "experiment", "plan.json"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.journal_file = path / "optuna.journal"
        self._runs_file = path / "runs.json"

    @classmethod
    def created(cls, plan: Plan) -> AbstractContextManager["ExperimentFolder"]:
        """A new experiment, claimed by the caller."""
        return cls._created(plan.kind, asdict(plan))

    def plan(self) -> Plan:
        with self._record(FORMAT_VERSION) as stored:
            points = [Point(point["labels"], Spec(**point["spec"])) for point in stored["points"]]
            stored |= {"base": Spec(**stored["base"]), "points": points}
            return Plan(**stored)

    @property
    def kind(self) -> str:
        return self.id.rpartition("-")[0]

    def set_plan(self, plan: Plan) -> None:
        files.write_json(self.record_file, asdict(plan))

    @property
    def created_at(self) -> str:
        return self.plan().created

    def run_ids(self) -> dict[str, str]:
        """By `Spec.key`."""
        return files.read_json(self._runs_file) if self._runs_file.exists() else {}

    def set_run_ids(self, run_ids: dict[str, str]) -> None:
        files.write_json(self._runs_file, run_ids)
