"""Predicting a number for each node, with an interval."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hinormer.config import Settings
from hinormer.data.graph import Features, Graph, Target
from hinormer.data.split import Labelled
from hinormer.tasks.base import Metrics
from hinormer.tasks.evaluation.metrics import mean_absolute_error, r2_score, root_mean_squared_error
from hinormer.tasks.nodes import Loss, NodeTask
from hinormer.tasks.scores import Breakdown, Highlight, Score, View, number
from hinormer.workspace.files import Arrays

if TYPE_CHECKING:
    import torch
    from torch import Tensor

    from hinormer.tasks.evaluation.difference import Difference

MAE = Score("mae", "MAE", "The mean error, in the label's units. Lower is better.", False, True)
RMSE = Score("rmse", "RMSE", "The root of the mean squared error, in which large errors count more.", False, True)
R2 = Score("r2", "R²", "The share of the labels' variance that is explained: 1 is perfect, 0 is as their mean.", False)
_MEASURES = {MAE.key: mean_absolute_error, RMSE.key: root_mean_squared_error, R2.key: r2_score}

COVERAGE = 0.8
_SKEWED = 2
_RANGES = 5
_MOST_POINTS = 2000
# In standard deviations: errors up to this are squared, and larger ones count as they are.
_HUBER = 0.2


class Scale(NamedTuple):
    """Between labels and what a model learns. A long tail, as of prices or counts, first goes on an asinh scale."""

    knee: float
    """Where that scale turns from linear to logarithmic. 0 where there is none."""
    mean: float
    spread: float
    lowest: float
    highest: float
    """Bounds on predictions: none is negative unless a label was, and a long tail's cannot run off."""

    @classmethod
    def fit(cls, labels: np.ndarray) -> "Scale":
        labels = labels.astype(np.float64)
        skew = (((labels - labels.mean()) / (labels.std() or 1)) ** 3).mean()
        # A tail that points towards zero would only grow longer.
        knee = float(np.median(abs(labels[labels != 0]))) / 4 if skew * np.sign(labels.mean()) > _SKEWED else 0
        values, reach = cls(knee, 0, 1, 0, 0).encode(labels), 2 * abs(labels).max() if knee else np.inf
        return cls(knee, values.mean(), values.std() or 1, 0 if labels.min() >= 0 else -reach, reach)

    def encode(self, labels: np.ndarray) -> np.ndarray:
        labels = labels.astype(np.float64)
        return ((np.arcsinh(labels / self.knee) if self.knee else labels) - self.mean) / self.spread

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        values = outputs.astype(np.float64) * self.spread + self.mean
        return (self.knee * np.sinh(values.clip(-200, 200)) if self.knee else values).clip(self.lowest, self.highest)


@dataclass(eq=False)
class Huber:
    """Nearly the absolute error. So a model learns the median, which MAE asks for and no scale or outlier moves."""

    nodes: np.ndarray

    def each(self, logits: "Tensor", labels: "Tensor", training: bool) -> "Tensor":
        error = (logits.float() - labels).abs()[..., 0]
        return (error - _HUBER / 2).where(error > _HUBER, error.square() / (2 * _HUBER))


def _ranges(reference: np.ndarray, values: np.ndarray) -> tuple[list[str], np.ndarray]:
    """Ranges that each hold about as many of `reference`: their names, and [values, ranges] booleans."""
    cuts = np.unique(np.quantile(reference, np.arange(1, _RANGES) / _RANGES, method="lower"))
    ends = [number(cut) for cut in cuts]
    ends = ends if len(set(ends)) == len(ends) else [f"{cut:.8g}" for cut in cuts]
    names = [f"up to {ends[0]}", *map("{} to {}".format, ends, ends[1:]), f"over {ends[-1]}"]
    return names, np.searchsorted(cuts, values)[:, None] == np.arange(len(names))


class Regression(NodeTask):
    name, does = "numbers", "predicts numbers"
    scores = MAE, RMSE, R2
    other_scores = (Score("shift", "mean change in the prediction", percent=False),)
    floor = "median_floor", "Always answering the median"
    sets = {
        "train": "training",
        "validation": "validation",
        "test": "test",
        "median_floor": "test, always the median",
        "plain_model": "test, ridge regression",
    }
    breakdown = Breakdown("per_range", "true value", MAE)
    columns = "label", "prediction", "low", "high"
    picks = "within the interval", "largest errors", "most extreme", "at random"
    stored = (*NodeTask.stored, "label_scale")
    linear_model, linear_strengths = "ridge regression", (0.001, 0.01, 0.1, 1.0)
    wins, label_noun, agree = "nearer", "number", "have labels in the same fifth"
    margin_name, margin_meaning, margin_from_zero = "prediction", "predicted number falls", False

    def __init__(self, graph: Graph, settings: Mapping[str, Any], seed: int, artifacts: Arrays) -> None:
        super().__init__(graph, settings, seed, artifacts)
        self.scale = self._scale(self.target, self.train, artifacts)

    @staticmethod
    def _scale(target: Target, train: np.ndarray, artifacts: Arrays) -> Scale:
        if "label_scale" not in artifacts:
            artifacts["label_scale"] = np.array(Scale.fit(target.labels[train]))
        return Scale(*artifacts["label_scale"].tolist())

    @classmethod
    def applies(cls, target: Target, settings: Mapping[str, Any]) -> bool:
        return target.numeric

    @classmethod
    def train_labels(cls, target: Target, train: np.ndarray, artifacts: Arrays) -> Labelled:
        return Labelled(train, cls._scale(target, train, artifacts).encode(target.labels[train]).astype(np.float32))

    @classmethod
    def describe_labels(cls, target: Target) -> str:
        labels = target.labels[target.labelled]
        return f"A number, from {number(labels.min())} to {number(labels.max())}"

    @classmethod
    def label_summary(cls, target: Target) -> Highlight:
        median = float(np.median(target.labels[target.labelled]))
        return Highlight("Median label", number(median), f"{cls.describe_labels(target)}.")

    @classmethod
    def label_view(cls, target: Target) -> View:
        import pandas as pd

        labels = target.labels[:, 0]
        scale, sets = Scale.fit(labels[target.labelled]), (np.setdiff1d(target.labelled, target.test), target.test)
        edges = np.histogram_bin_edges(scale.encode(labels[target.labelled]), 16)
        seen, test = (np.histogram(scale.encode(labels[nodes]), edges)[0] for nodes in sets)
        starts = [f"from {number(start)}" for start in scale.decode(edges[:-1])]
        return View("Labels", pd.DataFrame({"label": starts, "training and validation": seen, "test": test}), "classes")

    @classmethod
    def label_agreement(cls, target: Target, nodes: np.ndarray, others: np.ndarray) -> np.ndarray:
        own, theirs = (_ranges(target.labels[target.train], target.labels[each, 0])[1] for each in (nodes, others))
        return own @ theirs.T

    # Training and scoring

    def labelled(self, nodes: np.ndarray) -> Labelled:
        return Labelled(nodes, self.scale.encode(self.target.labels[nodes]).astype(np.float32))

    def loss(self, settings: Settings, device: "torch.device") -> Loss:
        return Huber(self.train)

    def fit_linear(
        self, rows: Features, labels: np.ndarray, strength: float, as_set: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        from sklearn.linear_model import Ridge

        ridge = Ridge(alpha=1 / strength).fit(rows, labels[:, 0])
        return ridge.coef_[:, None], np.array([ridge.intercept_])

    def decide(self, logits: np.ndarray) -> np.ndarray:
        return self.scale.decode(logits)

    def summary(self, logits: np.ndarray, nodes: np.ndarray) -> dict[str, float]:
        return {key: measure(self.target.labels[nodes], self.decide(logits)) for key, measure in _MEASURES.items()}

    def score_all(self, logits: np.ndarray) -> dict[str, Any]:
        test = self.split.test
        true, predicted = self.target.labels[test, 0].astype(float), self.decide(logits[test, 0])
        median = np.median(self.labelled(self.train).labels)
        # Every seed's run has the same ranges, so that they can be compared.
        names, members = _ranges(true, true)
        per_range = [
            {"true value": name, "mae": mean_absolute_error(true[own], predicted[own]), "support": int(own.sum())}
            | {"bias": float((predicted - true)[own].mean())}
            for name, own in zip(names, members.T, strict=True)
            if own.any()
        ]
        floor = self.summary(np.full((len(test), 1), median), test)
        return super().score_all(logits) | {"median_floor": floor, "per_range": per_range}

    def calibrate(self, logits: np.ndarray, probed: bool) -> dict[str, Any]:
        """Split conformal prediction, on the model's own scale: in a long tail, larger numbers get wider intervals."""
        validation, test = self.labelled(self.split.validation), self.split.test
        # With this method a new error is below the quantile as often as it says, however few errors there are.
        tails = np.quantile(
            validation.labels - logits[validation.nodes], [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2], method="weibull"
        )
        offsets = [min(float(tails[0]), 0), max(float(tails[1]), 0)]
        low, high = self.scale.decode(logits[test] + offsets).T
        true = self.target.labels[test, 0]
        tested = {"coverage": float(((low <= true) & (true <= high)).mean()), "width": float(np.median(high - low))}
        return {"interval": {"level": COVERAGE, "offsets": offsets, **tested}}

    def paired_test(self, first: dict[int, Any], second: dict[int, Any], score: Score) -> "Difference":
        from hinormer.tasks.evaluation.significance import paired_by

        return paired_by(_MEASURES[score.key], first, second, *self._test_labels())

    def contest(
        self, first: Mapping[str, Any], second: Mapping[str, Any]
    ) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
        """The nearer one is right."""
        a, b = abs(first["error"]), abs(second["error"])
        return a < b, b < a, {"apart": abs(first["prediction"] - second["prediction"])}

    # Reading scores

    @classmethod
    def highlights(cls, metrics: Metrics) -> list[Highlight]:
        floor, interval = MAE.text(metrics["median_floor"]["mae"]), metrics["interval"]
        return [
            *super().highlights(metrics),
            Highlight("Median floor", floor, "The MAE of always answering the median of the training labels."),
            Highlight(
                f"In the {interval['level']:.0%} interval", f"{interval['coverage']:.1%}", cls.remarks(metrics)[0]
            ),
        ]

    @classmethod
    def remarks(cls, metrics: Metrics) -> list[str]:
        interval = metrics["interval"]
        said = (
            f"The {interval['level']:.0%} intervals hold {interval['coverage']:.1%} of the test labels, and are "
            f"typically {number(interval['width'])} wide."
        )
        return [said, *["The numbers come from a linear probe."] * ("linear_probe" in metrics)]

    @classmethod
    def test_views(cls, metrics: Metrics) -> list[View]:
        import pandas as pd

        table = pd.DataFrame(metrics["per_range"], columns=["true value", "mae", "bias", "support"])
        return [View("By true value", table.rename(columns={"mae": "MAE", "support": "test nodes"}))]

    # Reading predictions

    def node_views(self, tested: Callable[[], Any]) -> list[View]:
        table = tested()
        shown = table.sample(min(len(table), _MOST_POINTS), random_state=0).sort_index()
        how = f"{len(shown):,} of {len(table):,} test nodes. A perfect prediction lies on the line."
        return [View("Predicted against true", shown.reset_index(drop=True), "predicted_against_true", how)]

    def interval(self, logits: np.ndarray) -> np.ndarray:
        """[..., 2]: its low and its high end."""
        return self.scale.decode(logits + self.metrics["interval"]["offsets"])

    def names(self, labels: np.ndarray) -> np.ndarray:
        # By way of text, so that a label of 7.9 does not become 7.900000095.
        return labels[:, 0].astype(np.float32).astype(str).astype(float)

    def details(self, logits: np.ndarray, labels: np.ndarray, unlabelled: np.ndarray) -> dict[str, Any]:
        ends = self.interval(logits)
        error = np.where(unlabelled, np.nan, self.names(self.decide(logits) - labels))
        return {"low": self.names(ends[:, :1]), "high": self.names(ends[:, 1:]), "error": error}

    def pick_keys(self, logits: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        (low, high), true = self.interval(logits).T, labels[:, 0]
        return (low <= true) & (true <= high), -abs(self.decide(logits[:, 0]) - true), -abs(logits[:, 0])

    def kinds(self, column: Any) -> Any:
        names, members = _ranges(self.target.labels[self.train], column.to_numpy(float))
        return column.astype(object).where(column.isna(), np.array(names, object)[members.argmax(1)])

    def groups(self, logits: np.ndarray) -> tuple[list[str], np.ndarray]:
        return _ranges(self.decide(self.logits), self.decide(logits[:, 0]))

    # Explaining one prediction

    def focus(self, logits: np.ndarray) -> np.ndarray:
        return np.ones(1, bool)

    def margin(self, logits: np.ndarray, focus: np.ndarray) -> np.ndarray:
        """The predicted number, so that effects are in the label's units."""
        return self.decide(logits[..., 0])

    def linear_margin(self, logits: np.ndarray, reference: np.ndarray, focus: np.ndarray) -> tuple[float, np.ndarray]:
        (start, end), apart = self.decide(np.r_[reference, logits]), logits.astype(float) - reference
        return float(start), np.where(apart, (end - start) / np.where(apart, apart, 1), self.scale.spread)

    def is_altered(self, before: np.ndarray, after: np.ndarray) -> bool:
        """Whether it has left the interval."""
        low, high = self.interval(before)
        return not low <= self.decide(after)[0] <= high

    def weakening(self, margin: float, baseline: float) -> int:
        """Towards the usual."""
        return -1 if margin > baseline else 1

    def margin_title(self, logits: np.ndarray, focus: np.ndarray) -> str:
        return f"predicted {self.target.quantity or self.label_noun}"

    def margin_text(self, value: float, change: bool = False) -> str:
        return number(value)

    def subject(self, focus: np.ndarray) -> str:
        return f"a higher {self.target.quantity or self.label_noun}"

    def outcome(self, logits: np.ndarray, stored: np.ndarray) -> View:
        import pandas as pd

        (low, high), (now, before) = self.interval(logits), self.decide(np.r_[logits, stored])
        table = pd.DataFrame([{"prediction": now, "low": low, "high": high, "stored": before}])
        return View(f"The bar is the {COVERAGE:.0%} interval.", table, "interval")

    def outcome_json(self, outcome: Any) -> dict[str, Any]:
        return {"interval": outcome[["low", "high"]].iloc[0].tolist()}

    def brief(self, logits: np.ndarray) -> str:
        return number(self.decide(logits)[0])

    def in_full(self, logits: np.ndarray) -> str:
        low, high = map(number, self.interval(logits))
        return f"{self.brief(logits)}, with an {COVERAGE:.0%} interval of {low} to {high}"

    def sentence(self, name: str, logits: np.ndarray, focus: np.ndarray, label: Any) -> str:
        truth = "It has no label." if label is None else f"Its label is {number(label)}."
        return f"The predicted {self.target.quantity or self.label_noun} of {name} is {self.in_full(logits)}. {truth}"

    def after_removal(self, logits: np.ndarray, nodes: np.ndarray) -> dict[str, float]:
        shift = mean_absolute_error(self.decide(self.logits[nodes]), self.decide(logits))
        return {"mae": self.summary(logits, nodes)["mae"], "shift": shift}
