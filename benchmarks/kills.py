"""Kill a worker, the app or a command at random moments, all on one workspace.

    python benchmarks/kills.py [--kills 50]

After each kill nothing that had finished may have changed. At the end no run may show as running, and each that was
cut short must resume to the very result of an unbroken run. It uses a workspace of its own.
"""

import argparse
import hashlib
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import replace

import psutil
import torch

import hinormer as hn
from app.server.workers import start_worker
from app.workers import queue
from hinormer.training.specs import describe_run
from hinormer.workspace.records import now

SETTINGS = {"epochs": 6, "hidden_dim": 16, "context_size": 12}
_PATIENCE = 120


def until(condition):
    deadline = time.monotonic() + _PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.005)


def digest(run):
    parts = run.folder.weights_file, run.folder.outputs_file
    return hashlib.sha256(b"".join(path.read_bytes() for path in parts)).hexdigest()


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


class Victims:
    """Each method starts some work, and returns what to kill and what must then leave by itself."""

    def __init__(self, spec, stack, serve):
        self.spec, self.stack, self.serve = spec, stack, serve

    def _submit(self):
        return [queue.submit(replace(self.spec, created=now())) for _ in range(2)]

    def worker(self):
        process = start_worker("training")
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)
        runs = self._submit()
        until(lambda: runs[0].state().status != "queued")
        return psutil.Process(process.pid)

    def app(self):
        _, server = self.stack.enter_context(self.serve())
        runs = self._submit()
        until(lambda: runs[0].state().status != "queued")
        return server

    def command(self, *more):
        before = len(hn.runs())
        changes = [word for key, value in SETTINGS.items() for word in ("--set", f"{key}={value}")]
        words = [sys.executable, "-m", "hinormer", "train", "demo", "--device", "cpu", *changes, *more]
        process = self.stack.enter_context(psutil.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
        until(lambda: len(hn.runs()) > before and any(run.status != "queued" for run in hn.runs()[:1]))
        return process

    def pool(self):
        process = self.command("--repeat", "3")
        until(lambda: process.poll() is not None or hn.runs()[0].folder.history())
        return process


def kill_and_check(kinds, serve=None, seed=0):
    """Returns how many runs each status had before they were resumed."""
    rng, finished = random.Random(seed), {}
    spec = describe_run(hn.load("demo"), "demo", "hinormer", "default", SETTINGS, 0, "cpu")
    for kind in kinds:
        with ExitStack() as stack:
            victim = getattr(Victims(spec, stack, serve), kind)()
            time.sleep(rng.uniform(0, 0.5))
            with suppress(psutil.NoSuchProcess):
                children = victim.children()
                victim.kill()
                until(lambda: not any(map(alive, [victim, *children])))  # noqa: B023
        for run in hn.runs():
            if run.id in finished or run.status == "finished":
                assert (run.status, digest(run)) == ("finished", finished.setdefault(run.id, digest(run))), run.id
        assert finished.keys() <= {run.id for run in hn.runs()}
        assert not [run.id for run in hn.runs() if run.status == "running"]

    statuses, runs, unbroken = Counter(str(run.status) for run in hn.runs()), hn.runs(), {}
    for run in runs:
        if run.status != "finished":
            queue.dequeue(run.folder)
            run.resume(progress=False)
        if run.spec.seed not in unbroken:
            unbroken[run.spec.seed] = digest(
                hn.train("demo", seed=run.spec.seed, device="cpu", progress=False, **SETTINGS)
            )
        assert digest(run) == unbroken[run.spec.seed], run.id
    return dict(statuses)


if __name__ == "__main__":
    from browser import served_app

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=50)
    kinds = random.Random(0).choices(["worker", "app", "command", "pool"], [3, 1, 3, 1], k=parser.parse_args().kills)
    with tempfile.TemporaryDirectory() as home:
        os.environ |= {"HINORMER_HOME": home, "OMP_NUM_THREADS": "1"}  # one thread everywhere, so that all round alike
        torch.set_num_threads(1)
        print(
            f"Kills: {dict(Counter(kinds))}. Runs afterwards: {kill_and_check(kinds, served_app)}. All checks passed."
        )
