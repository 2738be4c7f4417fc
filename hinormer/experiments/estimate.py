"""How long a plan will take: each method's rough cost of an epoch, scaled by what runs here have taken."""

import statistics
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from hinormer.data.graph import Graph
from hinormer.data.storage import open_graph
from hinormer.errors import DeviceError
from hinormer.experiments.experiment import reusable_runs
from hinormer.experiments.pools.hardware import chosen_threads, usable_cores
from hinormer.experiments.pools.local import LocalPool
from hinormer.experiments.sweep import wanted_specs
from hinormer.training.specs import method_of
from hinormer.workspace.experiments import Plan
from hinormer.workspace.records import Spec, threads_in
from hinormer.workspace.runs import RunFolder

_SECONDS_TO_START = 2
# Preparing a run and scoring it cost about this many epochs.
_EXTRA_EPOCHS = 4
_EPOCHS_PER_PATIENCE = 2.3
_GAIN_FROM_THREADS = 0.6
_RECENT_RUNS = 20
# Pruning ends about half of a search's trials early.
_SHARE_AFTER_PRUNING = 0.75


@dataclass(frozen=True)
class Estimate:
    runs: int
    """Still to train."""
    reused: int
    seconds: float

    def __str__(self) -> str:
        if not self.runs:
            return "Every run is in the workspace already."
        reused = f"; {self.reused:,} more are in the workspace already" if self.reused else ""
        return f"{self.runs:,} run{'s' * (self.runs > 1)} to train, in about {duration(self.seconds)}{reused}."


def duration(seconds: float) -> str:
    for limit, unit, name in ((120, 1, "s"), (7200, 60, "min"), (float("inf"), 3600, "h")):
        if seconds < limit:
            return f"{seconds / unit:.{int(seconds / unit < 10)}f} {name}"
    raise ValueError(seconds)


def estimate(plan: Plan) -> Estimate:
    """For this machine. Until it has trained that model on that data, the guess is for a fast CPU."""
    pool = LocalPool()  # it starts no process until it trains

    def hardware() -> set[str]:
        with suppress(DeviceError):  # a cluster may have the device, and otherwise training says what is wrong
            return pool.hardware(plan.base.device)
        return set()

    finished, wanted = reusable_runs(plan, pool, hardware), wanted_specs(plan)
    missing = [plan.base] * plan.trials or [spec for spec in wanted.values() if not finished.find(spec)]
    if not missing:
        return Estimate(0, len(wanted), 0)
    graphs = {data_hash: open_graph(data_hash) for data_hash in {spec.data_hash for spec in missing}}
    paces = {
        group: _pace(graphs[group[0]], [run for run in finished.runs if _group(run.spec) == group])
        for group in map(_group, missing)
    }
    seconds = []
    for spec in missing:
        speed, usual_epochs = paces[_group(spec)]
        epochs = min(spec.settings["epochs"], usual_epochs or _EPOCHS_PER_PATIENCE * spec.settings["patience"])
        seconds.append(speed * _epoch_cost(graphs[spec.data_hash], spec) * (epochs + _EXTRA_EPOCHS))

    cores = usable_cores()
    threads = chosen_threads() or max(1, cores // (1 if plan.kind == "timing" else plan.trials or len(wanted)))
    total = max(sum(seconds) / max(1, cores // threads), max(seconds)) / threads**_GAIN_FROM_THREADS
    total *= _SHARE_AFTER_PRUNING if plan.trials else 1
    return Estimate(len(missing), max(0, len(wanted) - len(missing)), _SECONDS_TO_START + total)


def _group(spec: Spec) -> tuple[str, str, str]:
    return spec.data_hash, spec.model, spec.preset


def _epoch_cost(graph: Graph, spec: Spec) -> float:
    return method_of(spec).settings(**spec.settings).epoch_cost(graph)


def _pace(graph: Graph, runs: Iterable[RunFolder]) -> tuple[float, float | None]:
    """How much slower than the rough cost these runs were on one core, and how long those that stopped early ran."""
    speeds, epochs = [], []
    for run in list(runs)[:_RECENT_RUNS]:
        if metrics := run.metrics():
            threads = threads_in(metrics) or 1
            speeds.append(metrics["seconds_per_epoch"] * threads**_GAIN_FROM_THREADS / _epoch_cost(graph, run.spec))
            if metrics["epochs"] < run.spec.settings["epochs"]:
                epochs.append(metrics["epochs"])
    return statistics.median(speeds or [1.0]), statistics.median(epochs) if epochs else None
