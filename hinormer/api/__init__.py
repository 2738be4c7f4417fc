"""The functions that `import hinormer` offers."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias
from weakref import WeakKeyDictionary

from hinormer.errors import DataError, ImportNotice
from hinormer.experiments.progress_bar import ProgressBar
from hinormer.experiments.run import Run
from hinormer.workspace.experiments import ExperimentFolder
from hinormer.workspace.records import Spec
from hinormer.workspace.runs import RunFolder

if TYPE_CHECKING:
    import datetime

    import pandas as pd
    from torch_geometric.data import HeteroData

    from hinormer.data.graph import Graph
    from hinormer.experiments.compare import Comparison
    from hinormer.experiments.experiment import Experiment
    from hinormer.experiments.reproduce import Reproduction
    from hinormer.experiments.search import Search
    from hinormer.experiments.sweep import Sweep
    from hinormer.explain.metapaths import MetaGraph

    Data: TypeAlias = str | Path | Graph | HeteroData

_sources: "WeakKeyDictionary[Graph, str]" = WeakKeyDictionary()


def load(source: "Data", *, target: str | None = None, progress: bool = True) -> "Graph":
    """A data set by name, an HGB folder or zip by path, or a PyG `HeteroData`.

    `NAME@HASH`, as in a run's command to repeat it, is the very graph that the run was trained on.
    `target` names the node type to classify, where several types of a `HeteroData` have labels.
    """
    from hinormer.data.graph import Graph
    from hinormer.datasets.catalog import load_dataset, source_name

    if isinstance(source, Graph):
        graph = source
    elif isinstance(source, str | Path):
        with ProgressBar(progress) as bar:
            graph = load_dataset(source, bar)
        _sources[graph] = source_name(source, graph)
    else:
        from hinormer.data.pyg import from_pyg

        graph = from_pyg(source, target)
    if target not in (None, graph.target.node_type):
        raise DataError(f"The labels of {graph.name} are on '{graph.target.node_type}', not on '{target}'.")
    return graph


def from_tables(
    tables: Any,
    label: str | None = None,
    *,
    id: str | Sequence[str] | None = None,
    links: Sequence[str] = (),
    roles: Mapping[str, Any] | None = None,
    split: str | None = None,
    name: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    as_of: "str | datetime.date | None" = None,
    rename: Mapping[str, str] | None = None,
    mapping: str | Path | None = None,
) -> "Graph":
    """A graph from a DataFrame, a dict of them by name, files, a folder, a database, or a TOML mapping.

    Each column that is given no role gets a proposed one; a `label` of "" means that there is none. `links` are
    columns, as `COLUMN` or `COLUMN=TYPE`; `roles` maps columns to any other role. `split` is such as `group:director`
    or `time:date`. `as_of` says when the labels are meant: a date, a column, or `timeless`. `rename` gives node types
    other names. `mapping` is a TOML file that says all of this instead. With a `name`, the graph joins the workspace's
    data sets; an HGB path or a `HeteroData` can join that way too. What was skipped, merged or looks wrong comes as
    `hn.ImportNotice` warnings.
    """
    from hinormer.datasets import importing
    from hinormer.datasets.tables.options import ImportOptions

    options = ImportOptions(label, id or (), links or (), roles or {}, split, decimal, dates, as_of, rename or {})
    graph, built = importing.import_anything(tables, "tables", options, Path(mapping) if mapping else None)
    for line in (*built.leakage, *built.notices, *map(str, built.questions)) if built else ():
        warnings.warn(line, ImportNotice, stacklevel=2)
    if name is not None:
        graph = importing.register(name, graph, built)
        _sources[graph] = graph.name
    return graph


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
    from hinormer.training.catalog import find_method

    values = grids.read_values(find_method(model).settings, vary or {})
    grids.check_apart(values if crossed else (), settings)
    base = _spec(
        graph, model, preset, settings | grids.start_of(model, preset, values, settings), seed, device, progress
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
    """Search for the settings with the best validation `metric`: by default `micro_f1` or, for links, `recall_at_20`.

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


def compare(*runs: "Run | Experiment | str | Iterable[Run | Experiment | str]") -> "Comparison":
    """Runs or their ids, grouped over seeds. A sweep stands for its finished runs."""
    from hinormer.experiments.compare import Comparison

    given = [
        each for part in runs for each in (part if isinstance(part, Iterable) and not isinstance(part, str) else [part])
    ]
    opened = [open_any(each) if isinstance(each, str) else each for each in given]
    return Comparison(run for each in opened for run in ([each] if isinstance(each, Run) else each.runs()))


def metapaths(graph: "Data", node_type: str | None = None, most_steps: int = 4) -> "pd.DataFrame":
    """The meta-paths from a type back to it, with their counts of instances and their label agreement."""
    from hinormer.explain.metapaths import list_metapaths

    return list_metapaths(load(graph), node_type, most_steps)


def metapath(graph: "Data", path: str) -> "MetaGraph":
    """A meta-path, such as `author-paper-author`, or a meta-graph of several joined by `&`."""
    from hinormer.explain.metapaths import MetaGraph

    return MetaGraph(load(graph), path)


def source_of(graph: "Graph") -> str | None:
    """The name or path that a graph was loaded from."""
    return _sources.get(graph)


def open_run(run_id: str) -> Run:
    return Run(RunFolder.find(run_id))


def import_run(path: str | Path) -> Run:
    """Add a run that `Run.export` wrote to the workspace. Nothing in the file is executed.

    If the run is here already, its damaged files are restored.
    """
    from hinormer.experiments.archive import import_file

    return open_run(import_file(Path(path)).id)


def runs() -> list[Run]:
    """Every run in the workspace, newest first."""
    return [Run(folder) for folder in RunFolder.listed()]


def open_experiment(experiment_id: str) -> "Experiment":
    """A sweep, a search or a reproduction."""
    from hinormer.experiments.kinds import experiment_in

    return experiment_in(ExperimentFolder.find(experiment_id))


def list_experiments() -> list["Experiment"]:
    """Newest first."""
    from hinormer.experiments.kinds import experiment_in

    return [experiment_in(folder) for folder in ExperimentFolder.listed()]


def open_any(job_id: str) -> "Run | Experiment":
    return open_experiment(job_id) if ExperimentFolder.exists(job_id) else open_run(job_id)
