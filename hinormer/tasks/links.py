"""Predicting the held-out links of one relation."""

import hashlib
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from hinormer.config import Settings, links_in
from hinormer.data.graph import Graph, Target
from hinormer.data.links import SIDES, find_links, link_choices, split_links
from hinormer.data.storage import graph_hash
from hinormer.tasks.base import Metrics, Task
from hinormer.tasks.evaluation.links import LinkEvaluator, LinkVectors, Outcome, popularity
from hinormer.tasks.scores import EvalResult, Highlight, Score
from hinormer.workspace.files import Arrays
from hinormer.workspace.records import Spec

if TYPE_CHECKING:
    from hinormer.models.self_supervised import SelfSupervised
    from hinormer.tasks.evaluation.difference import Difference


class Links(Task):
    name, does, level = "links", "predicts links", "edge"
    scores = Score("recall_at_20", "Recall@20"), Score("auc", "AUC")
    other_scores = Score("ap", "AP"), Score("mrr", "MRR")
    floor = "popularity", "Offering the most popular"
    sets = {"validation": "validation", "test": "test", "popularity": "test, by popularity"}
    stored = ("sides",)

    def __init__(self, graph: Graph, settings: Mapping[str, Any], seed: int, artifacts: Arrays) -> None:
        self.whole, self.split = graph, split_links(graph, settings["links"], artifacts.get("sides"))
        artifacts["sides"] = self.split.sides
        super().__init__(self.split.graph, settings, seed, artifacts)

    @classmethod
    def applies(cls, target: Target, settings: Mapping[str, Any]) -> bool:
        """Without labels, there are only links to predict."""
        return bool(links_in(settings)) or not target.width

    @classmethod
    def overrides(cls, graph: Graph, given: Mapping[str, Any]) -> dict[str, str]:
        return {"links": find_links(graph, links_in(given) or next(iter(link_choices(graph)), "to predict"))}

    @classmethod
    def suits(cls, settings: type[Settings]) -> bool:
        return settings.takes("links")

    @classmethod
    def describe_labels(cls, target: Target) -> str:
        return "No labels"

    def evaluator(self, model: "SelfSupervised") -> Callable[[], EvalResult]:
        on_validation = LinkEvaluator(self.split, "validation")

        def evaluate() -> EvalResult:
            vectors = LinkVectors(*model.scorer())
            if not all(np.isfinite(each).all() for each in vectors):
                return EvalResult(np.nan, 0, 0)
            outcome = on_validation(vectors)
            return EvalResult(outcome.loss, *list(outcome.scores().values())[:2])

        return evaluate

    def outputs(self, model: "SelfSupervised") -> Arrays:
        return LinkVectors(*model.scorer())._asdict() | model.all_embeddings()

    def evaluate(self, model: Any, outputs: Arrays, spec: Spec) -> dict[str, Any]:
        evaluators = {side: LinkEvaluator(self.split, side) for side in SIDES[1:]}
        vectors = LinkVectors(outputs["sources"], outputs["destinations"])
        return {
            **{side: evaluate(vectors).scores() for side, evaluate in evaluators.items()},
            "popularity": evaluators["test"](popularity(self.split)).scores(),
            "links": dict(zip(SIDES, np.bincount(self.split.sides).tolist(), strict=True)),
        }

    @property
    def split_key(self) -> str:
        sides = hashlib.sha256(self.split.sides.tobytes()).hexdigest()
        return f"{graph_hash(self.whole)} {self.settings['links']} {sides}"

    def tested(self, outputs: Callable[..., Arrays]) -> Outcome:
        return LinkEvaluator(self.split, "test")(LinkVectors(**outputs(*LinkVectors._fields)))

    def paired_test(self, first: dict[int, Any], second: dict[int, Any], score: Score) -> "Difference":
        from hinormer.tasks.evaluation.significance import paired_link_test

        return paired_link_test(first, second, score.key)

    @staticmethod
    def margin(source: np.ndarray, destinations: np.ndarray, end: int) -> np.ndarray:
        """[...]: the log-odds of one destination among all. `source` is [..., width], and a bias follows each one's."""
        width = source.shape[-1]
        scores = source @ destinations[:, :width].T + destinations[:, width]
        return scores[..., end] - np.logaddexp.reduce(np.delete(scores, end, axis=-1), axis=-1, dtype=float)

    @classmethod
    def linear_margin(
        cls, source: np.ndarray, reference: np.ndarray, destinations: np.ndarray, end: int
    ) -> tuple[float, np.ndarray]:
        """As `NodeTask.linear_margin`. The slopes are the margin's mean gradient on the way from the reference."""
        from scipy.special import softmax

        places, weights = np.polynomial.legendre.leggauss(16)
        width, on_the_way = len(source), reference + np.outer((places + 1) / 2, source - reference)
        scores = on_the_way.astype(np.float32) @ destinations[:, :width].T + destinations[:, width]
        scores[:, end] = -np.inf
        rivals = weights / 2 @ softmax(scores, 1) @ destinations[:, :width]
        return float(cls.margin(reference, destinations, end)), destinations[end, :width] - rivals

    @classmethod
    def highlights(cls, metrics: Metrics) -> list[Highlight]:
        leads = (value - metrics["popularity"][key] for key, value in metrics["test"].items())
        pairs = zip(super().highlights(metrics), leads, strict=True)
        return [each._replace(beside=f"{100 * lead:+.1f} on popularity") for each, lead in pairs]

    @classmethod
    def rivals(cls, metrics: Metrics) -> dict[str, Mapping[str, float]]:
        return {"By popularity": metrics["popularity"]}
