"""Whether `default`'s reasons are true, judged by planted neighbours and by really deleting nodes from the graph.

    python benchmarks/explanations.py [context planted deletions rivals counterfactuals speed] [--seeds 3] [--nodes 30]

Each figure is the mean and standard deviation over seeds. Times are CPU seconds on one thread.
"""

import argparse
import time

import numpy as np
import torch
from accuracy import finished_run
from measure import row
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

import hinormer as hn
from hinormer.explain import describe_nodes

RANKED = 20


def runs(name, options):
    graph = hn.load(name, progress=False)
    return (finished_run(graph, "default", seed) for seed in range(options.seeds))


def explanations(run, count):
    return map(run.explain_index, run.results.pick("at random", count).tolist())


def report(name, values, digits=2):
    columns = np.array(values, float).reshape(len(values), -1).T
    row(name, *(f"{x.mean():.{digits}f}" + (f" ± {x.std(ddof=1):.{digits}f}" if len(x) > 1 else "") for x in columns))


def cost(explanation, nodes):
    """The share of the margin that deleting these global ids takes."""
    named = describe_nodes(explanation.graph, np.asarray(nodes))
    return 1 - explanation.what_if(without_nodes=named[["type", "id"]].to_numpy().tolist()).margin / explanation.margin


def top(explanation, scores, count=3):
    order = np.argsort(-scores, kind="stable")
    return order[order != explanation.ledger.target][:count]


def timed(function, *arguments):
    started = time.process_time()
    return function(*arguments), time.process_time() - started


def context(options):
    row("data set", "median share of the margin left with the context hidden", "predictions that change")
    for name in ("demo", "dblp", "imdb", "freebase", "aminer"):
        found = []
        for run in runs(name, options):
            pairs = [(e, e.what_if(without_types=run.graph.type_names)) for e in explanations(run, 150)]
            left = np.median([alone.margin / e.margin for e, alone in pairs])
            found.append((left, np.mean([e.is_altered_in(alone) for e, alone in pairs])))
        report(name, found)


def planted(options):
    """Over all pairs of a test dish and a direct neighbour, whether or not the dish is predicted rightly."""
    found = []
    for run in runs("demo", options):
        graph, rows = run.graph, []
        for e in map(run.explain_index, graph.target.test.tolist()):
            attention = dict(zip(e.numbers, e.tokens["attention"], strict=True))
            for edges in graph.edge_types:
                own = edges.pairs[0] == e.index
                ends = edges.pairs[1, own] + graph.offsets[graph.type_number(edges.target)]
                rows += zip(edges.planted[own], e.ledger.nodes[ends], map(attention.get, ends), strict=True)
        truth, *scores = zip(*rows, strict=True)
        found.append([roc_auc_score(truth, each) for each in scores])
    row("data set", "AUC of contribution", "AUC of attention")
    report("demo", found, 3)


def deletions(options):
    """The three others are drawn from the target's context."""
    row("data set", "median cost of the top three", "of three others", f"rank correlation over the top {RANKED}")
    for name in ("demo", "dblp", "imdb"):
        found, rng = [], np.random.default_rng(0)
        for run in runs(name, options):
            rows = []
            for e in explanations(run, options.nodes):
                shares = e.ledger.nodes
                best, ranked = top(e, shares), top(e, abs(shares), RANKED)
                others = rng.permutation(np.setdiff1d(e.numbers[e.numbers >= 0][1:], best))[:3]
                singles = [cost(e, [node]) * e.margin for node in ranked]
                rows.append(
                    (cost(e, best), cost(e, others) if len(others) else 0, spearmanr(shares[ranked], singles)[0])
                )
            found.append(np.nanmedian(rows, axis=0))
        report(name, found)


def rivals(options):
    """For one seed, since the rivals are slow."""
    from rivals import gnn_explainer, integrated_gradients

    def reasons(explanation):
        _ = explanation.reasons
        return explanation.ledger.nodes

    row("data set", "method", "median cost of its top three", "mean", "seconds for each")
    for name in ("demo", "dblp", "imdb"):
        run = next(runs(name, options))
        nodes = run.results.pick("at random", options.nodes).tolist()
        reasons(run.explain_index(nodes[0]))  # loads the model
        for method in (reasons, integrated_gradients, gnn_explainer):
            torch.manual_seed(0)
            found = [timed(lambda node: method(run.explain_index(node)), node) for node in nodes]  # noqa: B023
            stored = map(run.explain_index, nodes)
            costs = [cost(e, top(e, scores)) for e, (scores, _) in zip(stored, found, strict=True)]
            seconds = np.mean([own for _, own in found])
            row(name, method.__name__, float(np.median(costs)), float(np.mean(costs)), f"{seconds:.3f}")


def counterfactuals(options):
    row("data set", "found, of the 20 most confident errors", "median deletions", "median seconds", "slowest")
    for name in ("demo", "dblp"):
        found = []
        for run in runs(name, options):
            tried = [timed(run.explain(node).counterfactual) for node in run.pick("confident errors", 20)["id"]]
            sizes, seconds = [len(e.changes.without_nodes) for e, _ in tried if e], [own for _, own in tried]
            found.append((len(sizes), np.median(sizes), np.median(seconds), max(seconds)))
        report(name, found, 1)


def speed(options):
    """In the library, for one seed. `large` has ten times AMiner's nodes and edges."""
    from everything import large

    def reasons(run, node):
        explanation = run.explain_index(node)
        return explanation, explanation.reasons, explanation.sentences()

    def what_if(explanation):
        named = explanation.nearby(1)[["type", "id"]].to_numpy().tolist()
        return explanation.what_if(without_nodes=named).reasons

    row(
        "data set",
        "median seconds for reasons and sentences",
        "for a what-if's reasons",
        "for a counterfactual",
        "slowest",
    )
    for graph in (hn.load("dblp", progress=False), hn.load("aminer", progress=False), large()):
        run, rows = finished_run(graph, "default", 0), []
        for node in run.results.pick("at random", 11).tolist():
            (explanation, *_), seconds = timed(reasons, run, node)
            rows.append((seconds, timed(what_if, explanation)[1], timed(explanation.counterfactual)[1]))
        row(graph.name, *np.median(rows[1:], axis=0).tolist(), max(own[2] for own in rows[1:]))


def main():
    parts = {part.__name__: part for part in (context, planted, deletions, rivals, counterfactuals, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=[*parts])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--nodes", type=int, default=30, help="test nodes for deletions and rivals")
    options = parser.parse_args()
    torch.set_num_threads(1)
    for name in options.parts:
        parts[name](options)
        print()


if __name__ == "__main__":
    main()
