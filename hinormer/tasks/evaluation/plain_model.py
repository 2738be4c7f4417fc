"""What a plain model scores on the same split: a linear one, on a row's own columns and direct links."""

import hashlib
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp

from hinormer import workspace
from hinormer.data.graph import Graph
from hinormer.errors import DataError
from hinormer.tasks.scores import Score
from hinormer.workspace import files
from hinormer.workspace.records import Spec

if TYPE_CHECKING:
    from hinormer.tasks.nodes import NodeTask

MOST_ROWS = 200_000
# Each block of the jackknife costs a scoring of the test set, so a large one gets fewer.
_FEWEST_BLOCKS, _MOST_BLOCKS, _MOST_VALUES = 10, 40, 10_000_000


def fitted_once(task: "NodeTask", spec: Spec) -> files.Arrays:
    """`logits` and `C`, which all runs with this split and these versions share."""
    key = hashlib.sha256(repr(spec.versions).encode() + task.train.tobytes()).hexdigest()[:12]
    path = workspace.folder("cache") / f"plain.{spec.data_hash}.{key}.safetensors"
    try:
        return files.read_arrays(path, ["logits", "C"])
    except DataError:
        plain = dict(zip(("logits", "C"), map(np.asarray, plain_logits(task)), strict=True))
        files.write_arrays(path, plain)
        return plain


def plain_logits(task: "NodeTask") -> tuple[np.ndarray, float]:
    """[targets, width], and the strength that does best on validation.

    It sees a row's features, and its links as one-hot columns.
    """
    graph, validation = task.graph, task.split.validation
    first, train = (
        graph.offsets[graph.target_type],
        np.sort(np.random.default_rng(0).permutation(task.train)[:MOST_ROWS]),
    )
    links = graph.adjacency[first : first + len(graph.target_nodes)]
    own = graph.target_nodes.features
    blocks = [links[:, np.flatnonzero(links[train].sum(0) > 1)], np.zeros((links.shape[0], 1))]
    inputs = sp.hstack([sp.csr_array(b) for b in (*blocks, own) if b is not None], format="csr", dtype=np.float64)
    labels, rows = task.labelled(train).labels, inputs[train]

    def fitted(strength: float) -> np.ndarray:
        weight, bias = task.fit_linear(rows, labels, strength)
        return (inputs @ weight + bias).astype(np.float32)

    def on_validation(pair: tuple[np.ndarray, float]) -> float:
        found = task.summary(pair[0][validation], validation)
        return sum(score.merit(found[score.key]) for score in task.scores[:2])

    return max(((fitted(each), each) for each in task.linear_strengths), key=on_validation)


def beside_plain_model(task: "NodeTask", logits: np.ndarray, plain: np.ndarray, features: str) -> dict[str, Any]:
    """The plain model's test scores, and how a run compares. Both logits are [targets, width].

    `features` is the run's setting of that name: whose columns it reads.
    """
    scores = task.score_all(plain)
    return {
        **scores["test"],
        **{score.key: scores[score.key] for score in task.other_scores if score.key in scores},
        "training_rows": min(len(task.train), MOST_ROWS),
        "sampled": len(task.train) > MOST_ROWS,
        "unequal_inputs": _unequal_inputs(task.graph, features),
        "gap": gap(task, logits, plain, task.telling_score(scores)),
    }


def _unequal_inputs(graph: Graph, features: str) -> list[str]:
    """What only one of the two models is given."""
    own = graph.target.node_type
    described = {nodes.name for nodes in graph.node_types if nodes.features is not None and nodes.features.shape[1]}
    found = {
        "own_columns": own in described and features == "identity",
        "linked_columns": bool(described - {own}) and features == "stored",
        "further_links": any(len(edges) and own not in (edges.source, edges.target) for edges in graph.edge_types),
    }
    return [name for name, holds in found.items() if holds]


def gap(task: "NodeTask", logits: np.ndarray, plain: np.ndarray, score: Score) -> dict[str, Any] | None:
    """The run's score less another model's, with its 95% interval. None where too few test rows bear on it."""
    from hinormer.tasks.evaluation.difference import deal_blocks, jackknife, leaving_out

    test = task.split.test
    groups = task.luck_groups(test)
    if len(np.unique(groups[task.bearing_on(score, test)])) < _FEWEST_BLOCKS:
        return None
    blocks = deal_blocks(groups, int(np.clip(_MOST_VALUES // logits[test].size, _FEWEST_BLOCKS, _MOST_BLOCKS)))
    parts = [test[kept] for kept in leaving_out(blocks)]
    both = np.array([[[task.measure(score, own[nodes], nodes) for nodes in parts]] for own in (logits, plain)], float)
    if np.isnan(both).any():
        return None
    found = jackknife(both[0], both[1], True, len(test))
    return {"score": score.key, "difference": found.difference, "low": found.low, "high": found.high}
