"""What sweeps and searches share: they are stored, and can be queued, stopped and resumed."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from hinormer.data.cards import card
from hinormer.datasets.progress import Progress, silent
from hinormer.errors import RunError
from hinormer.experiments.named import Named
from hinormer.experiments.pools.local import LocalPool
from hinormer.experiments.pools.pool import Pool
from hinormer.experiments.progress_bar import ProgressBar
from hinormer.experiments.reuse import FinishedRuns
from hinormer.experiments.run import Run
from hinormer.tasks import task_of
from hinormer.tasks.base import Task
from hinormer.tasks.scores import Score
from hinormer.training.specs import check_same_code
from hinormer.workspace.experiments import ExperimentFolder, Plan
from hinormer.workspace.records import Status

if TYPE_CHECKING:
    import pandas as pd

MAX_RUNS = 2000


def open_pool(cluster: str | None) -> Pool:
    if cluster is None:
        return LocalPool()
    from hinormer.experiments.pools.cluster import ClusterPool

    return ClusterPool(cluster)


def reusable_runs(plan: Plan, pool: Pool, hardware: Callable[[], set[str]]) -> FinishedRuns:
    return FinishedRuns(hardware, pool.threads_per_run(1) if plan.kind == "timing" else None)


class Experiment(Named):
    folder: ExperimentFolder

    def __init__(self, folder: ExperimentFolder) -> None:
        self.folder, self.id = folder, folder.id

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id}: {self.title}, {self.status}>"

    def _repr_html_(self) -> str:
        table = self.report()
        lines = [*self.notes(), *self.failures()]
        return card(f"{self.id}: {self.title}, {self.status}", lines, list(table), table.head(60).to_numpy())

    def notes(self) -> list[str]:
        """What to know when reading its scores."""
        return list(dict.fromkeys(note for point in self.plan.points for note in point.spec.notes))

    def report(self) -> "pd.DataFrame":
        """Its results, as text."""
        raise NotImplementedError

    def notebook(self) -> bytes:
        raise RunError(f"Only a run or a sweep exports as a notebook, and {self.id} is neither.")

    @cached_property
    def plan(self) -> Plan:
        return self.folder.plan()

    @property
    def task(self) -> type[Task]:
        return task_of(self.plan.base)

    @property
    def score(self) -> Score:
        """The validation score by which the best is chosen."""
        return self.task.score(self.plan.metric)

    @property
    def status(self) -> Status:
        return self.folder.state().status

    def counts(self) -> tuple[int, int]:
        """How many of its runs have ended, and of how many."""
        raise NotImplementedError

    def runs(self) -> list[Run]:
        """Those that have finished."""
        raise NotImplementedError

    def failures(self) -> list[str]:
        """A line for each failure that resuming would try again."""
        return []

    def failed(self) -> int:
        """How many of the runs that have ended did so by failing."""
        raise NotImplementedError

    def total_failure(self) -> str | None:
        """The first cause, where runs have failed and none has finished."""
        raise NotImplementedError

    def _work(self, pool: Pool, device: str, on_done: Callable[[], None]) -> None:
        """Train what is missing."""
        raise NotImplementedError

    def summary(self) -> dict[str, Any]:
        """What `hinormer experiments --json` prints for it."""
        done, total = self.counts()
        about = {"id": self.id, "kind": self.plan.kind, "title": self.title, "status": self.status}
        return about | {"name": self.name, "note": self.note, "done": done, "runs": total, "created": self.plan.created}

    def execute(self, pool: Pool, device: str | None = None, progress: Progress = silent) -> None:
        """Train an experiment that the caller has claimed, and record how it ends."""
        self.folder.set_state(Status.RUNNING)
        try:
            self._work(
                pool, (device or self.plan.base.device).strip().lower(), lambda: progress(self.id, *self.counts())
            )
            done, total = self.counts()
            self.folder.set_state(Status.FINISHED if done >= total else Status.CANCELLED)
        except KeyboardInterrupt:
            self.folder.set_state(Status.CANCELLED)
            raise
        except Exception as error:
            self.folder.fail(error)
            raise
        finally:
            self.folder.cancel_file.unlink(missing_ok=True)

    def resume(self, device: str | None = None, cluster: str | None = None, progress: bool = True) -> Self:
        """Train what is missing, here and now. What has failed is tried again."""
        self.check_same_code()
        with self.folder.claimed_to_resume(), ProgressBar(progress) as bar, open_pool(cluster) as pool:
            self.execute(pool, device, bar)
        return self

    def check_same_code(self) -> None:
        for spec in (self.plan.base, *(point.spec for point in self.plan.points)):
            check_same_code(self.folder.title, spec)

    def cancel(self) -> None:
        """Stop after the current epochs. It can be resumed."""
        self.folder.cancel()

    def delete(self) -> None:
        """Its runs stay, since other experiments may use them."""
        self.folder.delete()

    @classmethod
    def stored(cls, plan: Plan) -> Self:
        """Nothing is trained until `resume`."""
        with ExperimentFolder.created(plan) as folder:
            folder.set_state(Status.CANCELLED)
        return cls(folder)
