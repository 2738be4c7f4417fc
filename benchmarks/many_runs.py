"""How long each page takes to open when the workspace holds 1,000 runs.

    python benchmarks/many_runs.py [--runs 1000]

The runs are copies of one run of the demo, with other seeds and settings. It uses a workspace of its own. The server's
CPU seconds say what a page costs where other programs disturb the clock.
"""

import argparse
import os
import shutil
import tempfile
from dataclasses import replace
from statistics import median

from browser import chromium, open_page, served_app, settle
from measure import row

import hinormer as hn
from hinormer.workspace import RunFolder

PAGES = "runs", "attention", "relations", "embeddings", "compare", "train", "sensitivity", "search", "data", "metapaths"


def fill_workspace(count):
    (run := hn.train("demo", progress=False)).layout("pca")
    for number in range(1, count):
        shutil.copytree(run.folder.path, (copy := RunFolder.fresh("demo")).path, copy_function=os.link)
        changes = {"patience": 20 + number // 5}
        copy.set_spec(replace(run.spec, seed=number % 5, overrides=changes, settings=run.spec.settings | changes))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=1000)
    with tempfile.TemporaryDirectory() as home:
        os.environ["HINORMER_HOME"] = home
        fill_workspace(parser.parse_args().runs)
        with served_app() as (address, server), chromium() as browser:
            page = browser.new_page(viewport={"width": 1280, "height": 800})
            page.set_default_timeout(120_000)
            page.goto(address)
            page.get_by_role("button", name="Train the demo").wait_for()
            times = {name: [] for name in PAGES}
            for name in PAGES * 4:
                before = sum(server.cpu_times()[:2])
                times[name].append((open_page(page, name), sum(server.cpu_times()[:2]) - before))
                settle(page)
            row("page", "first visit, s", "warm, s", "warm, the server's CPU s")
            for name, (first, *warm) in times.items():
                row(name, first[0], *map(median, zip(*warm, strict=True)))
