"""Where the library, the command line and the app keep what they share."""

from typing import TYPE_CHECKING

from hinormer.lazy import lazy_names
from hinormer.workspace.location import folder, home

if TYPE_CHECKING:
    from hinormer.workspace import files
    from hinormer.workspace.experiments import ExperimentFolder, Plan
    from hinormer.workspace.folders import JobFolder
    from hinormer.workspace.imports import delete_import, discard_import, find_import, folded, restore_import
    from hinormer.workspace.records import HOST, MAX_NAME, MAX_NOTE, Spec, State, Status
    from hinormer.workspace.runs import RunFolder
else:
    __getattr__, __dir__ = lazy_names(__name__)
