"""Running a process, and taking its wall time and peak memory."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from typing import Any

DATASETS = ("DBLP", "IMDB", "Freebase", "AMiner")


@dataclass(frozen=True)
class Measured:
    output: Any
    seconds: float
    peak_gb: float
    cpu_seconds: float


def measure(*arguments):
    """Run Python with `arguments`, which must print one JSON value. Needs Linux or macOS."""
    started = time.perf_counter()
    environment = os.environ | {"TQDM_DISABLE": "1"}
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, env=environment)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {' '.join(process.args)}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    return Measured(json.loads(output), time.perf_counter() - started, peak, usage.ru_utime + usage.ru_stime)


def row(*cells):
    print("|", " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)
