"""The same run with several seeds, side by side."""

from dataclasses import replace
from functools import partial

from hinormer.experiments.experiment import open_pool
from hinormer.experiments.grids import seeds_from
from hinormer.experiments.pools.pool import Train
from hinormer.experiments.progress_bar import ProgressBar
from hinormer.experiments.run import Run
from hinormer.workspace.records import Spec, now
from hinormer.workspace.runs import RunFolder


def train_seeds(spec: Spec, repeat: int, cluster: str | None = None, progress: bool = True) -> list[Run]:
    """New runs, in the order of their seeds. Each one's status tells how it ended."""
    specs = [replace(spec, seed=seed, created=now()) for seed in seeds_from(spec.seed, repeat)]
    runs: list[Run] = []

    def train_seed(own: Spec, train: Train) -> None:
        with RunFolder.created(own) as run:
            train(run, lambda epoch: True)
        runs.append(Run(run))

    with open_pool(cluster) as pool, ProgressBar(progress) as bar:
        report = partial(bar, f"{repeat} seeds")
        report(0, repeat)
        pool.run([partial(train_seed, own) for own in specs], spec.device, repeat, lambda: report(len(runs), repeat))
    return sorted(runs, key=lambda run: run.spec.seed)
