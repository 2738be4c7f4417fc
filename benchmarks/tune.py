"""Tune each baseline's `default` on one data set, with the same small budget for all. It cannot read a test label.

    python benchmarks/tune.py dblp [MODEL]...

It changes one setting at a time, and keeps a change that lowers the calibrated log-loss on seed 0's validation set by
more than 0.5%. It starts from the settings that the model has on any other graph.
"""

import sys

from crossvalidate import validate, without_test_set

from hinormer.datasets.catalog import load_dataset
from hinormer.errors import SettingsError
from hinormer.training.catalog import METHODS, find_method


def changes(start):
    return [
        *({"features": kind} for kind in ("target", "identity")),
        *({"input_gain": gain} for gain in (1.0, 10.0)),
        *({"layers": start["layers"] + step} for step in (-1, 1)),
        *({"context_size": size} for size in (20, 100)),
        {"hops": 2},
        {"lr": start["lr"] / 3, "epochs": 2 * start["epochs"]},
        *({"dropout": round(start["dropout"] + step, 1)} for step in (-0.2, 0.2)),
        {"weight_decay": 3.0},
        {"hidden_dim": 2 * start["hidden_dim"]},
    ]


def tune(graph, name):
    settings, kept = find_method(name).settings, {}
    start, offered = settings.resolve("default", "", {}), {info.key for info in settings.describe()}
    best = validate(graph, name, start, 0)
    for change in changes(start.model_dump()):
        try:
            tried = settings.resolve("default", "", kept | change)
        except SettingsError:
            continue
        if change.keys() <= offered and (scores := validate(graph, name, tried, 0))[2] < 0.995 * best[2]:
            best, kept = scores, kept | change
    print(f"{graph.name} {name}: Micro-F1 {100 * best[0]:.1f}, log-loss {best[2]:.3f}, {kept}", flush=True)


if __name__ == "__main__":
    data = without_test_set(load_dataset(sys.argv[1]))
    for model in sys.argv[2:] or [entry.name for entry in METHODS[1:] if not entry.self_supervised]:
        tune(data, model)
