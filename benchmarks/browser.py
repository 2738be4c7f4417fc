"""The real app in the system's Chromium, for the browser tests and the app's benchmark."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil
from playwright.sync_api import sync_playwright

TICKED = "[role=grid] tr[aria-selected=true] td:first-child"
_MENUS = {
    "Data": ("data", "import", "forecast", "metapaths"),
    "Training": ("train", "runs"),
    "Explain": ("attention", "relations", "embeddings", "links"),
    "Experiment": ("sensitivity", "search", "compare", "reproduce"),
    "Learn": ("learn",),
}
_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--enable-unsafe-swiftshader",
]


def find_chromium():
    names = os.environ.get("HINORMER_CHROMIUM", "chromium"), "chromium-browser", "google-chrome"
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_chromium(), args=_FLAGS)


@contextmanager
def served_app(*flags, command=(sys.executable, "-m", "hinormer"), **options):
    """Run `hinormer app` on the current workspace. Yields its address and its process, which `options` are for."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words = [*command, "app", "--port", str(port), "--no-browser", *flags]
    server = psutil.Popen(words, **{"stdout": subprocess.DEVNULL} | options)
    try:
        while True:
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as connection:
                connection.sendall(b"GET /_stcore/health HTTP/1.0\r\n\r\n")
                if connection.recv(1):
                    break
            if server.poll() is not None:
                raise RuntimeError("The app did not start.")
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}", server
    finally:
        with suppress(psutil.NoSuchProcess):
            for process in [server, *server.children()]:
                process.kill()
        server.wait()


@contextmanager
def shared_app(**options):
    """As for a class, though on loopback. Yields its address, the visitors' link and the host's."""
    with served_app("--host", "127.0.0.1", stdout=subprocess.PIPE, text=True, **options) as (address, server):
        yield address, *(server.stdout.readline().split()[-1] for _ in range(2))


def plot(page, name):
    """The Plotly element of the chart with this name."""
    # While a chart is replaced, Streamlit briefly shows the old one too.
    return page.locator(f".st-key-figure-{name} .js-plotly-plot").last


def settle(page):
    """Wait until the script has run and the page has drawn all of it."""
    page.locator('[data-test-script-state="notRunning"]').wait_for()
    page.wait_for_function("!document.querySelector('[data-stale=true], [data-testid=stSkeleton]')")
    page.wait_for_function(
        "[...document.querySelectorAll('[class*=st-key-figure-]')]"
        ".every(figure => figure.querySelectorAll('.js-plotly-plot').length < 2)"
    )


def tick(page, row):
    """In the page's first table."""
    page.get_by_test_id("stDataFrame").first.click(position={"x": 16, "y": 52 + 35 * row})


def ticked(page):
    """The first cell of each ticked row in sight, from what the table tells screen readers."""
    return page.locator(TICKED).all_text_contents()


_PAGE_TIMER = """name => new Promise(resolve => {
    const all = selector => [...document.querySelectorAll(selector)], started = performance.now();
    const drawn = () => document.title.toLowerCase().replace("-", "").startsWith(name)
        && !all("[data-test-script-state=running], [data-stale=true], [data-testid=stSkeleton]").length
        && all("[class*=st-key-figure-]").every(figure => figure.querySelector(".js-plotly-plot")?._fullLayout);
    const look = () => drawn() ? resolve((performance.now() - started) / 1000) : setTimeout(look, 20);
    all("a[data-testid^=stTopNav]").findLast(link => link.pathname === (name === "home" ? "/" : `/${name}`)).click();
    look();
})"""


def open_page(page, name):
    """Click its link. Returns the seconds until its script has run and its charts are drawn."""
    for menu, names in _MENUS.items():
        if name in names:
            page.get_by_test_id("stTopNavSection").filter(has_text=menu, visible=True).last.click()
            page.locator(f'a[data-testid^=stTopNav][href$="/{name}"]').last.wait_for()
    return page.evaluate(_PAGE_TIMER, name)


_TIMER = """chart => {
    window.redrawn = new Promise(resolve => {
        const started = {};
        for (const kind of ["keydown", "mousedown"]) addEventListener(kind, () => started.at = performance.now(), true);
        const drawn = () => document.querySelector(chart)?._fullData?.[0]?.z?.toString(), before = drawn();
        const look = () => (drawn() ?? before) === before
            ? requestAnimationFrame(look)
            : requestAnimationFrame(() => resolve((performance.now() - started.at) / 1000));
        look();
    });
}"""


def redraw_seconds(page, name, act):
    """From the input that `act` makes until the heatmap with this name has its new values on screen."""
    settle(page)
    page.wait_for_timeout(300)
    page.evaluate(_TIMER, f".st-key-figure-{name} .js-plotly-plot")
    act()
    return page.evaluate("window.redrawn")
