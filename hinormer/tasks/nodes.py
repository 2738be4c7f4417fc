"""What the tasks that predict a node's label share. `logits` are the head's outputs, [..., width]."""

import hashlib
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

import numpy as np

from hinormer.config import Settings
from hinormer.data.graph import Features, Graph
from hinormer.data.split import Labelled, Split, draw_split
from hinormer.errors import RunError
from hinormer.tasks.base import Metrics, Task
from hinormer.tasks.evaluation import plain_model
from hinormer.tasks.evaluation.verdict import against_plain_model
from hinormer.tasks.scores import EvalResult, Score, View
from hinormer.workspace.files import Arrays
from hinormer.workspace.records import Spec

if TYPE_CHECKING:
    import torch
    from torch import Tensor

    from hinormer.models.base import BaseModel
    from hinormer.models.self_supervised import LinearProbe

_PROBE_STRENGTHS = (0.003, 0.03, 0.3)


class Loss(Protocol):
    nodes: np.ndarray
    """The training nodes of one epoch. Some may repeat."""

    def each(self, logits: "Tensor", labels: "Tensor", training: bool) -> "Tensor":
        """[..., nodes], from `logits` [..., nodes, width] and `labels` [nodes, width] as floats."""


class NodeTask(Task):
    level = "node"
    stored: ClassVar[tuple[str, ...]] = ("train", "validation", "test")
    linear_model: ClassVar[str]
    """What `fit_linear` is called."""
    linear_strengths: ClassVar[tuple[float, ...]] = (0.1, 1.0, 10.0)

    def __init__(self, graph: Graph, settings: Mapping[str, Any], seed: int, artifacts: Arrays) -> None:
        super().__init__(graph, settings, seed, artifacts)
        if "train" not in artifacts:
            artifacts |= vars(draw_split(graph.target, seed))
        self.target, self.split = graph.target, Split(artifacts["train"], artifacts["validation"], artifacts["test"])
        self.train = self.split.train

    def restore(self, metrics: Metrics, logits: np.ndarray) -> None:
        """Take a finished run's results, from which its probabilities or intervals follow."""
        self.metrics, self.logits = metrics, logits

    # Training

    def labelled(self, nodes: np.ndarray) -> Labelled:
        """As the loss takes them."""
        return Labelled.of(self.target, nodes)

    def loss(self, settings: Settings, device: "torch.device") -> Loss:
        raise NotImplementedError

    def decide(self, logits: np.ndarray) -> np.ndarray:
        """[nodes, width]: the predictions, in the form of `Target.labels`."""
        raise NotImplementedError

    def summary(self, logits: np.ndarray, nodes: np.ndarray) -> dict[str, float]:
        """The scores of `nodes`, whose `logits` these are. The two that each epoch records come first."""
        raise NotImplementedError

    def validate(self, logits: "Tensor", loss: Loss) -> EvalResult:
        """`logits` is [validation nodes, width]."""
        validation = self.labelled(self.split.validation)
        value = float(loss.each(logits, logits.new_tensor(validation.labels), False).mean())
        return EvalResult(value, *list(self.summary(logits.cpu().numpy(), validation.nodes).values())[:2])

    def fit_linear(
        self, rows: Features, labels: np.ndarray, strength: float, as_set: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Weights [columns, width] and biases [width]. More `strength` is less regularisation.

        Unless `as_set`, it is the same whatever the run's settings.
        """
        raise NotImplementedError

    def evaluator(self, model: "LinearProbe") -> Callable[[], EvalResult]:
        """Fits the probe on the training labels, with the regularisation that has the lowest validation loss."""
        import torch

        train, loss = model.train_labels, self.loss(model.settings, torch.device("cpu"))
        rows = np.sort(np.random.default_rng(0).permutation(len(train.nodes))[: plain_model.MOST_ROWS])

        def evaluate() -> EvalResult:
            vectors = model.vectors(self.graph.target_type).detach().cpu().numpy()
            if not np.isfinite(vectors).all():
                return EvalResult(np.nan, 0, 0)
            own, tried = vectors[train.nodes[rows]], []
            centre, scale = own.mean(0), own.std(0).mean() + 1e-12
            for strength in _PROBE_STRENGTHS:
                weight, bias = self.fit_linear((own - centre) / scale, train.labels[rows], strength, as_set=True)
                probe = torch.tensor(np.vstack([weight / scale, bias - centre / scale @ weight]), dtype=torch.float32)
                logits = torch.from_numpy(vectors[self.split.validation]) @ probe[:-1] + probe[-1]
                tried.append((self.validate(logits, loss), probe))
            best, probe = min(tried, key=lambda pair: pair[0].loss)
            model.probe.copy_(probe)
            return best

        return evaluate

    def outputs(self, model: "BaseModel") -> Arrays:
        from hinormer.models.base import infer

        logits, embeddings = infer(model, np.arange(len(self.graph.target_nodes)))
        if not np.isfinite(logits).all():
            raise RunError("Some predictions are not numbers. Lower lr, or rescale the features.")
        return model.all_embeddings() | {"logits": logits, "embeddings": embeddings}

    def evaluate(self, model: "BaseModel", outputs: Arrays, spec: Spec) -> dict[str, Any]:
        from hinormer.models.self_supervised import LinearProbe

        probed, logits = isinstance(model, LinearProbe), outputs["logits"]
        metrics = self.score_all(logits) | self.calibrate(logits, probed)
        if probed:
            metrics |= {"linear_probe": True} | self.score_embeddings(outputs["embeddings"])
        if self.graph.from_tables:
            plain = plain_model.fitted_once(self, spec)
            features = self.settings.get("features", "identity" if probed else "stored")
            beside = plain_model.beside_plain_model(self, logits, plain["logits"], features)
            metrics["plain_model"] = beside | {"C": plain["C"].item()}
        return metrics

    def score_all(self, logits: np.ndarray) -> dict[str, Any]:
        """`logits` is [targets, width]."""
        return {name: self.summary(logits[nodes], nodes) for name, nodes in vars(self.split).items()}

    def calibrate(self, logits: np.ndarray, probed: bool) -> dict[str, Any]:
        """What says how sure a prediction is, as keys of the metrics. It is fitted to no test label."""
        raise NotImplementedError

    def score_embeddings(self, embeddings: np.ndarray) -> dict[str, Any]:
        return {}

    # Beside the plain model

    @classmethod
    def telling_score(cls, metrics: Metrics) -> Score:
        """The one that tells two models apart best."""
        return cls.scores[0]

    def measure(self, score: Score, logits: np.ndarray, nodes: np.ndarray) -> float | None:
        return self.summary(logits, nodes).get(score.key)

    def bearing_on(self, score: Score, nodes: np.ndarray) -> np.ndarray:
        """[nodes] booleans: those in which a score's luck lies."""
        return np.ones(len(nodes), bool)

    @classmethod
    def rivals(cls, metrics: Metrics) -> dict[str, Mapping[str, float]]:
        return {cls.linear_model.capitalize(): metrics["plain_model"]} if "plain_model" in metrics else {}

    @classmethod
    def verdict(cls, metrics: Metrics) -> str:
        if not metrics.get("plain_model"):
            return ""
        return against_plain_model(metrics, cls.telling_score(metrics), cls.linear_model)

    # Comparing

    @property
    def split_key(self) -> str:
        def compute() -> str:
            target, ids, digest = self.target, self.graph.target_nodes.ids, hashlib.sha256()
            for nodes in (target.train, target.validation, target.test):
                if nodes is not None:
                    nodes = np.sort(nodes)
                    digest.update(repr([str(ids[node]) for node in nodes.tolist()]).encode())
                    digest.update(target.labels[nodes].tobytes())
            return digest.hexdigest() + repr(list(target.classes))

        return self.graph.memo("split", None, compute)

    def tested(self, outputs: Callable[..., Arrays]) -> np.ndarray:
        return self.decide(outputs("logits")["logits"][np.sort(self.split.test)])

    def _test_labels(self) -> tuple[np.ndarray, np.ndarray | None]:
        """In the order of `tested`, with their groups."""
        test, groups = np.sort(self.split.test), self.target.groups
        return self.target.labels[test], None if groups is None else groups[test]

    def contest(
        self, first: Mapping[str, Any], second: Mapping[str, Any]
    ) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
        """From two runs' tables of the same test nodes: where each is right, and a column of how much is at stake."""
        raise NotImplementedError

    # Reading predictions, after `restore`

    def names(self, labels: np.ndarray) -> np.ndarray:
        """[nodes]: labels or predictions [nodes, width] as a table shows them."""
        raise NotImplementedError

    def details(self, logits: np.ndarray, labels: np.ndarray, unlabelled: np.ndarray) -> dict[str, Any]:
        """The columns that follow the label and the prediction in a table of nodes."""
        raise NotImplementedError

    def export(self, logits: np.ndarray) -> dict[str, np.ndarray]:
        """The columns that a file of predictions adds to those."""
        return {}

    def pick_keys(self, logits: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """[nodes] each: whether it belongs in the first of `picks`, and keys that sort the second and the third."""
        raise NotImplementedError

    def node_views(self, tested: Callable[[], Any]) -> list[View]:
        """What follows `test_views`, from the table of the test nodes, which `tested` makes."""
        return []

    def strata(self, logits: np.ndarray) -> np.ndarray:
        """[nodes]: groups that a sample should keep in proportion."""
        return logits.argmax(1)

    def groups(self, logits: np.ndarray) -> tuple[list[str], np.ndarray]:
        """Names of kinds of prediction, and [nodes, kinds] booleans."""
        raise NotImplementedError

    # Explaining one prediction

    def focus(self, logits: np.ndarray) -> np.ndarray:
        """[width] booleans: the outputs that effects are about."""
        raise NotImplementedError

    def margin(self, logits: np.ndarray, focus: np.ndarray) -> np.ndarray:
        """[...]: the one number whose changes are the effects."""
        raise NotImplementedError

    def linear_margin(self, logits: np.ndarray, reference: np.ndarray, focus: np.ndarray) -> tuple[float, np.ndarray]:
        """A baseline and slopes [width], such that the margin is `baseline + slopes @ (logits - reference)`."""
        raise NotImplementedError

    def is_altered(self, before: np.ndarray, after: np.ndarray) -> bool:
        """Whether these logits are another prediction than those."""
        return bool(np.ptp(self.decide(np.stack([before, after])).astype(int), axis=0).any())

    def weakening(self, margin: float, baseline: float) -> int:
        """Whether a prediction is altered soonest by a lower margin, -1, or by a higher, 1."""
        return -1

    def would_be(self, before: np.ndarray, after: np.ndarray, focus: np.ndarray) -> str:
        """The end of a sentence about a what-if."""
        return f"it would be {self.brief(after)}"

    def margin_title(self, logits: np.ndarray, focus: np.ndarray) -> str:
        """What the margin measures in this prediction."""
        raise NotImplementedError

    def subject(self, focus: np.ndarray) -> str:
        """What a positive effect speaks for."""
        raise NotImplementedError

    def outcome(self, logits: np.ndarray, stored: np.ndarray) -> View:
        """How sure one prediction is, under any what-if and as `stored`."""
        raise NotImplementedError

    def brief(self, logits: np.ndarray) -> str:
        """One prediction, in a few words."""
        raise NotImplementedError

    def in_full(self, logits: np.ndarray) -> str:
        """The same with its alternatives."""
        raise NotImplementedError

    def sentence(self, name: str, logits: np.ndarray, focus: np.ndarray, label: Any) -> str:
        """One prediction in words. `label` is None where there is none."""
        raise NotImplementedError

    def change_in_words(self, before: np.ndarray, after: np.ndarray, focus: np.ndarray) -> str:
        start, end = (self.margin_text(float(self.margin(logits, focus))) for logits in (before, after))
        return f"the {self.margin_name} goes from {start} to {end}."

    def after_removal(self, logits: np.ndarray, nodes: np.ndarray) -> dict[str, float]:
        """How some test nodes fare with these `logits` in place of the stored: a score, then how far they move."""
        raise NotImplementedError
