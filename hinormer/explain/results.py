"""A run's stored results beside its graph. The model, and with it torch, is loaded only when something needs it."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd

from hinormer.data.graph import Graph
from hinormer.data.storage import open_graph
from hinormer.errors import RunError, SettingsError, unknown
from hinormer.tasks import task_for
from hinormer.tasks.nodes import NodeTask
from hinormer.tasks.scores import View
from hinormer.training.catalog import reads_contexts
from hinormer.workspace import files
from hinormer.workspace.runs import RunFolder

if TYPE_CHECKING:
    from hinormer.models.base import BaseModel
    from hinormer.models.hinormer.model import ContextModel

SPLITS = ("train", "validation", "test", "unlabelled")
PICKS = ("correct", "confident errors", "uncertain", "at random")
"""Each task has its own names for these, in `Task.picks`."""


class BaseResults:
    """What every run has, whatever it predicts."""

    def __init__(self, run: RunFolder, metrics: dict[str, Any]) -> None:
        self.run, self.metrics, spec = run, metrics, run.spec
        graph = open_graph(spec.data_hash)
        kind = task_for(graph, spec.settings)
        self.task = kind(graph, spec.settings, spec.seed, files.read_arrays(run.artifacts_file, kind.stored))
        self.graph = self.task.graph

    def outputs(self, *names: str) -> files.Arrays:
        return files.read_arrays(self.run.outputs_file, names)

    def views(self) -> list[View]:
        """Where the run is right and wrong on the test set."""
        return self.task.test_views(self.metrics)

    @cached_property
    def model(self) -> "BaseModel":
        from hinormer.training.pipeline import open_model

        return open_model(self.run)

    @property
    def reads_contexts(self) -> bool:
        return False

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
        return self.outputs("embeddings")["embeddings"]

    @cached_property
    def embeddings_by_type(self) -> dict[int, np.ndarray]:
        """Of the targets and, where the model has learned them, of other types."""
        names = [name for name in files.array_names(self.run.outputs_file) if name.startswith("embeddings.")]
        stored = self.outputs(*names) if names else {}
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
        return pd.DataFrame(named | self._columns(nodes), index=nodes)

    def _columns(self, nodes: np.ndarray) -> dict[str, Any]:
        return {"split": SPLITS[-1], "label": None, "prediction": None, "correct": pd.NA, "confidence": np.nan}

    def pick(self, kind: str, count: int) -> np.ndarray:
        raise NotImplementedError

    def predictions(self) -> pd.DataFrame:
        raise NotImplementedError


class Results(BaseResults):
    """Of a run that predicts the labels of nodes."""

    task: NodeTask

    def __init__(self, run: RunFolder, metrics: dict[str, Any]) -> None:
        super().__init__(run, metrics)
        self.target, self.logits = self.graph.target, self.outputs("logits")["logits"]
        self.task.restore(metrics, self.logits)
        self.importances: dict[int, dict[str, pd.DataFrame]] = {}
        """Kept by the size of the sample, since all three groupings come from the same explanations."""
        self.split = np.full(len(self.logits), SPLITS.index("unlabelled"), np.int8)
        """[targets]: places in `SPLITS`."""
        for name, nodes in vars(self.task.split).items():
            self.split[nodes] = SPLITS.index(name)

    @property
    def reads_contexts(self) -> bool:
        return reads_contexts(self.run.spec.model)

    @cached_property
    def predicted(self) -> np.ndarray:
        """[targets, width], in the form of `Target.labels`."""
        return self.task.decide(self.logits)

    @property
    def strata(self) -> np.ndarray:
        return self.task.strata(self.logits) * len(SPLITS) + self.split

    def nodes_in(self, *splits: str) -> np.ndarray:
        return np.flatnonzero(np.isin(self.split, [SPLITS.index(split) for split in splits]))

    def views(self) -> list[View]:
        return [*super().views(), *self.task.node_views(lambda: self.table(self.nodes_in("test")))]

    def _columns(self, nodes: np.ndarray) -> dict[str, Any]:
        task, logits, labels = self.task, self.logits[nodes], self.target.labels[nodes]
        unlabelled = self.split[nodes] == SPLITS.index("unlabelled")
        return {
            "split": np.array(SPLITS, object)[self.split[nodes]],
            "label": pd.Series(task.names(labels), nodes).mask(unlabelled).array,
            "prediction": task.names(task.decide(logits)),
            **task.details(logits, labels, unlabelled),
        }

    def table_of_kinds(self, nodes: np.ndarray) -> pd.DataFrame:
        """`table`, with labels that a legend can list: a number's is its range."""
        table = self.table(nodes)
        return table.assign(label=self.task.kinds(table["label"]))

    def predictions(self, nodes: np.ndarray | None = None) -> pd.DataFrame:
        """`table` under the owner's own ids, and what the task adds, such as each class's probability."""
        table = self.table(nodes)
        more = pd.DataFrame(self.task.export(self.logits[table.index]), table.index)
        return pd.concat([table.assign(id=self.graph.own_ids(table.index)), more], axis=1)

    def pick(self, kind: str, count: int) -> np.ndarray:
        """Nodes worth a look, from those that training never saw."""
        if kind not in PICKS and kind not in self.task.picks:
            raise SettingsError(unknown("list", kind, self.task.picks))
        kind = dict(zip(self.task.picks, PICKS, strict=True)).get(kind, kind)
        nodes = self.nodes_in("test") if kind in PICKS[:2] else self.nodes_in("test", "unlabelled")
        right, worst, oddest = self.task.pick_keys(self.logits[nodes], self.target.labels[nodes])
        if kind == "confident errors":
            return nodes[~right][np.argsort(worst[~right], kind="stable")[:count]]
        if kind == "uncertain":
            return nodes[np.argsort(oddest, kind="stable")[:count]]
        nodes = nodes[right] if kind == "correct" else nodes
        drawn = np.random.default_rng(0).permutation(nodes)[:count]
        if kind == "at random":
            return drawn
        # The well-connected ones first: they have more to show.
        degree = np.diff(self.graph.adjacency.indptr)[self.graph.offsets[self.graph.target_type] + drawn]
        return drawn[np.argsort(-np.minimum(degree, 6), kind="stable")]


def describe_nodes(graph: Graph, global_ids: np.ndarray) -> pd.DataFrame:
    """The id, name and type of nodes of any type."""
    types, indices = graph.locate(global_ids)
    located = [(graph.node_types[t], index) for t, index in zip(types.tolist(), indices.tolist(), strict=True)]
    rows = [(str(nodes.ids[index]), nodes.name_of(index), nodes.name) for nodes, index in located]
    return pd.DataFrame(rows, columns=["id", "name", "type"])
