"""Whether each kind of download works in the system's Firefox, driven through WebDriver BiDi.

    python -m benchmarks.firefox

It uses a workspace and a profile of its own.
"""

import itertools
import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from websockets.sync.client import connect

import hinormer as hn
from benchmarks.browser import served_app

STARTS = {"SVG": b"<svg", "PNG": b"\x89PNG", "CSV": b"epoch", "Report": b"<!doctype", "Notebook": b"{", "Export": b"PK"}
"""Each button, and how its file begins."""


@contextmanager
def firefox(folder):
    """Yields a function that sends a command. Downloads land in `folder / "saved"`."""
    preferences = {"folderList": 2, "dir": str(folder / "saved"), "alwaysOpenPanel": False}
    lines = [f'user_pref("browser.download.{key}", {json.dumps(value)});' for key, value in preferences.items()]
    (folder / "user.js").write_text("\n".join(lines))
    program = shutil.which("firefox-esr") or "firefox"
    words = [program, "--headless", "--profile", folder, "--remote-debugging-port", "0"]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(match[0] for line in process.stderr if (match := re.search(r"ws://\S+", line)))
            with connect(f"{address}/session", proxy=None) as socket:
                numbers = itertools.count(1)

                def send(method, **params):
                    socket.send(json.dumps({"id": (number := next(numbers)), "method": method, "params": params}))
                    return next(answer for answer in map(json.loads, socket) if answer.get("id") == number)["result"]

                send("session.new", capabilities={})
                yield send
        finally:
            process.kill()


def until(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.3)
    return value


def click(send, tab, label):
    """With the mouse, once the charts are drawn."""
    find = f"""document.querySelector(".js-plotly-plot .main-svg")
        && document.querySelector("[data-test-script-state=notRunning]")
        && [...document.querySelectorAll("button")]
            .find(b => b.offsetWidth && b.innerText.trim().endsWith("{label}"))"""

    def evaluate(expression):
        return send("script.evaluate", expression=expression, target={"context": tab}, awaitPromise=False)["result"]

    element = until(lambda: evaluate(find).get("sharedId"))
    evaluate(f"({find}).scrollIntoView({{block: 'center'}})")
    move = {"type": "pointerMove", "x": 0, "y": 0, "origin": {"type": "element", "element": {"sharedId": element}}}
    presses = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
    send("input.performActions", context=tab, actions=[{"type": "pointer", "id": "mouse", "actions": [move, *presses]}])


def download(send, tab, label, saved):
    before = {*saved.iterdir()}
    click(send, tab, label)
    return until(
        lambda: [path for path in {*saved.iterdir()} - before if path.suffix != ".part" and path.stat().st_size]
    )[0]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        (saved := Path(scratch, "saved")).mkdir()
        os.environ["HINORMER_HOME"] = str(Path(scratch, "home"))
        run = hn.train(hn.generate_demo(200), epochs=2, progress=False)
        with served_app() as (address, _), firefox(Path(scratch)) as send:
            tab = send("browsingContext.getTree")["contexts"][0]["context"]
            send("browsingContext.navigate", context=tab, url=f"{address}/runs?run={run.id}", wait="complete")
            for label, start in STARTS.items():
                path = download(send, tab, label, saved)
                assert path.read_bytes().startswith(start), path
                print(label, path.name, path.stat().st_size)
