"""Forecasts: the tasks of `classification` and `regression`, on examples in time, and with a back-test."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from hinormer.config import Settings
from hinormer.data.examples import Examples, moment
from hinormer.data.graph import Target
from hinormer.tasks.base import Metrics
from hinormer.tasks.classification import AUROC, Classification
from hinormer.tasks.evaluation import backtest
from hinormer.tasks.evaluation.metrics import roc_auc_score
from hinormer.tasks.nodes import Loss, NodeTask
from hinormer.tasks.regression import HuberInUnits, Regression
from hinormer.tasks.scores import Highlight, Score, View
from hinormer.workspace.files import Arrays
from hinormer.workspace.records import Spec

if TYPE_CHECKING:
    import torch

    from hinormer.models.base import BaseModel
    from hinormer.tasks.evaluation.difference import Difference

THIS_RUN, TREES, LAST_TIME = "this run", "trees", "same as last time"
_RIVALS = {"last_time": "test, same as last time"}


class Forecast(NodeTask):
    reads, has_submission = "events", False
    predicts = "the future, since it does not keep to the order of time"
    ranked_by: ClassVar[str]
    """What a ranked list calls the value that it is sorted by."""

    @classmethod
    def suits(cls, settings: type[Settings]) -> bool:
        return settings.reads == cls.reads

    @property
    def examples(self) -> Examples:
        assert self.target.examples
        return self.target.examples

    def outcomes(self, nodes: np.ndarray) -> np.ndarray:
        """[nodes]: the number, or whether the label is the last class, which of two is yes."""
        return self.target.labels[nodes, -1].astype(float)

    def expected(self, logits: np.ndarray) -> np.ndarray:
        """[nodes]: the prediction of `outcomes`, after `restore`."""
        raise NotImplementedError

    def ranking(self, logits: np.ndarray) -> np.ndarray:
        """[nodes], in the order of `expected`."""
        return logits[:, -1] - (logits[:, :-1].max(1) if logits.shape[1] > 1 else 0)

    def typical(self, values: np.ndarray) -> float:
        return float(values.mean())

    def _as_last_time(self) -> np.ndarray:
        """[targets, width], filled for the test nodes. Without an earlier label, it is what is typical in training."""
        test, logits = self.split.test, np.zeros(self.target.labels.shape, np.float32)
        earlier = backtest.last_labels(self.examples, self.target.labelled, test)
        usual = [self.typical(own) for own in self.labelled(self.train).labels.T]
        logits[test] = np.where(earlier[:, None] >= 0, self.labelled(earlier).labels, usual)
        return logits

    def evaluate(self, model: "BaseModel", outputs: Arrays, spec: Spec) -> dict[str, Any]:
        logits, test, times = outputs["logits"], self.split.test, self.examples.times[self.split.test]
        metrics = self.score_all(logits) | self.calibrate(logits, False)
        self.restore(metrics, logits)
        trees, beside = self.beside_trees(model, logits, spec, self.scores[0])
        models = {THIS_RUN: logits, TREES: trees, LAST_TIME: self._as_last_time()}

        def scored(own: np.ndarray, chosen: np.ndarray) -> float | None:
            return self.measure(self.scores[0], own[test[chosen]], test[chosen])

        outcomes, frozen = self.outcomes(test), self.examples.frozen
        tested = {
            "frozen": None if frozen is None else moment(frozen),
            "periods": backtest.by_period(
                times, outcomes, {name: partial(scored, own) for name, own in models.items()}
            ),
            "lift": {name: backtest.lift(self.ranking(own[test]), outcomes, times) for name, own in models.items()},
            "calibration": backtest.calibration(self.expected(logits[test]), outcomes, self.typical),
        }
        return metrics | {"trees": beside, "last_time": self.summary(models[LAST_TIME][test], test), "backtest": tested}

    def _test_labels(self) -> tuple[np.ndarray, np.ndarray | None]:
        return super()._test_labels()[0], self.luck_groups(np.sort(self.split.test))

    def luck_groups(self, nodes: np.ndarray) -> np.ndarray:
        """One entity's examples rise and fall together."""
        return self.examples.rows[nodes]

    @classmethod
    def telling_score(cls, metrics: Metrics) -> Score:
        return cls.scores[0]

    @classmethod
    def rivals(cls, metrics: Metrics) -> dict[str, Mapping[str, float]]:
        return super().rivals(metrics) | {LAST_TIME.capitalize(): metrics["last_time"]}

    @classmethod
    def highlights(cls, metrics: Metrics) -> list[Highlight]:
        main, lifts = cls.scores[0], metrics["backtest"]["lift"]
        shown = [
            Highlight(f"Test {main.name}", main.text(metrics["test"][main.key]), main.help),
            Highlight("Trees", main.text(metrics["trees"][main.key]), "Boosted trees on the same summaries."),
            Highlight("Same as last time", main.text(metrics["last_time"][main.key]), "Each one's last known label."),
        ]
        how = "How many times the average outcome the top tenth of each period's list had."
        return shown + ([Highlight("Lift in the top tenth", f"{lifts[THIS_RUN]:.2f}×", how)] if lifts[THIS_RUN] else [])

    @classmethod
    def remarks(cls, metrics: Metrics) -> list[str]:
        frozen, lifts = metrics["backtest"]["frozen"], metrics["backtest"]["lift"]
        said = [
            f"The test is frozen: no example sees anything after {frozen}."
            if frozen
            else "The test is rolling: each example sees all that was known before its own time."
        ]
        if lifts[THIS_RUN]:
            others = ", ".join(f"{name} {lifts[name]:.2f}" for name in (TREES, LAST_TIME))
            said.append(f"Its top tenth has {lifts[THIS_RUN]:.2f} times the average outcome ({others}).")
        return said + super().remarks(metrics)

    @classmethod
    def test_views(cls, metrics: Metrics) -> list[View]:
        import pandas as pd

        tested, main = metrics["backtest"], cls.scores[0]
        periods = pd.DataFrame(tested["periods"]).astype(dict.fromkeys((THIS_RUN, TREES, LAST_TIME), float))
        periods.attrs["score"] = main.key
        how = f"The test examples in tenths, by their {cls.ranked_by}. On the line, it came true as often as it said."
        return [
            View(f"Back-test: {main.name} in each test period", periods, "backtest", main.help),
            View("Calibration", pd.DataFrame(tested["calibration"]), "calibration", how),
            *super().test_views(metrics),
        ]


class ClassForecast(Forecast, Classification):
    name, does, ranked_by = "class forecast", "forecasts classes", "probability"
    sets = {key: name for key, name in Classification.sets.items() if key != "plain_model"} | _RIVALS

    @classmethod
    def applies(cls, target: Target, settings: Mapping[str, Any]) -> bool:
        return bool(target.examples)

    def expected(self, logits: np.ndarray) -> np.ndarray:
        return self.probabilities(logits)[:, -1]


class YesNoForecast(ClassForecast):
    name, does = "yes-no forecast", "forecasts yes or no"
    scores = AUROC, *Classification.scores  # type: ignore[assignment]
    other_scores = tuple(score for score in Classification.other_scores if score is not AUROC)  # type: ignore[assignment]
    margin_name, margin_meaning, margin_rises = "log-odds", "log-odds of the second class fall", "likelier"

    @classmethod
    def applies(cls, target: Target, settings: Mapping[str, Any]) -> bool:
        return bool(target.examples) and len(target.classes) == 2

    def summary(self, logits: np.ndarray, nodes: np.ndarray) -> dict[str, float]:
        return _auroc_first(super().summary(logits, nodes))

    def score_all(self, logits: np.ndarray) -> dict[str, Any]:
        scores = super().score_all(logits)
        return scores | {"majority_floor": _auroc_first(scores["majority_floor"])}

    def tested(self, outputs: Any) -> np.ndarray:
        return outputs("logits")["logits"][np.sort(self.split.test)]

    def paired_test(self, first: dict[int, Any], second: dict[int, Any], score: Score) -> "Difference":
        from hinormer.tasks.evaluation.significance import paired_by

        read = self.ranking if score is AUROC else self.decide
        first, second = ({seed: read(logits) for seed, logits in runs.items()} for runs in (first, second))
        if score is not AUROC:
            return super().paired_test(first, second, score)
        true, groups = self._test_labels()
        return replace(paired_by(_auroc_or_even, first, second, true[:, 1], groups), percent=True)

    def focus(self, logits: np.ndarray) -> np.ndarray:
        """Always yes, so that down a whole list a positive reason means the same."""
        return np.array([False, True])

    def sentence(self, name: str, logits: np.ndarray, focus: np.ndarray, label: Any) -> str:
        truth = "" if label is None else f" It turned out to be {label}."
        return (
            f"For {name}, the probability of {self.target.classes[1]} is {self.expected(logits[None])[0]:.0%}.{truth}"
        )

    def change_in_words(self, before: np.ndarray, after: np.ndarray, focus: np.ndarray) -> str:
        start, end = self.expected(np.stack([before, after]))
        return f"the probability of {self.target.classes[1]} goes from {start:.0%} to {end:.0%}."


def _auroc_first(scores: dict[str, float]) -> dict[str, float]:
    return dict(sorted(scores.items(), key=lambda pair: pair[0] != AUROC.key))


def _auroc_or_even(true: np.ndarray, ranking: np.ndarray) -> float:
    return roc_auc_score(true, ranking) if 0 < true.sum() < len(true) else 0.5


class NumberForecast(Forecast, Regression):
    name, does, ranked_by = "number forecast", "forecasts numbers", "prediction"
    sets = {key: name for key, name in Regression.sets.items() if key != "plain_model"} | _RIVALS

    @classmethod
    def applies(cls, target: Target, settings: Mapping[str, Any]) -> bool:
        return bool(target.examples) and target.numeric

    def loss(self, settings: Settings, device: "torch.device") -> Loss:
        if not self.scale.knee:
            return super().loss(settings, device)
        return HuberInUnits(self.train, self.scale, self.labelled(self.train).labels)

    def expected(self, logits: np.ndarray) -> np.ndarray:
        return self.decide(logits[:, 0])

    def typical(self, values: np.ndarray) -> float:
        """The median, which is what is predicted."""
        return float(np.median(values))
