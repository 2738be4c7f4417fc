"""Compare settings by five-fold cross-validation within the labelled nodes. It cannot read a test label.

    python benchmarks/crossvalidate.py --datasets dblp,imdb --repeat 2 "" "context_size=1" "layers=2 lr=0.003"

Each fold is scored by a model that neither trained on it nor chose its epoch by it: a fifth of the other four folds
validates, as in a real run. Beside F1 it prints the calibrated log-loss, which is far less noisy.
"""

import argparse
import time
from dataclasses import replace

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from scipy.special import log_expit, log_softmax

from hinormer.data.split import hold_out
from hinormer.datasets.catalog import load_dataset
from hinormer.tasks import task_for
from hinormer.tasks.evaluation.metrics import decide, summary
from hinormer.training.catalog import find_method
from hinormer.training.loop import trainer_for
from hinormer.training.pipeline import build_model

FOLDS = 5


def without_test_set(graph):
    target = graph.target
    pool = np.setdiff1d(target.labelled, target.test)
    labels = np.zeros_like(target.labels)
    labels[pool] = target.labels[pool]
    return replace(graph, target=replace(target, labels=labels, train=pool, validation=None, test=pool[:0]))


def fitted(graph, model_name, settings, seed, train, validation, nodes):
    """The task, whose test set is `nodes`, and every target's logits."""
    artifacts = {"train": train, "validation": validation, "test": nodes}
    task = task_for(graph)(graph, settings.model_dump(), seed, artifacts)
    model = build_model(graph, train, model_name, settings, seed, torch.device("cpu"), artifacts)
    trainer = trainer_for(model, task)
    while not trainer.done:
        trainer.run_epoch()
    model.load_state_dict(trainer.best)
    return task, task.outputs(model)["logits"]


def fitted_logits(graph, model_name, settings, seed, train, validation, nodes):
    return fitted(graph, model_name, settings, seed, train, validation, nodes)[1][nodes]


def scored(logits, graph, nodes):
    labels, multilabel = graph.target.labels[nodes], graph.target.multilabel

    def log_loss(scale):
        scaled = logits.astype(float) * scale
        return -(log_expit(np.where(labels, scaled, -scaled)) if multilabel else log_softmax(scaled, 1)[labels]).mean()

    # At the best temperature, so that settings are not judged by a confidence that calibration mends.
    return *summary(decide(logits, multilabel), labels).values(), minimize_scalar(log_loss, bounds=(0.02, 50)).fun


def crossvalidate(graph, model_name, settings, repeat):
    """Micro-F1, Macro-F1 and log-loss over all held-out folds of one random division."""
    parts, folds = [], np.array_split(np.random.default_rng(repeat).permutation(graph.target.train), FOLDS)
    for number, fold in enumerate(folds):
        seed = repeat * FOLDS + number
        train, validation = hold_out(np.setdiff1d(graph.target.train, fold), seed)
        parts.append(fitted_logits(graph, model_name, settings, seed, train, validation, fold))
    return scored(np.concatenate(parts), graph, np.concatenate(folds))


def validate(graph, model_name, settings, seed):
    """The same on one run's own validation set: a fifth of the cost, and noisier."""
    train, validation = hold_out(graph.target.train, seed)
    return scored(fitted_logits(graph, model_name, settings, seed, train, validation, validation), graph, validation)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("variants", nargs="*", default=[""], help="each a quoted list of KEY=VALUE")
    parser.add_argument("--datasets", default="dblp,imdb,freebase,aminer")
    parser.add_argument("--model", default="hinormer")
    parser.add_argument("--preset", default="default")
    parser.add_argument("--base", default="", help="KEY=VALUE ... for every variant")
    parser.add_argument("--repeat", type=int, default=1)
    parser.add_argument("--first", type=int, default=0, help="the first division, to confirm a choice on fresh ones")
    parser.add_argument("--quick", action="store_true", help="one validation set in place of five folds")
    arguments = parser.parse_args()
    judge, fits = (validate, 1) if arguments.quick else (crossvalidate, FOLDS)

    graphs = [without_test_set(load_dataset(name)) for name in arguments.datasets.split(",")]
    print("| settings |", " | ".join(f"{graph.name}: Micro ± sd / Macro, log-loss, s a fit" for graph in graphs), "|")
    for variant in arguments.variants:
        overrides = dict(pair.split("=") for pair in f"{arguments.base} {variant}".split())
        cells = []
        for graph in graphs:
            settings = find_method(arguments.model).settings.resolve(arguments.preset, graph.name, overrides)
            started, repeats = time.perf_counter(), range(arguments.first, arguments.first + arguments.repeat)
            scores = np.array([judge(graph, arguments.model, settings, repeat) for repeat in repeats])
            micro, macro, loss = scores.mean(0)
            seconds = (time.perf_counter() - started) / (fits * arguments.repeat)
            cells.append(
                f"{100 * micro:.2f} ± {100 * scores[:, 0].std():.2f} / {100 * macro:.2f}, {loss:.4f}, {seconds:.1f}"
            )
        print(f"| {variant or arguments.preset:36} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
