"""From a stored experiment to the class that reads it."""

from hinormer.experiments.experiment import Experiment
from hinormer.experiments.reproduce import Reproduction
from hinormer.experiments.sweep import Sweep
from hinormer.workspace.experiments import ExperimentFolder


def experiment_in(folder: ExperimentFolder) -> Experiment:
    if folder.kind == "search":
        from hinormer.experiments.search import Search

        return Search(folder)
    return Sweep(folder) if folder.kind == "sweep" else Reproduction(folder)
