"""What sweeps and searches share: they are stored, and can be queued, stopped and resumed."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from hinormer.cards import card
from hinormer.catalog import find_method
from hinormer.errors import HinormerError, RunError
from hinormer.jobs import queue
from hinormer.jobs.pool import LocalPool, Pool
from hinormer.progress import Progress, silent
from hinormer.progress_bar import ProgressBar
from hinormer.run import Run
from hinormer.specs import versions
from hinormer.store.experiments import ExperimentFolder, Plan
from hinormer.store.records import HOST, Status
from hinormer.store.runs import RunFolder

if TYPE_CHECKING:
    import pandas as pd

MAX_RUNS = 2000


def open_pool(cluster: str | None) -> Pool:
    if cluster is None:
        return LocalPool()
    from hinormer.jobs.cluster import ClusterPool

    return ClusterPool(cluster)


def finished_runs() -> dict[str, RunFolder]:
    """The workspace's finished runs, by `Spec.key`. Of twins, the oldest."""
    return {run.spec.key: run for run in RunFolder.listed() if is_whole(run)}


def is_whole(run: RunFolder) -> bool:
    with suppress(HinormerError):
        return run.state().status is Status.FINISHED and run.metrics() is not None and run.outputs_file.exists()
    return False


class Experiment:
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
    def status(self) -> Status:
        return self.folder.state().status

    @property
    def title(self) -> str:
        raise NotImplementedError

    def counts(self) -> tuple[int, int]:
        """How many of its runs have ended, and of how many."""
        raise NotImplementedError

    def runs(self) -> list[Run]:
        """Those that have finished."""
        raise NotImplementedError

    def failures(self) -> list[str]:
        """A line for each failure that resuming would try again."""
        return []

    def total_failure(self) -> str | None:
        """The first cause, where runs have failed and none has finished."""
        raise NotImplementedError

    def _work(self, pool: Callable[[], Pool], device: str, on_done: Callable[[], None]) -> None:
        """Train what is missing. `pool` is called only if something is."""
        raise NotImplementedError

    def summary(self) -> dict[str, Any]:
        """What `hinormer experiments --json` prints for it."""
        done, total = self.counts()
        about = {"id": self.id, "kind": self.plan.kind, "title": self.title, "status": self.status}
        return about | {"done": done, "runs": total, "created": self.plan.created}

    def execute(self, pool: Callable[[], Pool], device: str | None = None, progress: Progress = silent) -> None:
        """Train an experiment that the caller has claimed, and record how it ends."""
        self.folder.set_state(Status.RUNNING)
        try:
            self._work(pool, device or self.plan.base.device, lambda: progress(self.id, *self.counts()))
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
        """Train what is missing, here and now. A sweep also tries its failed points again."""
        self._check_same_code()
        with self.folder.claimed_to_resume(), ExitStack() as stack:
            bar = stack.enter_context(ProgressBar(progress))
            self.execute(lambda: stack.enter_context(open_pool(cluster)), device, bar)
        return self

    def submit(self, by: str = HOST) -> Self:
        """Leave what is missing to the app's worker."""
        self._check_same_code()
        queue.resubmit(self.folder, by)
        return self

    def _check_same_code(self) -> None:
        for spec in (self.plan.base, *(point.spec for point in self.plan.points)):
            if spec.versions != versions(find_method(spec.model)):
                raise RunError(
                    f"{self.folder.title} was begun with another version of the code or its libraries, and results "
                    "of the two must not be mixed. Start it anew."
                )

    def cancel(self) -> None:
        """Stop after the current epochs. It can be resumed."""
        queue.cancel(self.folder)

    def delete(self) -> None:
        """Its runs stay, since other experiments may use them."""
        self.folder.delete()

    @classmethod
    def stored(cls, plan: Plan) -> Self:
        """Nothing is trained until `resume` or `submit`."""
        with ExperimentFolder.created(plan) as folder:
            folder.set_state(Status.CANCELLED)
        return cls(folder)
