"""A sweep: ordinary runs for each of some points and seeds."""

import math
import statistics
import threading
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

from hinormer.errors import DataError, HinormerError, RunError
from hinormer.experiments import grids
from hinormer.experiments.experiment import Experiment, reusable_runs
from hinormer.experiments.pools.pool import Pool, Train
from hinormer.experiments.reuse import is_whole
from hinormer.experiments.run import Run
from hinormer.tasks import SCORES, task_of
from hinormer.tasks.scores import Score
from hinormer.workspace.experiments import ExperimentFolder, Plan
from hinormer.workspace.records import Spec, State, Status, now
from hinormer.workspace.runs import RunFolder

if TYPE_CHECKING:
    import pandas as pd

SPLITS = ("validation", "test")
LOSS = Score("loss", "loss", "On validation, at the epoch that was kept.", percent=False, lower_is_better=True)


@dataclass(frozen=True)
class Cell:
    """One point with one seed."""

    point: int
    seed: int
    run: RunFolder | None
    state: State
    metrics: dict[str, Any] | None
    """Only of a finished run: a stopped one's scores are not those of its settings."""


def over_seeds(scores: Sequence[dict[str, float]]) -> tuple[dict[str, float] | None, dict[str, float] | None]:
    """The mean and the standard deviation of each score that all have, where there are enough."""
    shared = [key for key in (scores[0] if scores else ()) if all(key in row for row in scores)]
    columns = {key: [row[key] for row in scores] for key in shared}
    return (
        {key: statistics.fmean(values) for key, values in columns.items()} if scores else None,
        {key: statistics.stdev(values) for key, values in columns.items()} if len(scores) > 1 else None,
    )


def spread_text(mean: Mapping[str, float] | None, spread: Mapping[str, float] | None) -> str:
    """The two main scores."""
    parts = (
        SCORES[key].cell(value) + (f" ± {SCORES[key].cell(spread[key])}" if spread else "")
        for key, value in list((mean or {}).items())[:2]
    )
    return " / ".join(parts)


def scores_note(spec: Spec) -> str:
    return f"{task_of(spec).scores_note()}, as mean ± standard deviation over seeds."


def wanted_specs(plan: Plan) -> dict[str, Spec]:
    """By key, seed after seed, so that a whole curve shows early. Equal points share their runs."""
    specs = (replace(point.spec, seed=seed) for seed in plan.seeds for point in plan.points)
    return {spec.key: spec for spec in specs}


class Sweep(Experiment):
    def __init__(self, folder: ExperimentFolder) -> None:
        super().__init__(folder)
        self._finished: dict[str, dict[str, Any] | None] = {}
        self._losses: dict[str, float] = {}

    @classmethod
    def of(cls, plan: Plan) -> Self:
        """The stored sweep with this very plan, or a new one."""

        def identity(of: Plan) -> object:
            return of.seeds, of.base.preset, of.base.device, [(p.labels, p.spec.design) for p in of.points]

        for folder in ExperimentFolder.listed():
            if folder.kind == plan.kind and identity(folder.plan()) == identity(plan):
                return cls(folder)
        return cls.stored(plan)

    @property
    def title(self) -> str:
        plan = self.plan
        what = (" x " if plan.crossed else ", ").join(plan.vary) or "seeds"
        fixed = grids.describe({key: v for key, v in plan.base.overrides.items() if key not in plan.vary})
        return f"{what} of {plan.base.model} ({plan.base.preset}{fixed and ', '}{fixed}) on {plan.base.dataset}"

    @cached_property
    def _designs(self) -> list[str]:
        return [point.spec.design for point in self.plan.points]

    def cells(self) -> list[Cell]:
        """Point after point."""
        run_ids = self.folder.run_ids()
        return [
            self._cell(number, seed, run_ids.get(f"{design}-{seed}"))
            for number, design in enumerate(self._designs)
            for seed in self.plan.seeds
        ]

    def _cell(self, point: int, seed: int, run_id: str | None) -> Cell:
        if run_id is None or not (run := RunFolder.named(run_id)).path.exists():
            return Cell(point, seed, None, State(Status.QUEUED), None)
        if run_id not in self._finished:
            if (state := run.state()).status is not Status.FINISHED:
                return Cell(point, seed, run, state, None)
            if not is_whole(run):
                return Cell(point, seed, run, State(Status.FAILED, f"The files of run {run_id} are damaged."), None)
            self._finished[run_id] = run.metrics()
        return Cell(point, seed, run, State(Status.FINISHED), self._finished[run_id])

    def counts(self) -> tuple[int, int]:
        cells = self.cells()
        return sum(cell.state.status in (Status.FINISHED, Status.FAILED) for cell in cells), len(cells)

    def failed(self) -> int:
        return sum(cell.state.status is Status.FAILED for cell in self.cells())

    @property
    def scores(self) -> list[Score]:
        """What its points can be compared by."""
        return [*self.task.scores, LOSS]

    def score_named(self, metric: str | None) -> Score:
        return LOSS if metric == LOSS.key else self.task.score(metric) if metric else self.score

    def _loss(self, cell: Cell) -> float:
        if not (cell.run and cell.metrics):
            return math.nan
        if cell.run.id not in self._losses:
            self._losses[cell.run.id] = math.nan
            with suppress(DataError):
                kept = (epoch for epoch in cell.run.history() if epoch.epoch == cell.metrics["best_epoch"])
                self._losses[cell.run.id] = next((epoch.validation_loss for epoch in kept), math.nan)
        return self._losses[cell.run.id]

    def differences(self, metric: str | None = None, split: str = "validation") -> "pd.DataFrame":
        """Each point's mean difference from the preset over the seeds that both have, with its 95% interval.

        Where the sweep leaves out the preset's value, the first point stands in. `reference` is that point's row.
        """
        from hinormer.experiments.differences import paired

        return self._labels().join(paired(self.plan, self.seed_table(), self.score_named(metric), split))

    def verdicts(self, metric: str | None = None) -> list[str]:
        """A sentence for each curve, on whether its setting matters."""
        from hinormer.experiments.differences import verdicts

        return verdicts(self.plan, self.seed_table(), self.score_named(metric))

    def runs(self, point: int | None = None) -> list[Run]:
        """The finished runs, of all points or of one."""
        folders = {c.run.id: c.run for c in self.cells() if c.run and c.metrics and point in (None, c.point)}
        return [Run(folder) for folder in folders.values()]

    def points(self, metric: str | None = None) -> list[dict[str, Any]]:
        """What `hinormer sweep --json` prints. Scores are means over the finished seeds, or None.

        `best` goes by the validation score `metric`.
        """
        cells, size, points = self.cells(), len(self.plan.seeds), []
        for number, point in enumerate(self.plan.points):
            own = cells[number * size : (number + 1) * size]
            metrics = [cell.metrics for cell in own if cell.metrics]
            row: dict[str, Any] = {"settings": point.labels, "seeds": len(metrics)}
            for split in SPLITS:
                row[split], row[f"{split}_sd"] = over_seeds([each[split] for each in metrics])
            for key in ("training_seconds", "seconds_per_epoch", "inference_seconds"):
                row[key] = statistics.fmean(each[key] for each in metrics) if metrics else None
            losses = [loss for loss in map(self._loss, own) if not math.isnan(loss)]
            row["validation_loss"] = statistics.fmean(losses) if losses else None
            row["runs"] = [cell.run.id for cell in own if cell.run and cell.metrics]
            row["failures"] = [cell.state.message for cell in own if cell.state.status is Status.FAILED]
            points.append(row)
        return self._with_best(points, metric)

    def _merit(self, metric: str | None, point: dict[str, Any]) -> tuple[float, ...]:
        """The other scores break ties: with 20 destinations or fewer, Recall@20 is always 1."""
        score, loss = self.score_named(metric), point["validation_loss"]
        first = (point["validation"] | {LOSS.key: math.inf if loss is None else loss})[score.key]
        others = (SCORES[key].merit(value) for key, value in point["validation"].items())
        return point["seeds"], score.merit(first), *others

    def _with_best(self, points: list[dict[str, Any]], metric: str | None) -> list[dict[str, Any]]:
        """On each curve, the best validation score among the points that have the most seeds."""
        curves: dict[object, list[dict[str, Any]]] = {}
        for point in points:
            point["best"] = False
            if point["seeds"]:
                curves.setdefault(tuple(point["settings"]), []).append(point)
        for curve in curves.values():
            max(curve, key=partial(self._merit, metric))["best"] = True
        return points

    @property
    def best(self) -> dict[str, Any]:
        """The settings of the best point by validation, to pass to `hn.train`."""
        return self.best_by(None)

    def best_by(self, metric: str | None) -> dict[str, Any]:
        marked = [point for point in self.points(metric) if point["best"]]
        if not marked:
            raise RunError(f"{self.folder.title} has no finished run. Resume it.")
        return max(marked, key=partial(self._merit, metric))["settings"]

    def table(self, metric: str | None = None) -> "pd.DataFrame":
        """One row per point: its settings, the mean and spread of each score, and whether it is the best."""
        import pandas as pd

        points = self.points(metric)
        scores = pd.DataFrame(
            {
                "seeds": point["seeds"],
                "failed": len(point["failures"]),
                **{
                    f"{split}_{key}{part}": (point[split + part] or {}).get(key, float("nan"))
                    for split in SPLITS
                    for key in (score.key for score in self.task.scores)
                    for part in ("", "_sd")
                },
                "seconds": point["training_seconds"],
                "best": point["best"],
            }
            for point in points
        )
        return pd.concat([self._labels(), scores], axis=1)

    def seed_table(self) -> "pd.DataFrame":
        """One row per point and seed. `point` is the row in `table()`."""
        import pandas as pd

        rows = pd.DataFrame(
            {
                "point": cell.point,
                "seed": cell.seed,
                "run": cell.run and cell.run.id,
                "status": str(cell.state.status),
                **{
                    f"{split}_{key}": cell.metrics[split][key] if cell.metrics else float("nan")
                    for split in SPLITS
                    for key in (score.key for score in self.task.scores)
                },
                "validation_loss": self._loss(cell),
            }
            for cell in self.cells()
        )
        return pd.concat([self._labels().iloc[rows["point"]].reset_index(drop=True), rows], axis=1)

    def _labels(self) -> "pd.DataFrame":
        import pandas as pd

        keys = dict.fromkeys(key for point in self.plan.points for key in point.labels)
        rows = [[(p.spec.settings | p.labels).get(key) for key in keys] for p in self.plan.points]
        return pd.DataFrame(rows, columns=list(keys), dtype=object)

    def report(self) -> "pd.DataFrame":
        """`table` as text."""
        import pandas as pd

        return pd.DataFrame(
            {
                "point": grids.describe(point["settings"]),
                "seeds": point["seeds"],
                **{split: spread_text(point[split], point[f"{split}_sd"]) for split in SPLITS},
                "note": "failed" if point["failures"] else "best by validation" * point["best"],
            }
            for point in self.points()
        )

    def notebook(self) -> bytes:
        """A Jupyter notebook that repeats it."""
        from hinormer.experiments.notebook import for_sweep

        if self.plan.kind != "sweep":
            return super().notebook()
        return for_sweep(self.id, self.plan)

    def failures(self) -> list[str]:
        """One line for each point and cause."""
        counted = Counter(
            (grids.describe(point["settings"]), message) for point in self.points() for message in point["failures"]
        )
        return [f"{label}: {n} of {len(self.plan.seeds)} seeds failed. {why}" for (label, why), n in counted.items()]

    def total_failure(self) -> str | None:
        return None if self.runs() else next(iter(self.failures()), None)

    def widen(self, vary: grids.Vary | None = None, repeat: int | None = None) -> Self:
        """Add values, settings or seeds. `resume()` then trains what is new."""
        self.check_same_code()
        with self.folder.claimed():
            self.folder.set_plan(grids.widened(self.folder.plan(), vary or {}, repeat))
            self.folder.set_state(Status.CANCELLED)
        self._reread()
        return self

    def _reread(self) -> None:
        self._finished.clear()
        self._losses.clear()
        for name in ("plan", "_designs"):
            vars(self).pop(name, None)

    def _work(self, pool: Pool, device: str, on_done: Callable[[], None]) -> None:
        self._reread()  # someone else may have widened it
        wanted, run_ids, timed = wanted_specs(self.plan), self.folder.run_ids(), self.plan.kind == "timing"
        reusable = reusable_runs(self.plan, pool, partial(pool.hardware, device))
        own = {key: run_id for key, run_id in run_ids.items() if is_whole(RunFolder.named(run_id))}
        # Asked to go on with another device, it keeps its scores. It never keeps another device's times.
        finished = dict(own) if device != self.plan.base.device and not timed else {}
        finished |= {
            key: run.id for key, spec in wanted.items() if key not in finished and (run := reusable.find(spec))
        }
        missing = [key for key in wanted if key not in finished]
        run_ids = {key: run_id for key, run_id in run_ids.items() if key not in own and not timed} | finished
        self.folder.set_run_ids(run_ids)
        recording = threading.Lock()

        def train_cell(key: str, train: Train) -> None:
            if key in run_ids and _resume(RunFolder.named(run_ids[key]), train):
                return
            with RunFolder.created(replace(wanted[key], device=device, created=now())) as run:
                with recording:
                    run_ids[key] = run.id
                    self.folder.set_run_ids(run_ids)
                train(run, lambda epoch: True)

        if missing:
            on_done()
            tasks, stop = [partial(train_cell, key) for key in missing], self.folder.cancel_file.exists
            pool.run(tasks, device, len(wanted), on_done, stop, alone=timed)


def _resume(run: RunFolder, train: Train) -> bool:
    """False where a new run is needed, because this one is gone, damaged or in other hands."""
    with ExitStack() as stack:
        try:
            stack.enter_context(run.claimed_to_resume())
            _ = run.spec
        except HinormerError:
            return False
        train(run, lambda epoch: True)
        return True
