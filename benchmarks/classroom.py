"""Ten visitors at once on a shared server, three of whom train one run after another.

    python benchmarks/classroom.py [--seconds 90] [--cold]

Each goes from page to page in a Chromium of its own, and reads each for 3 to 7 s. The browsers share the server's
cores. It uses a workspace of its own.
"""

import argparse
import os
import random
import re
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from browser import chromium, open_page, settle, shared_app
from measure import row

import hinormer as hn

VISITORS, TRAINING = 10, 3
PAGES = "learn", "data", "metapaths", "runs", "attention", "relations", "embeddings", "compare"


def visitor(number, link, seconds, cold, ready, arriving):
    rng, waits, errors = random.Random(number), [], []
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.set_default_timeout(120_000)
        with arriving:
            page.goto(link)
            page.get_by_role("button", name="Train the demo").wait_for()
            for name in () if cold else (*PAGES, "home"):  # each browser loads and compiles a page's scripts once
                open_page(page, name)
            name = "home"
        ready.wait()
        end = time.monotonic() + seconds
        while time.sleep(rng.uniform(3, 7)) or time.monotonic() < end:
            name = "train" if number < TRAINING and name != "train" else rng.choice([p for p in PAGES if p != name])
            waits.append(open_page(page, name))
            if name == "train":
                page.get_by_role("button", name="Train", exact=True).click()
                page.get_by_text(re.compile("is queued|is training")).wait_for()
                page.get_by_text("has finished").wait_for()
                settle(page)
            errors += page.locator("[data-testid=stException], .hn-notice.error").all_inner_texts()
    return waits, errors


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=int, default=90)
    parser.add_argument("--cold", action="store_true", help="count every page's first visits too")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as home, ThreadPoolExecutor(VISITORS) as pool:
        os.environ["HINORMER_HOME"] = home
        hn.train("demo", progress=False).layout()
        with shared_app() as (_, link, _):
            together = threading.Barrier(VISITORS, timeout=600), threading.Lock()
            seen = list(
                pool.map(
                    lambda number: visitor(number, link, arguments.seconds, arguments.cold, *together), range(VISITORS)
                )
            )
        waits, errors = ([value for own in seen for value in own[part]] for part in (0, 1))
        row("pages", "runs trained", "median, s", "95th percentile, s", "slowest, s", "errors")
        trained = sum(run.spec.dataset == "demo" for run in hn.runs()) - 1
        row(len(waits), trained, *np.percentile(waits, [50, 95, 100]).tolist(), errors)
