"""Training one run, or the many of an experiment."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from hinormer.api.graphs import load, source_of
from hinormer.errors import ImportNotice
from hinormer.experiments.run import Run
from hinormer.workspace.records import Spec

if TYPE_CHECKING:
    from hinormer.api.graphs import Data
    from hinormer.config import Settings
    from hinormer.data.graph import Graph
    from hinormer.experiments.reproduce import Reproduction
    from hinormer.experiments.search import Search
    from hinormer.experiments.sweep import Sweep


def train(
    graph: "Data",
    model: str = "hinormer",
    *,
    preset: str = "default",
    seed: int = 0,
    device: str = "auto",
    progress: bool = True,
    **settings: Any,
) -> Run:
    """Train a model, and keep the run in the workspace, where the app and the command line find it too.

    `settings` override the preset's; `hinormer models hinormer` lists them.
    """
    return Run.start(_spec(graph, model, preset, settings, seed, device, progress), progress)


def settings_for(graph: "Graph", model: str) -> type["Settings"]:
    """A model has other settings on a forecast than on a graph."""
    from hinormer.tasks import task_for
    from hinormer.training.catalog import find_method

    return find_method(model, task_for(graph).reads).settings


def _spec(
    data: "Data", model: str, preset: str, settings: dict[str, Any], seed: int, device: str, progress: bool
) -> Spec:
    from hinormer.training.specs import describe_run

    graph = load(data, progress=progress)
    spec = describe_run(graph, source_of(graph), model, preset, settings, seed, str(device))
    for line in spec.notes:
        warnings.warn(line, ImportNotice, stacklevel=3)
    return spec


def sweep(
    graph: "Data",
    vary: Mapping[str, Iterable[Any]] | None = None,
    model: str = "hinormer",
    *,
    repeat: int = 1,
    crossed: bool = True,
    preset: str = "default",
    seed: int = 0,
    device: str = "auto",
    cluster: str | None = None,
    progress: bool = True,
    **settings: Any,
) -> "Sweep":
    """Train `repeat` seeds for each combination of `vary`'s values or, unless `crossed`, for each value alone.

    Runs train side by side, here or on the Dask `cluster` at that address. Those that the workspace holds are reused.
    """
    from hinormer.experiments import grids
    from hinormer.experiments.sweep import Sweep

    graph = load(graph, progress=progress)
    kind = settings_for(graph, model)
    values = grids.read_values(kind, vary or {})
    grids.check_apart(values if crossed else (), settings)
    base = _spec(
        graph, model, preset, settings | grids.start_of(kind, preset, values, settings), seed, device, progress
    )
    return Sweep.of(grids.plan_sweep(base, values, repeat, crossed)).resume(cluster=cluster, progress=progress)


def search(
    graph: "Data",
    trials: int = 20,
    model: str = "hinormer",
    *,
    vary: Mapping[str, Iterable[Any] | None] | None = None,
    metric: str | None = None,
    preset: str = "default",
    seed: int = 0,
    device: str = "auto",
    cluster: str | None = None,
    progress: bool = True,
    **settings: Any,
) -> "Search":
    """Search for the settings with the best validation `metric`: by default `micro_f1`, `mae` or `recall_at_20`.

    `vary` gives each setting's values, or None for those near the preset's. Without it, the model's usual ones vary.
    """
    from hinormer.experiments.search import Search, plan_search

    plan = plan_search(_spec(graph, model, preset, settings, seed, device, progress), trials, vary, metric, settings)
    return Search.stored(plan).resume(cluster=cluster, progress=progress)


def reproduce(
    what: str,
    datasets: "Sequence[Data] | None" = None,
    *,
    preset: str = "default",
    repeat: int | None = None,
    models: Sequence[str] | None = None,
    device: str = "auto",
    cluster: str | None = None,
    progress: bool = True,
    **settings: Any,
) -> "Reproduction":
    """`table2`, `table3`, `table4`, `ablation`, `sensitivity`, `timing` or `hgb`: by default on the paper's data."""
    from hinormer.experiments.reproduce import Reproduction, find_recipe, plan_reproduction

    wanted = [datasets] if isinstance(datasets, str) else datasets or find_recipe(what)[1].datasets
    graphs = [(graph, source_of(graph)) for graph in (load(data, progress=progress) for data in wanted)]
    plan = plan_reproduction(what, graphs, preset, repeat, str(device), settings, models)
    return Reproduction.of(plan).resume(cluster=cluster, progress=progress)
