"""A number's errors and intervals, by five-fold cross-validation. It cannot read a test label.

    hinormer import movie_metadata.csv --name films --label imdb_score
    python benchmarks/regression.py films "" "dropout=0.1"

Each fold is scored by a model that neither trained on it, nor chose its epoch or its interval by it. Rows of one group
stay in one fold.
"""

import argparse

import numpy as np
from crossvalidate import FOLDS, fitted, without_test_set

import hinormer as hn
from hinormer.data.split import hold_out
from hinormer.tasks.evaluation.plain_model import plain_logits
from hinormer.training.catalog import find_method


def folds(graph, model, settings, division, count):
    """For each fold: MAE, RMSE, R², the share of its labels in their 80% intervals, and ridge regression's MAE."""
    pool, groups = graph.target.train, graph.target.groups
    unit = np.unique(pool if groups is None else groups[pool], return_inverse=True)[1]
    dealt = np.random.default_rng(division).permutation(unit.max() + 1)[unit] % FOLDS
    for number in range(count):
        seed, fold = division * FOLDS + number, pool[dealt == number]
        task, logits = fitted(graph, model, settings, seed, *hold_out(pool[dealt != number], seed, groups), fold)
        ridge = task.summary(plain_logits(task)[0][fold], fold)["mae"]
        yield *task.summary(logits[fold], fold).values(), task.calibrate(logits, False)["interval"]["coverage"], ridge


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset")
    parser.add_argument("variants", nargs="*", default=[""], help="each a quoted list of KEY=VALUE")
    parser.add_argument("--model", default="hinormer")
    parser.add_argument("--division", type=int, default=0, help="another number deals other folds")
    parser.add_argument("--folds", type=int, default=FOLDS, help="score only this many of the folds")
    arguments = parser.parse_args()
    graph = without_test_set(hn.load(arguments.dataset))
    print("| settings | MAE | RMSE | R² | in the interval | ridge's MAE |")
    for variant in arguments.variants:
        overrides = dict(pair.split("=") for pair in variant.split())
        settings = find_method(arguments.model).settings.resolve("default", graph.name, overrides, "numbers")
        scores = np.array([*folds(graph, arguments.model, settings, arguments.division, arguments.folds)])
        cells = (f"{mean:.4g} ± {spread:.2g}" for mean, spread in zip(scores.mean(0), scores.std(0), strict=True))
        print(f"| {variant or 'default'} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
