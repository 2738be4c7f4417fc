"""Where the library, the command line and the app keep what they share."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from platformdirs import user_data_path

from hinormer.lazy import lazy_names

if TYPE_CHECKING:
    from hinormer.workspace import files
    from hinormer.workspace.experiments import ExperimentFolder, Plan
    from hinormer.workspace.folders import JobFolder
    from hinormer.workspace.imports import delete_import, find_import, folded
    from hinormer.workspace.records import HOST, Spec, State, Status
    from hinormer.workspace.runs import RunFolder
else:
    __getattr__, __dir__ = lazy_names(__name__)


def home() -> Path:
    """The workspace: `HINORMER_HOME`, or the platform's user data folder."""
    chosen = os.environ.get("HINORMER_HOME")
    return Path(chosen).expanduser().absolute() if chosen else user_data_path("hinormer", appauthor=False)


def folder(name: str) -> Path:
    """A top-level folder of the workspace, made on first use."""
    path = home() / name
    path.mkdir(parents=True, exist_ok=True)
    return path
