"""Each feature through the library, the command line and the app, on three sizes of graph and with 1,000 runs.

    python benchmarks/everything.py [--datasets demo,aminer,large] [--runs 1000]

`large` is generated, with ten times AMiner's nodes and edges. It uses a workspace of its own. The app's times are in
Chromium, from the click on a page until it is drawn: the first time, and then again.
"""

import argparse
import os
import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from browser import chromium, open_page, plot, served_app, settle
from measure import measure, row

import hinormer as hn
from hinormer.workspace.records import now
from hinormer.workspace.runs import RunFolder

PAGES = "home", "learn", "data", "metapaths", "import", "train", "runs", "attention", "relations", "embeddings", "links"
EXPERIMENT_PAGES = "sensitivity", "search", "compare", "reproduce"


def large():
    """Papers in four classes, whose authors and references mostly keep to one."""
    rng, papers = np.random.default_rng(0), 65_640
    classes, node_types, edge_types = rng.integers(4, size=papers), [hn.NodeType("paper", range(papers))], []
    for name, count, links in (("author", 133_292, 180_070), ("reference", 358_900, 588_310)):
        starts = rng.integers(papers, size=links)
        group = np.where(rng.random(links) < 0.8, classes[starts], rng.integers(4, size=links))
        pairs = np.stack([starts, (count // 4 * rng.random(links) ** 2).astype(int) * 4 + group])
        node_types.append(hn.NodeType(name, range(count)))
        edge_types += [
            hn.EdgeType("paper", f"paper-{name}", name, pairs),
            hn.EdgeType(name, f"{name}-paper", "paper", pairs[::-1]),
        ]
    target = hn.Target(
        "paper", list("abcd"), classes[:, None] == np.arange(4), False, range(19_690), range(19_690, papers)
    )
    return hn.from_tables(hn.Graph("large", node_types, edge_types, target), name="large")


def timed(call):
    started = time.perf_counter()
    result = call()
    return time.perf_counter() - started, result


def features(name, folder):
    """Prints each feature's seconds in the library, and those of its whole command. Returns a run of each task."""

    def both(feature, call, *words):
        seconds, result = timed(call)
        row(name, feature, seconds, measure("-m", "hinormer", *words, "--json").seconds)
        return result

    graph = hn.load(name)
    run = both("train", lambda: hn.train(name, progress=False), "train", name)
    node, links = run.pick("at random")["id"].iloc[0], graph.edge_types[0].name

    def opened():
        return hn.open_run(run.id)

    both("explain", lambda: opened().explain(node).sentences(), "explain", run.id, node)
    both("relations", lambda: opened().relations(), "relations", run.id)
    both("predict", lambda: opened().save_predictions(folder / "p.csv"), "predict", run.id, "--out", folder / "p.csv")
    both("cluster", lambda: opened().clusters(), "cluster", run.id)
    both("report", lambda: opened().save_report(folder / "r.html"), "report", run.id, "--out", folder / "r.html")
    both("export", lambda: opened().export(folder / "r.zip"), "export", run.id, "--out", folder / "r.zip")
    both("meta-paths", lambda: hn.metapaths(name), "metapaths", name)
    other = both("train line", lambda: hn.train(name, "line", progress=False), "train", name, "--model", "line")
    both("compare", lambda: hn.compare(run.id, other.id).test(), "compare", run.id, other.id)
    asked = {"links": links, "epochs": 2}
    words = [word for key, value in asked.items() for word in ("--set", f"{key}={value}")]
    linked = both("2 epochs on links", lambda: hn.train(name, progress=False, **asked), "train", name, *words)
    both("recommend", lambda: hn.open_run(linked.id).recommend(node), "recommend", linked.id, node)
    return run, linked


def pages(browser, address, label, runs):
    for run in runs[::-1]:  # each page shows the newest run that it can take
        run.folder.set_spec(replace(run.spec, created=now()))
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.set_default_timeout(300_000)
    page.goto(f"{address}/data?dataset={runs[0].spec.dataset}")
    plot(page, "schema").wait_for()
    passes = [[open_page(page, name) for name in (*PAGES, *EXPERIMENT_PAGES)] for _ in range(2)]
    for name, times in zip(("first", "warm"), passes, strict=True):
        row(label, name, *times)
    page.close()


def first_epoch(browser, address):
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    for _ in range(3):
        page.goto(f"{address}/train")
        page.get_by_role("button", name="Train", exact=True).wait_for()
        settle(page)
        started = time.perf_counter()
        page.get_by_role("button", name="Train", exact=True).click()
        page.wait_for_function("/Epoch \\d+ of|has finished/.test(document.body.innerText)", polling=20)
        yield time.perf_counter() - started
        page.get_by_text("has finished").wait_for()
    page.close()


def fill(run, count):
    """Copies of a run, each with a seed of its own."""
    for seed in range(1, count - len(hn.runs()) + 1):
        copy = RunFolder.fresh("demo")
        shutil.copytree(run.folder.path, copy.path, copy_function=os.link)
        copy.set_spec(replace(run.spec, seed=seed % 5, settings=run.settings | {"patience": 20 + seed // 5}))


def main(folder, datasets, runs):
    row("start", "s")
    row("import hinormer", measure("-c", "import hinormer; print(0)").seconds)
    row("hinormer --help", timed(lambda: os.system(f"hinormer --help > {os.devnull}"))[0])
    hn.train("demo", "line", epochs=1, progress=False).delete()  # loads the libraries
    if "large" in datasets:
        large()
    row("graph", "feature", "library, s", "command, s")
    trained = {name: features(name, folder) for name in datasets}
    hn.sweep("demo", {"beta": [0, 1]}, epochs=2, progress=False)
    with served_app() as (address, _), chromium() as browser:
        trained[datasets[0]][0].layout()  # the server's worker would otherwise still be compiling UMAP
        row("graph", "visit", *PAGES, *EXPERIMENT_PAGES)
        for name, own in trained.items():
            pages(browser, address, name, own)
        fill(trained[datasets[0]][0], runs)
        pages(browser, address, f"{runs:,} runs", trained[datasets[0]])
        row("Train to the first epoch, s", *first_epoch(browser, address))
    row(
        f"list {runs:,} runs",
        timed(lambda: [run.summary() for run in hn.runs()])[0],
        measure("-m", "hinormer", "runs", "--json").seconds,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--datasets", default="demo,aminer,large")
    parser.add_argument("--runs", type=int, default=1000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HINORMER_HOME"] = str(Path(scratch) / "workspace")
        main(Path(scratch), arguments.datasets.split(","), arguments.runs)
