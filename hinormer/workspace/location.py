"""Where the workspace lies."""

import os
from pathlib import Path

from platformdirs import user_data_path


def home() -> Path:
    """The workspace: `HINORMER_HOME`, or the platform's user data folder."""
    chosen = os.environ.get("HINORMER_HOME")
    return Path(chosen).expanduser().absolute() if chosen else user_data_path("hinormer", appauthor=False)


def folder(name: str) -> Path:
    """A top-level folder of the workspace, made on first use."""
    path = home() / name
    path.mkdir(parents=True, exist_ok=True)
    return path
