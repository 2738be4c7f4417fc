"""Many runs for one question: sweeps, searches, comparisons and the paper's tables."""

from typing import TYPE_CHECKING

from hinormer.lazy import lazy_names

if TYPE_CHECKING:
    from hinormer.experiments import estimate, grids, recipe
    from hinormer.experiments.archive import read_archive, write_archive
    from hinormer.experiments.compare import Comparison
    from hinormer.experiments.estimate import duration
    from hinormer.experiments.experiment import Experiment
    from hinormer.experiments.grids import describe
    from hinormer.experiments.kinds import experiment_in
    from hinormer.experiments.published import DATASETS
    from hinormer.experiments.recipes import RECIPES
    from hinormer.experiments.reproduce import TITLES, Reproduction, plan_reproduction
    from hinormer.experiments.reuse import is_whole
    from hinormer.experiments.run import Run
    from hinormer.experiments.search import Search, plan_search
    from hinormer.experiments.sweep import SPLITS, Sweep, scores_note
else:
    __getattr__, __dir__ = lazy_names(__name__)
