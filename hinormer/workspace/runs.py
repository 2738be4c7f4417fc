"""A run's folder. docs/workspace.md describes its files."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from hinormer.errors import RunError
from hinormer.workspace import files, migrations
from hinormer.workspace.folders import JobFolder
from hinormer.workspace.records import FORMAT_VERSION, Epoch, Spec, Status


class RunFolder(JobFolder):
    noun, record_name = "run", "spec.json"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.history_file = path / "history.json"
        self.artifacts_file = path / "prepared.safetensors"
        self.weights_file = path / "weights.safetensors"
        self.outputs_file = path / "outputs.safetensors"
        self.checkpoint_file = path / "checkpoint.safetensors"
        self.metrics_file = path / "metrics.json"

    @classmethod
    def created(cls, spec: Spec) -> AbstractContextManager["RunFolder"]:
        """A new run, claimed by the caller."""
        return cls._created(spec.dataset, asdict(spec))

    @cached_property
    def spec(self) -> Spec:
        with self._record(FORMAT_VERSION) as stored:
            datetime.fromisoformat(stored["created"]), stored["settings"]["epochs"], dict(stored["overrides"])
            return migrations.upgrade_spec(Spec(**stored))

    def set_spec(self, spec: Spec) -> None:
        files.write_json(self.record_file, asdict(spec))
        self.spec = spec

    def arrays(self, path: Path) -> files.Arrays:
        """The artifacts, the weights or the checkpoint, whichever release wrote them."""
        return migrations.upgrade(files.read_arrays(path), self.spec)

    @property
    def created_at(self) -> str:
        return self.spec.created

    def _check_resumable(self, status: Status) -> None:
        if status is Status.FINISHED:
            raise RunError(f"Run {self.id} has finished, so there is nothing to resume.")

    def unfinished_note(self) -> str:
        """What must be said with the results of a run that did not go on to its end. Empty for any other."""
        if self.state().status is Status.FINISHED or not (metrics := self.metrics()):
            return ""
        return (
            f"This run was stopped after epoch {metrics['epochs']} of at most {self.spec.settings['epochs']}, so its "
            "scores are not those of its settings. Training it again goes on to the end."
        )

    def history(self) -> list[Epoch]:
        rows = files.read_json(self.history_file) if self.history_file.exists() else []
        with files.reading(self.history_file):
            return [Epoch(int(row["epoch"]), *map(float, [*row.values()][1:])) for row in rows]

    def set_history(self, history: Sequence[Epoch], columns: Sequence[str]) -> None:
        """`columns` names `Epoch`'s fields, in their order."""
        files.write_json(self.history_file, [dict(zip(columns, epoch, strict=True)) for epoch in history])

    def metrics(self) -> dict[str, Any] | None:
        """None until the run has results: it finished, or was stopped after at least one epoch."""
        if not self.metrics_file.exists():
            return None
        metrics = files.read_json(self.metrics_file)
        with files.reading(self.metrics_file):
            numbers = [[*metrics[side].values()][place] for side in ("validation", "test") for place in (0, 1)]
            sum([*numbers, metrics["epochs"], metrics["best_epoch"], metrics["training_seconds"]])
        return metrics
