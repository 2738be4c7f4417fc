"""This machine's devices and cores, and how processes share them."""

import math
import os
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import psutil

from hinormer.workspace.records import CPU

SHARING_CORES = {"OMP_WAIT_POLICY": "PASSIVE"}
"""By default PyTorch's threads spin while they wait for each other, which triples an epoch once a core is shared."""


def hardware_for(device: str) -> set[str]:
    """`CPU`, or each GPU that a run may go to, as its metrics would name it."""
    # Neither needs torch, which takes longer to load than a reused sweep does to print.
    if device == "cpu" or (device == "auto" and metadata.version("torch").endswith("+cpu")):
        return {CPU}
    from hinormer.training.device import choose_device, describe_device, devices_for

    return {CPU if name == "cpu" else describe_device(choose_device(name)) for name in devices_for(device)}


def lower_priority(process: psutil.Process, niceness: int) -> None:
    process.nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", None) or max(niceness, process.nice()))


def usable_cores() -> int:
    me = psutil.Process()
    cores = len(me.cpu_affinity()) if hasattr(me, "cpu_affinity") else psutil.cpu_count() or 1
    with suppress(OSError, ValueError):  # a container's quota; the file is absent elsewhere, or says "max"
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, math.ceil(quota / period))
    return cores


def chosen_threads() -> int | None:
    """The threads for each run, where the user has said."""
    text = os.environ.get("OMP_NUM_THREADS", "").strip()
    return int(text) if text.isdecimal() and int(text) else None
