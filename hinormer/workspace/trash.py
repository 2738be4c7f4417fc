"""What the app deletes is kept here for a day, so that deleting can be undone."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from hinormer.workspace import location

SECONDS_KEPT = 86_400


def place_of(path: Path) -> Path:
    """Where a run's or an experiment's folder, or a data set's file, lies once it is deleted."""
    return location.folder(f"trash/{path.parent.name}") / path.name


def put(path: Path) -> None:
    for old in expired():
        remove(old)
    path.replace(place_of(path))
    os.utime(place_of(path))


def take_back(path: Path) -> None:
    place_of(path).rename(path)


def expired() -> list[Path]:
    paths = []
    for path in location.home().glob("trash/*/*"):
        with suppress(FileNotFoundError):
            paths += [path] * (time.time() - path.stat().st_mtime > SECONDS_KEPT)
    return paths


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
