"""A run's stored results beside its graph. The model, and with it torch, is loaded only when something needs it."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd

from hinormer.data.graph import Graph
from hinormer.data.split import Split
from hinormer.data.storage import open_graph
from hinormer.errors import RunError, SettingsError, unknown
from hinormer.tasks.evaluation.calibration import Calibration, calibrate
from hinormer.tasks.evaluation.metrics import decide
from hinormer.training.catalog import reads_contexts
from hinormer.workspace import files
from hinormer.workspace.runs import RunFolder

if TYPE_CHECKING:
    from hinormer.models.base import BaseModel
    from hinormer.models.hinormer.model import ContextModel

SPLITS = ("train", "validation", "test", "unlabelled")
PICKS = ("correct", "confident errors", "uncertain", "at random")


class BaseResults:
    """What every run has, whether it predicts classes or links."""

    def __init__(self, run: RunFolder, metrics: dict[str, Any]) -> None:
        self.run, self.metrics = run, metrics
        self.graph = open_graph(run.spec.data_hash)

    @cached_property
    def model(self) -> "BaseModel":
        from hinormer.training.pipeline import open_model

        return open_model(self.run)

    @property
    def reads_contexts(self) -> bool:
        return self.run.spec.links is None and reads_contexts(self.run.spec.model)

    @property
    def hinormer(self) -> "ContextModel":
        """The model, for an analysis that looks into its tokens and layers."""
        if not reads_contexts(self.run.spec.model):
            raise RunError(
                f"Run {self.run.id} is of the model {self.run.spec.model}, which has no "
                "context of tokens to look into. "
                "Choose a run of hinormer."
            )
        return cast("ContextModel", self.model)

    @cached_property
    def embeddings(self) -> np.ndarray:
        return files.read_arrays(self.run.outputs_file, ["embeddings"])["embeddings"]

    @cached_property
    def embeddings_by_type(self) -> dict[int, np.ndarray]:
        """Of the targets and, where the model has learned them, of other types."""
        names = [name for name in files.array_names(self.run.outputs_file) if name.startswith("embeddings.")]
        stored = files.read_arrays(self.run.outputs_file, names) if names else {}
        others = {int(name.partition(".")[2]): vectors for name, vectors in stored.items() if vectors.size}
        return dict(sorted((others | {self.graph.target_type: self.embeddings}).items()))

    def embedded_type(self, name: str | None) -> int:
        kind = self.graph.target_type if name is None else self.graph.type_number(name)
        if kind not in self.embeddings_by_type:
            raise SettingsError(
                unknown("embedded type", str(name), (self.graph.type_names[n] for n in self.embeddings_by_type))
            )
        return kind

    def embedding_table(self, vectors: np.ndarray, nodes: Iterable[int], kind: int | None = None) -> pd.DataFrame:
        own = kind is None or kind == self.graph.target_type
        ids = self.graph.own_ids(nodes) if own else [str(self.graph.node_types[kind or 0].ids[node]) for node in nodes]
        return pd.DataFrame(vectors, index=pd.Index(ids, name="id"), copy=True).rename(columns="dim_{}".format)

    @property
    def strata(self) -> np.ndarray:
        """[targets]: groups that a sample should keep in proportion."""
        return np.zeros(len(self.graph.target_nodes), np.int64)

    def table(self, nodes: np.ndarray | None = None) -> pd.DataFrame:
        """One row per target node, indexed as within its type."""
        own = self.graph.target_nodes
        nodes = np.arange(len(own)) if nodes is None else nodes
        named = {"id": [str(own.ids[n]) for n in nodes.tolist()], "name": [own.name_of(n) for n in nodes.tolist()]}
        blank = {"split": SPLITS[-1], "label": None, "prediction": None, "correct": pd.NA, "confidence": np.nan}
        return pd.DataFrame(named | blank, index=nodes)

    def pick(self, kind: str, count: int) -> np.ndarray:
        raise NotImplementedError

    def predictions(self) -> pd.DataFrame:
        raise NotImplementedError


class Results(BaseResults):
    """Of a run that classifies nodes."""

    def __init__(self, run: RunFolder, metrics: dict[str, Any]) -> None:
        super().__init__(run, metrics)
        self.target = self.graph.target
        self.logits = files.read_arrays(run.outputs_file, ["logits"])["logits"]
        self.predicted = decide(self.logits, self.target.multilabel)
        self.split = np.full(len(self.logits), SPLITS.index("unlabelled"), np.int8)
        """[targets]: places in `SPLITS`."""
        for name, nodes in files.read_arrays(run.artifacts_file, SPLITS[:3]).items():
            self.split[nodes] = SPLITS.index(name)

    @property
    def strata(self) -> np.ndarray:
        return self.logits.argmax(1) * len(SPLITS) + self.split

    def nodes_in(self, *splits: str) -> np.ndarray:
        return np.flatnonzero(np.isin(self.split, [SPLITS.index(split) for split in splits]))

    @cached_property
    def calibration(self) -> Calibration:
        """As stored or, where the run holds only part of one, fitted now to its stored logits."""
        if stored := Calibration.stored_in(self.metrics):
            return stored
        # From the run's files, since with new rows attached this object has neither the labels nor the split.
        run, settings = self.run, self.run.spec.settings
        logits = files.read_arrays(run.outputs_file, ["logits"])["logits"]
        split = Split(**files.read_arrays(run.artifacts_file, SPLITS[:3]))
        smoothing = 0 if "clustering" in self.metrics else settings["label_smoothing"]  # a linear probe has none
        return calibrate(logits, open_graph(run.spec.data_hash).target, split, settings["class_balance"], smoothing)

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        """[..., classes], calibrated. Where classes are weighted, the prediction need not be the most probable."""
        return self.calibration.probabilities(logits, self.target.multilabel)

    @cached_property
    def confidence(self) -> np.ndarray:
        """[targets]: the probability of the prediction. With several labels, of its least certain decision."""
        chance = self.probabilities(self.logits)
        return np.where(self.predicted, chance, 1 - chance).min(1) if self.target.multilabel else chance[self.predicted]

    @cached_property
    def correct(self) -> np.ndarray:
        return (self.predicted == self.target.labels).all(1)

    def class_names(self, chosen: np.ndarray) -> np.ndarray:
        """[rows] text for [rows, classes] booleans."""
        classes = np.array(self.target.classes, object)
        if not self.target.multilabel:
            return classes[chosen.argmax(1)]
        distinct, which = np.unique(chosen, axis=0, return_inverse=True)
        return np.array([" | ".join(classes[row]) or "(none)" for row in distinct], object)[which]

    def table(self, nodes: np.ndarray | None = None) -> pd.DataFrame:
        nodes = np.arange(len(self.logits)) if nodes is None else nodes
        unlabelled = self.split[nodes] == SPLITS.index("unlabelled")
        columns: dict[str, Any] = {
            "split": np.array(SPLITS, object)[self.split[nodes]],
            "label": np.where(unlabelled, None, self.class_names(self.target.labels[nodes])),  # type: ignore[call-overload]
            "prediction": self.class_names(self.predicted[nodes]),
            "correct": pd.arrays.BooleanArray(self.correct[nodes], unlabelled),
            "confidence": self.confidence[nodes],
        }
        return super().table(nodes).assign(**columns)

    def predictions(self, nodes: np.ndarray | None = None) -> pd.DataFrame:
        """`table` under the owner's own ids, and each class's probability."""
        table = self.table(nodes)
        names = [f"P({name})" for name in self.target.classes]
        chance = pd.DataFrame(self.probabilities(self.logits[table.index]), table.index, names)
        return pd.concat([table.assign(id=self.graph.own_ids(table.index)), chance], axis=1)

    def pick(self, kind: str, count: int) -> np.ndarray:
        """Nodes worth a look, from those that training never saw."""
        if kind not in PICKS:
            raise SettingsError(unknown("list", kind, PICKS))
        nodes = self.nodes_in("test") if kind in PICKS[:2] else self.nodes_in("test", "unlabelled")
        if kind == "confident errors":
            nodes = nodes[~self.correct[nodes]]
            return nodes[np.argsort(-self.confidence[nodes], kind="stable")[:count]]
        if kind == "uncertain":
            return nodes[np.argsort(self.confidence[nodes], kind="stable")[:count]]
        nodes = nodes[self.correct[nodes]] if kind == "correct" else nodes
        drawn = np.random.default_rng(0).permutation(nodes)[:count]
        if kind == "at random":
            return drawn
        # The well-connected ones first: they have more to show.
        degree = np.diff(self.graph.adjacency.indptr)[self.graph.offsets[self.graph.target_type] + drawn]
        return drawn[np.argsort(-np.minimum(degree, 6), kind="stable")]


def describe_nodes(graph: Graph, numbers: np.ndarray) -> pd.DataFrame:
    """The id, name and type of numbered nodes of any type."""
    types, indices = graph.locate(numbers)
    located = [(graph.node_types[t], index) for t, index in zip(types.tolist(), indices.tolist(), strict=True)]
    rows = [(str(nodes.ids[index]), nodes.name_of(index), nodes.name) for nodes, index in located]
    return pd.DataFrame(rows, columns=["id", "name", "type"])
