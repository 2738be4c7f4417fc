"""What a run predicts. Each task owns its loss, scores, margin and export, and nothing else asks which one it is.

Importing this loads neither torch, pandas nor scikit-learn, so that listing runs is quick.
"""

from collections.abc import Mapping
from typing import Any

from hinormer.config import links_in
from hinormer.data.graph import Graph
from hinormer.errors import RunError
from hinormer.tasks.base import Level, Task
from hinormer.tasks.classification import Classification
from hinormer.tasks.evaluation.clustering import k_means
from hinormer.tasks.forecasts import ClassForecast, NumberForecast, YesNoForecast
from hinormer.tasks.links import Links
from hinormer.tasks.multilabel import Multilabel
from hinormer.tasks.regression import Regression
from hinormer.tasks.scores import Score, View
from hinormer.workspace.records import Spec

__all__ = [
    "SCORES",
    "TASKS",
    "USUAL_TASK",
    "Level",
    "Score",
    "Task",
    "View",
    "k_means",
    "question",
    "task_for",
    "task_of",
]

TASKS: tuple[type[Task], ...] = (
    NumberForecast,
    YesNoForecast,
    ClassForecast,
    Links,
    Regression,
    Multilabel,
    Classification,
)
"""The first that applies is meant."""
USUAL_TASK: type[Task] = Classification
SCORES = {score.key: score for task in TASKS[::-1] for score in (*task.scores, *task.other_scores)}


def task_for(graph: Graph, settings: Mapping[str, Any] | None = None) -> type[Task]:
    """What these settings, or overrides, predict on a graph."""
    return next(task for task in TASKS if task.applies(graph.target, settings or {}))


def task_of(spec: Spec) -> type[Task]:
    """Without opening the graph. That is enough to read its scores: `task_for` tells whether it has several labels."""
    name = spec.task or (Links if links_in(spec.settings) else Classification).name
    for task in TASKS:
        if task.name == name:
            return task
    raise RunError(f"This release does not know the task '{name}'. Upgrade hinormer.")


def question(spec: Spec) -> tuple[str, str | None]:
    """Equal for runs that predict the same thing on the same data."""
    return spec.data_hash, links_in(spec.settings)
