"""Opening and comparing the runs and experiments that the workspace holds."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from hinormer.experiments.run import Run
from hinormer.workspace.experiments import ExperimentFolder
from hinormer.workspace.runs import RunFolder

if TYPE_CHECKING:
    from hinormer.experiments.compare import Comparison
    from hinormer.experiments.experiment import Experiment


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


def compare(*runs: "Run | Experiment | str | Iterable[Run | Experiment | str]") -> "Comparison":
    """Runs or their ids, grouped over seeds. A sweep stands for its finished runs."""
    from hinormer.experiments.compare import Comparison

    given = [
        each for part in runs for each in (part if isinstance(part, Iterable) and not isinstance(part, str) else [part])
    ]
    opened = [open_any(each) if isinstance(each, str) else each for each in given]
    return Comparison(run for each in opened for run in ([each] if isinstance(each, Run) else each.runs()))
