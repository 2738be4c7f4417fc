"""Test scores of a frozen preset. Never choose settings with this: that is what crossvalidate.py is for.

    python benchmarks/accuracy.py --preset default [--datasets dblp,imdb] [--seeds 5]

It works in the current workspace, and reuses or resumes the runs there that have the same code and device. With
--health it prints no score, but counts the runs whose relation bias is constant or that never predict some class.
"""

import argparse

import numpy as np
from measure import DATASETS, row

import hinormer as hn
from hinormer.experiments.pools.hardware import hardware_for
from hinormer.experiments.reuse import FinishedRuns
from hinormer.training.specs import describe_run


def finished_run(graph, preset, seed):
    spec = describe_run(graph, graph.name, "hinormer", preset, {}, seed, "auto")
    if found := FinishedRuns(lambda: hardware_for(spec.device)).find(spec):
        return hn.Run(found)
    for run in hn.runs():
        if (run.spec.key, run.spec.device) == (spec.key, spec.device) and run.status in ("cancelled", "interrupted"):
            return run.resume(progress=False)
    return hn.Run.start(spec, progress=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--preset", default="default")
    parser.add_argument("--datasets", default=",".join(DATASETS))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--health", action="store_true")
    arguments = parser.parse_args()

    if arguments.health:
        row("data set", "seeds", "constant bias", "least range of the relation term", "drops a class")
    else:
        row("data set", "seeds", "Micro-F1", "Macro-F1", "epochs", "training, s a seed")
    for name in arguments.datasets.split(","):
        graph = hn.load(name, progress=False)
        runs = [finished_run(graph, arguments.preset, seed) for seed in range(arguments.seeds)]
        if arguments.health:
            spreads = np.array([run.relations().spread for run in runs])
            dropped = sum(not run.results.predicted[graph.target.test].any(0).all() for run in runs)
            row(name, len(runs), (spreads < 1e-6).sum(), f"{spreads.min():.3f}", dropped)
        else:
            scores = 100 * np.array([[*run.metrics["test"].values()] for run in runs])
            cells = [f"{column.mean():.2f} ± {column.std(ddof=1):.2f}" for column in scores.T]
            row(
                name,
                len(runs),
                *cells,
                *(f"{np.mean([run.metrics[key] for run in runs]):.1f}" for key in ("epochs", "training_seconds")),
            )


if __name__ == "__main__":
    main()
