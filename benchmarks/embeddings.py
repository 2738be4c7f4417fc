"""Every embedding method with its default, each in a process of its own.

python benchmarks/embeddings.py classes [--seeds 3]    a linear probe and clustering, on DBLP
python benchmarks/embeddings.py links [--seeds 3]      link prediction, on Last.fm
python benchmarks/embeddings.py race                   metapath2vec against PyTorch Geometric's
"""

import argparse
import time
from itertools import accumulate, pairwise
from statistics import fmean, median, stdev

import numpy as np
import torch
from measure import measure, row

import hinormer as hn
from hinormer.data.split import draw_split
from hinormer.tasks.evaluation.clustering import agreement
from hinormer.tasks.evaluation.logistic import fit_logistic
from hinormer.tasks.evaluation.metrics import decide, summary
from hinormer.training.catalog import METHODS

GOAL = 0.91
PATH = "author-paper-venue-paper-author"


def probed(graph, vectors, side, seed=0):
    split, labels = draw_split(graph.target, seed), graph.target.labels
    vectors = (vectors - vectors.mean(0)) / vectors.std(0).mean()
    fits = [fit_logistic(vectors[split.train], labels[split.train], False, c) for c in (0.003, 0.03, 0.3)]

    def score(fit, nodes):
        return tuple(summary(decide(vectors[nodes] @ fit[0] + fit[1], False), labels[nodes]).values())

    return score(max(fits, key=lambda fit: score(fit, split.validation)), getattr(split, side))


def spreads(scores):
    return [
        f"{100 * fmean(c):.1f}" + (f" ± {100 * stdev(c):.1f}" if len(c) > 1 else "") for c in zip(*scores, strict=True)
    ]


def table(dataset, models, seeds):
    for model, *more in models:
        taken = [
            measure("-m", "hinormer", "train", dataset, "--model", model, "--seed", seed, *more, "--json")
            for seed in range(seeds)
        ]
        found = [hn.open_run(each.output["runs"][0]["id"]).metrics for each in taken]
        scores = spreads([*metrics["test"].values(), *metrics.get("clustering", {}).values()] for metrics in found)
        row(model, *scores, f"{median(t.seconds for t in taken):.0f}", f"{max(t.peak_gb for t in taken):.1f}")
    return found[0]


def classes(seeds):
    graph = hn.load("dblp")
    row("method", "Micro-F1", "Macro-F1", "NMI", "ARI", "s", "GB")
    table("dblp", [*([e.name] for e in METHODS if e.self_supervised), ["hetgnn", "--set", "loss=skip-gram"]], seeds)
    test, scores = graph.target.test, []
    for seed in range(seeds):
        vectors = np.random.default_rng(seed).normal(size=(len(graph.target_nodes), 64))
        clustered = agreement(vectors[test], graph.target.labels[test].argmax(1))
        scores.append([*probed(graph, vectors, "test", seed), *clustered.values()])
    row("random vectors", *spreads(scores), "", "")


def links(seeds):
    hn.load("lastfm")
    row("method", "Recall@20", "AUC", "AP", "MRR", "s", "GB")
    metrics = table("lastfm", [[entry.name] for entry in METHODS if entry.settings.takes("links")], seeds)
    row("popularity", *spreads([metrics["popularity"].values()]), "", "")


def pyg_seconds(graph, seed, lr, walks):
    """Training alone, until a probe reaches the goal on validation. The other settings are those of its example."""
    from torch_geometric.nn import MetaPath2Vec

    torch.manual_seed(seed)
    types = PATH.split("-")
    steps = [(a, f"{a}-{b}", b) for a, b in pairwise(types)]
    model = MetaPath2Vec(graph.to_pyg().edge_index_dict, 64, steps, 50, 7, walks, 5, sparse=True)
    optimiser, seconds = torch.optim.SparseAdam(list(model.parameters()), lr), 0
    while seconds < 300:
        started = time.perf_counter()
        for real, noise in model.loader(batch_size=128, shuffle=True):
            optimiser.zero_grad()
            model.loss(real, noise).backward()
            optimiser.step()
        seconds += time.perf_counter() - started
        if probed(graph, model("author").detach().numpy(), "validation", seed)[0] >= GOAL:
            break
    return seconds


def race(seeds):
    graph = hn.load("dblp")
    hn.train(graph, "metapath2vec", epochs=1, steps=1, progress=False)  # loads the libraries
    row("median of the seeds", f"s until {GOAL:.0%} on validation")
    for name, settings in (("ours, default", {}), ("ours, on the same path", {"metapaths": PATH})):
        histories = (
            hn.train(graph, "metapath2vec", seed=n, progress=False, **settings).folder.history() for n in range(seeds)
        )
        times = [
            next(
                total
                for epoch, total in zip(own, accumulate(e.seconds for e in own), strict=True)
                if epoch.main_score >= GOAL
            )
            for own in histories
        ]
        row(name, median(times))
    for lr, walks in ((0.01, 5), (0.1, 1)):
        row(f"PyG, lr {lr}, {walks} walks a node", median(pyg_seconds(graph, n, lr, walks) for n in range(seeds)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["classes", "links", "race"])
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    {"classes": classes, "links": links, "race": race}[arguments.what](arguments.seeds)
