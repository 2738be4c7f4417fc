"""What `trees` scores on the same split, with its default settings. Every run on tables is shown beside that."""

import hashlib
from typing import TYPE_CHECKING, Any

import numpy as np

from hinormer import workspace
from hinormer.errors import DataError
from hinormer.workspace import files
from hinormer.workspace.records import Spec

if TYPE_CHECKING:
    from hinormer.models.base import BaseModel

MOST_OUTPUTS = 50
"""Each class needs trees of its own, so with more the rival would take longer than the run."""


def trees_logits(task: Any, model: "BaseModel", spec: Spec) -> np.ndarray:
    """[targets, width], filled for the test nodes. Runs with the same split, summaries and versions share them."""
    plan = model.artifacts.get("event_plan", np.empty(0))
    key = hashlib.sha256(repr(spec.versions).encode() + task.train.tobytes() + plan.tobytes()).hexdigest()[:12]
    path, logits = (
        workspace.folder("cache") / f"trees.{spec.data_hash}.{key}.safetensors",
        np.zeros(task.target.labels.shape, np.float32),
    )
    try:
        logits[task.split.test] = files.read_arrays(path, ["logits"])["logits"]
    except DataError:
        from hinormer.models.base import infer
        from hinormer.models.trees.model import rival_of

        trees = rival_of(model, task.labelled(task.train))
        trees.fit(task.labelled(task.split.validation), task.objective)
        logits[task.split.test] = infer(trees, task.split.test)[0]
        files.write_arrays(path, {"logits": logits[task.split.test]})
    return logits
