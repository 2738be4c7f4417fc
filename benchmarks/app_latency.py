"""How long the app takes to answer, from the input in Chromium until the chart has been redrawn.

    python benchmarks/app_latency.py [--preset paper] [--datasets dblp,aminer]

With --cold, numba gets an empty cache, as on a new install, and only the first points are timed.
"""

import argparse
import os
import tempfile
import time
from statistics import median

from accuracy import finished_run
from browser import chromium, plot, redraw_seconds, served_app, settle
from measure import row

import hinormer as hn


def attention(page, address, run):
    page.goto(f"{address}/attention?run={run.id}")
    plot(page, "reasons").wait_for()

    def choose_node(number):
        page.get_by_role("combobox", name="Node", exact=True).click()
        page.get_by_role("option").nth(number + 1).click()

    def choose_head(number):
        page.get_by_role("radiogroup", name="Head").get_by_role("radio", name=str(1 + number % 2)).click()

    def slide(number):
        page.get_by_role("slider", name="temperature").press("ArrowLeft" if number % 2 else "ArrowRight")

    return [
        median(redraw_seconds(page, "attention-map", lambda n=n, act=act: act(n)) for n in range(7))
        for act in (choose_node, choose_head, slide)
    ]


def embeddings(page, address, run, wait_for_umap):
    for stored in run.folder.path.glob("layout-*"):
        stored.unlink()
    page.goto(f"{address}/runs?run={run.id}")
    plot(page, "confusion").wait_for()
    settle(page)
    started = time.perf_counter()
    page.get_by_test_id("stMain").get_by_role("link", name="Embeddings").click()
    page.wait_for_function("document.querySelector('[class*=st-key-figure-embedding] .js-plotly-plot')?._fullData")
    first = time.perf_counter() - started
    if not wait_for_umap:
        return first, ""
    page.wait_for_function("document.body.innerText.includes('· UMAP')", timeout=300_000, polling=50)
    return first, time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--preset", default="default")
    parser.add_argument("--datasets", default="dblp,aminer")
    parser.add_argument("--cold", action="store_true")
    arguments = parser.parse_args()
    runs = [finished_run(hn.load(name), arguments.preset, 0) for name in arguments.datasets.split(",")]

    row("data set", "first points, s", "UMAP, s", "another node, s", "another head, s", "what-if slider, s")
    with tempfile.TemporaryDirectory() as empty:
        os.environ |= {"NUMBA_CACHE_DIR": empty} if arguments.cold else {}
        with served_app() as (address, _), chromium() as browser:
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            if not arguments.cold:
                embeddings(page, address, finished_run(hn.load("demo"), "default", 0), wait_for_umap=True)
            for run in runs:
                times = embeddings(page, address, run, not arguments.cold)
                row(run.spec.dataset, *times, *(() if arguments.cold else attention(page, address, run)))


if __name__ == "__main__":
    main()
