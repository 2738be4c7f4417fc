"""How far shown probabilities are from the truth, on generated tables with classes of 7% and 1%.

For each run and rare class: the test rows shown at 30 to 70%, and their mean shown less their mean true probability.
"""

import argparse

import numpy as np
import pandas as pd
from measure import row
from scipy.special import expit, softmax

import hinormer as hn

# Each has the shares of its rarer classes, and whether a row can have several.
TASKS = {
    "7%": ([0.07], False),
    "1%": ([0.01], False),
    "both": ([0.07, 0.01], False),
    "several labels": ([0.3, 0.07, 0.01], True),
}
SIZES = {"cats": 10_000, "bent": 10_000, "blobs": 30_000}
FIRST_SEED = 201


def signal(kind, count, classes, rng):
    """A table, and its rows' log-odds [rows, classes] up to a constant."""
    x = rng.normal(size=(count, 3 if kind == "cats" else 5))
    shop = rng.integers(count // 100, size=count)
    table = pd.DataFrame(x.round(4)).add_prefix("x").assign(shop=[f"s{each}" for each in shop])
    weights = rng.normal(size=(x.shape[1], classes))
    linear = x @ (weights / np.linalg.norm(weights, axis=0))
    if kind == "blobs":
        return table, 3.5 * linear
    if kind == "bent":
        return table, 1.5 * linear + x[:, :1] * x[:, 1:2] + 1.2 * (x[:, 2:3] > 0.8)
    plan = rng.integers(6, size=count)
    effects = rng.normal(size=(6, classes))[plan] + 0.5 * rng.normal(size=(count // 100, classes))[shop]
    return table.assign(plan=[f"p{each}" for each in plan], x0=np.exp(x[:, 0]).round(4)), 2 * linear + effects


def generate(kind, shares, multilabel, seed):
    """A graph, and its rows' true probabilities [rows, classes]."""
    count, biases = SIZES[kind], np.zeros(len(shares))
    rng = np.random.default_rng([seed, count, len(kind)])
    table, odds = signal(kind, count, len(shares), rng)
    for _ in range(150):
        truth = expit(odds + biases) if multilabel else softmax(np.c_[np.zeros(count), odds + biases], 1)
        biases += np.log(shares / truth.mean(0)[-len(shares) :])
    if multilabel:
        labels = pd.DataFrame((rng.random(truth.shape) < truth).astype(int)).add_prefix("y")
    else:
        labels = pd.DataFrame({"y": [f"c{each}" for each in (rng.random((count, 1)) > truth.cumsum(1)).sum(1)]})
    roles = dict.fromkeys(labels, "label")
    return hn.from_tables(table.join(labels), labels.columns[0], links=["shop"], roles=roles), truth


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="hinormer")
    model = parser.parse_args().model

    row("table", "task", "class", "rows shown at 30 to 70%", "shown less true, points")
    for seed, (kind, task) in enumerate(((kind, task) for kind in SIZES for task in TASKS), FIRST_SEED):
        graph, truth = generate(kind, *TASKS[task], seed)
        shown = hn.train(graph, model=model, seed=seed, progress=False).predictions().filter(like="P(").to_numpy()
        for own, true in zip(shown[graph.target.test].T[1:], truth[graph.target.test].T[1:], strict=True):
            gaps = 100 * (own - true)[(own > 0.3) & (own < 0.7)]
            row(kind, task, f"{true.mean():.0%}", len(gaps), f"{gaps.mean():+.1f}" if len(gaps) else "")


if __name__ == "__main__":
    main()
