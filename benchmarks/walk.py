"""A seeded random walk of clicks, Backs, reloads and deletions, in two tabs.

    python -m benchmarks.walk [--steps 300] [--seed 0]

After each step, no page may show an exception, and the URL, the heading and the selected row must name the same thing.
Nothing but what was on screen may be deleted. It uses a workspace of its own.
"""

import argparse
import os
import random
import tempfile
from collections import Counter
from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import expect

import hinormer as hn
from benchmarks.browser import chromium, open_page, served_app, settle, tick, ticked
from hinormer.workspace import ExperimentFolder, RunFolder

SUBJECTS = {"runs": "run", "attention": "run", "relations": "run", "sensitivity": "sweep", "search": "search"}
_SHOWN = """() => {
    const subject = document.querySelector(".hn-subject"), query = new URLSearchParams(location.search);
    const box = document.querySelector("input[aria-label=Run], input[aria-label=Sweep], input[aria-label=Search]");
    return {
        id: subject?.dataset.id, heading: subject?.querySelector(".hn-heading").innerText, box: box?.value,
        gone: document.querySelector(".st-key-gone")?.innerText, title: document.querySelector("h1")?.innerText,
        tab: document.querySelector("[role=tab][aria-selected=true]")?.innerText,
        exception: document.querySelector("[data-testid=stException]")?.innerText,
    };
}"""


def fill_workspace():
    """Six runs, two sweeps and two searches, all tiny."""
    graph = hn.generate_demo(200, labelled=0.6)
    quick = {"epochs": 2, "hidden_dim": 16, "context_size": 8, "device": "cpu", "progress": False}
    for seed in (0, 1):
        for beta in (0, 1, 2):
            hn.train(graph, seed=seed, beta=beta, **quick)
    for values in ([0, 1], [1, 2]):
        hn.sweep(graph, {"beta": values}, repeat=2, **quick)
        hn.search(graph, 2, vary={"beta": values}, **quick)


def place(page):
    """The page's name, and the id that its URL holds."""
    parts = urlsplit(page.url)
    name = parts.path.strip("/")
    return name, parse_qs(parts.query).get(SUBJECTS.get(name), [None])[0]


def disagreement(page):
    (name, wanted), shown = place(page), page.evaluate(_SHOWN)
    if shown["exception"] or (shown["title"] or "").lower() != name:
        return f"{page.url} shows {shown}"
    if shown["gone"]:
        agree = wanted in shown["gone"] and not shown["id"] and not shown["box"] and not ticked(page)
    elif name == "runs":
        rows = ticked(page)
        agree = shown["id"] == wanted and len(rows) == 1 and shown["heading"].startswith(f"{rows[0]} ")
    else:
        tab = parse_qs(urlsplit(page.url).query).get("tab", [shown["tab"]])[0]
        agree = shown["id"] == wanted and shown["box"].endswith(wanted) and tab == shown["tab"]
    return None if agree else f"{page.url} shows {shown}, with {ticked(page)} ticked"


def _check(page):
    """The browser gets three seconds to catch up with the server."""
    for _ in range(30):
        settle(page)
        if not (fault := disagreement(page)):
            return
        page.wait_for_timeout(100)
    raise AssertionError(fault)


def _stored():
    return {folder.id for kind in (RunFolder, ExperimentFolder) for folder in kind.listed()}


def _choose(page, rng):
    if place(page)[0] == "runs":
        return tick(page, rng.randrange(min(6, len(hn.runs()))))
    box = page.get_by_role("combobox", name=SUBJECTS[place(page)[0]].capitalize(), exact=True)
    box.click()
    (options := page.get_by_role("option")).first.wait_for()
    options.nth(rng.randrange(min(5, options.count()))).click()
    return None


def _delete(page, rng):
    before, wanted = _stored(), place(page)[1]
    page.get_by_role("button", name="Delete", exact=True).click()
    if wanted in before:  # otherwise the other tab was quicker, and this one now says so
        page.get_by_role("button", name="Delete it").click(click_count=rng.choice([1, 2]))
    expect(page.locator(".st-key-gone")).to_contain_text(wanted)
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert _stored() == before - {wanted}


def _undo(page, rng):
    before, wanted = _stored(), place(page)[1]
    page.get_by_role("button", name="Undo", exact=True).click()
    expect(page.locator(".hn-subject")).to_have_attribute("data-id", wanted)
    assert _stored() == before | {wanted}


def _back(page, rng):
    page.evaluate("new Promise(done => { addEventListener('popstate', done, {once: true}); history.back(); })")


def _tab(page, rng):
    page.get_by_role("tab").nth(rng.randrange(3)).click()


def _moves(page):
    """What can be done here, each as often as it is to be drawn."""
    (name, wanted), gone = place(page), page.locator(".st-key-gone").count()
    others = [other for other in SUBJECTS if other != name]
    moves = [("page", lambda page, rng: open_page(page, rng.choice(others)))] * 3 + [("choose", _choose)] * 4
    moves += [("reload", lambda page, rng: page.reload())]
    moves += [("back", _back)] * 3 * page.evaluate("navigation.canGoBack")
    moves += [("undo", _undo)] * 4 * gone + [("tab", _tab)] * 2 * (name == "attention" and not gone)
    alike = [key for key in _stored() if key.split("-")[0] == wanted.split("-")[0]]
    if not gone and name in ("runs", "sensitivity", "search") and len(alike) > 1:
        moves += [("delete", _delete)] * 3
    return moves


def walk(context, steps, seed):
    """Returns how often each move was made."""
    rng, made, tabs, errors = random.Random(seed), Counter(), [context.new_page() for _ in range(2)], []
    for page in tabs:
        page.on("pageerror", lambda error: errors.append(error))
        page.goto("/runs")
        page.locator(".hn-subject").wait_for()
        _check(page)
    for _ in range(steps):
        (page := rng.choice(tabs)).bring_to_front()
        if place(page)[0] == "runs":  # it follows what the other tab has done by itself
            gone = place(page)[1] not in _stored()
            expect(page.locator(".st-key-gone")).to_have_count(int(gone))
            expect(page.locator("[role=grid]").first).to_have_attribute("aria-rowcount", str(len(hn.runs()) + 1))
        name, move = rng.choice(_moves(page))
        move(page, rng)
        page.locator(".hn-subject, .st-key-gone").first.wait_for()
        page.wait_for_timeout(150)
        _check(page)
        assert not errors, errors
        made[name] += 1
    return made


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    expect.set_options(timeout=30_000)
    with tempfile.TemporaryDirectory() as home:
        os.environ["HINORMER_HOME"] = home
        fill_workspace()
        with served_app() as (address, _), chromium() as browser:
            context = browser.new_context(base_url=address, viewport={"width": 1280, "height": 800})
            print(dict(walk(context, arguments.steps, arguments.seed)))
