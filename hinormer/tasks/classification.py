"""Predicting each node's one class."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from hinormer.config import Settings
from hinormer.data.graph import Features, Target
from hinormer.tasks.base import Metrics
from hinormer.tasks.evaluation import metrics as measures
from hinormer.tasks.evaluation.balance import has_rare_class
from hinormer.tasks.evaluation.calibration import Calibration, calibrate
from hinormer.tasks.evaluation.clustering import agreement
from hinormer.tasks.evaluation.logistic import fit_logistic
from hinormer.tasks.nodes import Loss, NodeTask
from hinormer.tasks.scores import Breakdown, Highlight, Score, View

if TYPE_CHECKING:
    import pandas as pd
    import torch

    from hinormer.tasks.evaluation.difference import Difference

MICRO_F1, F1 = Score("micro_f1", "Micro-F1"), Score("f1", "F1")
AUROC = Score("auroc", "AUROC", "How often a row of one class is ranked above a row of the other. Guessing gets 50%.")
PR_AUC = Score("pr_auc", "PR-AUC", "The fairest score where classes are rare.")


def _percent(chance: float) -> str:
    return "over 99%" if chance > 0.995 else "under 1%" if chance <= 0.005 else f"{chance:.0%}"


class Classification(NodeTask):
    name, does = "classes", "classifies nodes"
    scores = MICRO_F1, Score("macro_f1", "Macro-F1")
    other_scores = (
        AUROC, PR_AUC, F1, Score("precision", "precision"), Score("recall", "recall"),
        Score("probability", "probability of the first class"), Score("unchanged", "predictions unchanged"),
    )  # fmt: skip
    floor = "majority_floor", "Always answering the majority"
    sets = {
        "train": "training",
        "validation": "validation",
        "test": "test",
        "majority_floor": "test, always the majority",
        "plain_model": "test, logistic regression",
    }
    breakdown = Breakdown("per_class", "class", F1)
    columns = "label", "prediction", "confidence"
    picks = "correct", "confident errors", "uncertain", "at random"
    has_submission, linear_model = True, "logistic regression"
    multilabel: ClassVar[bool] = False

    @classmethod
    def applies(cls, target: Target, settings: Mapping[str, Any]) -> bool:
        return target.multilabel == cls.multilabel

    @classmethod
    def describe_labels(cls, target: Target) -> str:
        return f"{len(target.classes)} classes"

    @classmethod
    def label_view(cls, target: Target) -> View:
        import pandas as pd

        sets = {"training and validation": np.setdiff1d(target.labelled, target.test), "test": target.test}
        counts = {name: target.labels[nodes].sum(0) for name, nodes in sets.items()}
        return View("Classes", pd.DataFrame({"class": target.classes, **counts}), "classes")

    # Training and scoring

    def loss(self, settings: Settings, device: "torch.device") -> Loss:
        from hinormer.tasks.cross_entropy import CrossEntropy

        return CrossEntropy(self.labelled(self.train), self.multilabel, settings, device)

    def fit_linear(
        self, rows: Features, labels: np.ndarray, strength: float, as_set: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        return fit_logistic(
            rows, labels, self.multilabel, strength, self.settings["class_balance"] if as_set else "auto"
        )

    def decide(self, logits: np.ndarray) -> np.ndarray:
        return measures.decide(logits, self.multilabel)

    @cached_property
    def _used(self) -> np.ndarray:
        """Classes that are numbered from 1 leave an empty class 0, which does not count."""
        return np.flatnonzero(self.target.labels[self.target.labelled].any(0))

    def summary(self, logits: np.ndarray, nodes: np.ndarray) -> dict[str, float]:
        """With AUROC, where there are two classes and `nodes` hold both."""
        true, used = self.target.labels[nodes], self._used
        scores = measures.summary(self.decide(logits), true)
        if not self.multilabel and len(used) == 2 and true[:, used].any(0).all():
            lead = logits[:, used[1]].astype(np.float64) - logits[:, used[0]]
            scores["auroc"] = measures.roc_auc_score(true[:, used[1]], lead)
        return scores

    def score_all(self, logits: np.ndarray) -> dict[str, Any]:
        sets, test, train = super().score_all(logits), self.split.test, self.target.labels[self.train]
        predicted, true = self.decide(logits[test]), self.target.labels[test]
        areas = measures.average_precisions(logits[test], true, self.multilabel)
        # A constant answer ties every pair.
        tied = {"auroc": 0.5} if "auroc" in sets["test"] else {}
        return sets | {
            "majority_floor": measures.majority_floor(train, true, self.multilabel) | tied,
            "pr_auc": measures.pr_auc(areas, train, self.multilabel),
            "has_rare_class": has_rare_class(train, self.multilabel),
            "per_class": measures.per_class(predicted, true, areas, self.target.classes),
            "confusion": measures.confusion(predicted, true),
        }

    def calibrate(self, logits: np.ndarray, probed: bool) -> dict[str, Any]:
        smoothing = 0 if probed else self.settings["label_smoothing"]
        return vars(calibrate(logits, self.target, self.split, self.settings["class_balance"], smoothing))

    def score_embeddings(self, embeddings: np.ndarray) -> dict[str, Any]:
        groups = np.unique(self.target.labels[self.split.test], axis=0, return_inverse=True)[1]
        return {"clustering": agreement(embeddings[self.split.test], groups)}

    @classmethod
    def _is_rare(cls, metrics: Metrics) -> bool:
        return bool(metrics.get("has_rare_class")) and metrics["pr_auc"] is not None

    @classmethod
    def telling_score(cls, metrics: Metrics) -> Score:
        if cls._is_rare(metrics) and metrics["majority_floor"]["micro_f1"] > 0.9:
            return PR_AUC  # Micro-F1 is near 100% for anyone
        return AUROC if "auroc" in metrics["test"] else MICRO_F1

    def measure(self, score: Score, logits: np.ndarray, nodes: np.ndarray) -> float | None:
        if score is not PR_AUC:
            return super().measure(score, logits, nodes)
        areas = measures.average_precisions(logits, self.target.labels[nodes], self.multilabel)
        return measures.pr_auc(areas, self.target.labels[self.train], self.multilabel)

    def bearing_on(self, score: Score, nodes: np.ndarray) -> np.ndarray:
        """The luck of a ranking lies in its rarer rows, however many others there are."""
        true = self.target.labels[nodes]
        return (true.any(1) if self.multilabel else ~true[:, true.sum(0).argmax()]) | (score is MICRO_F1)

    def paired_test(self, first: dict[int, Any], second: dict[int, Any], score: Score) -> "Difference":
        from hinormer.tasks.evaluation.significance import paired_test

        true, groups = self._test_labels()
        return paired_test(first, second, true, score.key, groups)

    def contest(
        self, first: Mapping[str, Any], second: Mapping[str, Any]
    ) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
        surest = np.minimum(first["confidence"], second["confidence"])
        return first["correct"].astype(bool), second["correct"].astype(bool), {"confidence": surest}

    # Reading scores

    @classmethod
    def score_table(cls, metrics: Metrics) -> "pd.DataFrame":
        return super().score_table({**metrics, "test": metrics["test"] | {"pr_auc": metrics.get("pr_auc")}})

    @classmethod
    def highlights(cls, metrics: Metrics) -> list[Highlight]:
        shown = super().highlights(metrics)
        if cls._is_rare(metrics):
            shown.append(Highlight("Test PR-AUC", PR_AUC.text(metrics["pr_auc"]), PR_AUC.help))
        floor = MICRO_F1.text(metrics["majority_floor"]["micro_f1"])
        shown.append(Highlight("Majority floor", floor, "The Micro-F1 of always answering the commonest class."))
        if found := metrics.get("clustering"):
            how = "K-means of the test nodes' embeddings, against their labels. The F1 scores are a linear probe's."
            shown.append(Highlight("NMI / ARI", f"{found['nmi']:.2f} / {found['ari']:.2f}", how))
        return shown

    @classmethod
    def remarks(cls, metrics: Metrics) -> list[str]:
        said = (
            [f"Some classes are rare. Test PR-AUC: {PR_AUC.cell(metrics['pr_auc'])}."] if cls._is_rare(metrics) else []
        )
        if found := metrics.get("clustering"):
            clusters = f"Clusters of test nodes: NMI {found['nmi']:.3f}, ARI {found['ari']:.3f}."
            said.append(f"Classes come from a linear probe. {clusters}")
        return said

    @classmethod
    def test_views(cls, metrics: Metrics) -> list[View]:
        import pandas as pd

        table = pd.DataFrame(metrics["per_class"])
        confusion = pd.DataFrame(metrics["confusion"], table["class"].tolist(), table["class"].tolist())
        pairs = "A node with several labels counts once for each pair of label and prediction."
        return [
            View("By class", table.rename(columns={"f1": "F1", "pr_auc": "PR-AUC", "support": "test nodes"})),
            View("Confusion, on the test set", confusion.rename_axis("label"), "confusion", pairs),
        ]

    # Reading predictions

    @cached_property
    def calibration(self) -> Calibration:
        """As stored or, where the run holds only part of one, fitted now to its stored logits."""
        stored = Calibration.stored_in(self.metrics)
        return stored or Calibration(**self.calibrate(self.logits, "clustering" in self.metrics))

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        """[..., classes], calibrated. Where classes are weighted, the prediction need not be the most probable."""
        return self.calibration.probabilities(logits, self.multilabel)

    def confidence(self, logits: np.ndarray) -> np.ndarray:
        """[nodes]: the probability of the prediction."""
        return self.probabilities(logits)[self.decide(logits)]

    def names(self, labels: np.ndarray) -> np.ndarray:
        return np.array(self.target.classes, object)[labels.argmax(1)]

    def details(self, logits: np.ndarray, labels: np.ndarray, unlabelled: np.ndarray) -> dict[str, Any]:
        import pandas as pd

        correct, _, confidence = self.pick_keys(logits, labels)
        return {"correct": pd.arrays.BooleanArray(correct, unlabelled), "confidence": confidence}

    def export(self, logits: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip((f"P({name})" for name in self.target.classes), self.probabilities(logits).T, strict=True))

    def pick_keys(self, logits: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        confidence = self.confidence(logits)
        return (self.decide(logits) == labels).all(1), -confidence, confidence

    def groups(self, logits: np.ndarray) -> tuple[list[str], np.ndarray]:
        return list(self.target.classes), self.decide(logits)

    # Explaining one prediction

    def focus(self, logits: np.ndarray) -> np.ndarray:
        return np.arange(len(logits)) == logits.argmax()

    def margin(self, logits: np.ndarray, focus: np.ndarray) -> np.ndarray:
        """How far the predicted class is ahead of the best other."""
        return logits[..., focus].mean(-1) - logits[..., ~focus].max(-1)

    def linear_margin(self, logits: np.ndarray, reference: np.ndarray, focus: np.ndarray) -> tuple[float, np.ndarray]:
        rival = np.arange(len(logits)) == np.where(focus, -np.inf, logits).argmax()
        slopes = focus / focus.sum() - (rival & (not self.multilabel))
        return float(slopes @ reference), slopes

    def would_be(self, before: np.ndarray, after: np.ndarray, focus: np.ndarray) -> str:
        chance = _percent(self.probabilities(after)[focus].min())
        if not self.is_altered(before, after):
            return f"the prediction would stay, with a probability of {'at least ' * bool(focus.sum() > 1)}{chance}"
        return f"it would be predicted as {self.brief(after)}"

    def margin_title(self, logits: np.ndarray, focus: np.ndarray) -> str:
        rival = self.target.classes[int(np.where(focus, -np.inf, logits).argmax())]
        return f"evidence for {self.subject(focus)}" + f" over {rival}" * (not self.multilabel)

    def subject(self, focus: np.ndarray) -> str:
        return " and ".join(np.array(self.target.classes, object)[focus])

    def outcome(self, logits: np.ndarray, stored: np.ndarray) -> View:
        import pandas as pd

        now, before = self.probabilities(np.stack([logits, stored]))
        table = pd.DataFrame({"class": self.target.classes, "probability": now, "stored": before})
        return View("Probabilities are calibrated.", table, "probabilities")

    def brief(self, logits: np.ndarray) -> str:
        return (
            f"{self.names(self.decide(logits[None]))[0]} ({self.probabilities(logits)[self.focus(logits)].min():.0%})"
        )

    def in_full(self, logits: np.ndarray) -> str:
        chances = self.probabilities(logits)
        return ", ".join(f"{self.target.classes[n][:24]} {chances[n]:.0%}" for n in np.argsort(-chances)[:3].tolist())

    def sentence(self, name: str, logits: np.ndarray, focus: np.ndarray, label: Any) -> str:
        prediction, chances = self.names(self.decide(logits[None]))[0], self.probabilities(logits)
        if [prediction] == [self.target.classes[n] for n in np.flatnonzero(focus).tolist()]:
            odds = _percent(chances[focus][0])
        else:
            odds = " and ".join(
                f"{_percent(chances[n])} for {self.target.classes[n]}" for n in np.flatnonzero(focus).tolist()
            )
        said = f"{name} is predicted as {prediction}, with a probability of {odds}."
        truth = "It has no label." if label is None else f"Its label is {label}."
        return " ".join([said, *self._against_the_odds(logits, chances), truth])

    def _against_the_odds(self, logits: np.ndarray, chances: np.ndarray) -> list[str]:
        """Why, where the prediction is not what the probabilities alone would choose."""
        multilabel, names = self.multilabel, np.array(self.target.classes, object)
        predicted, likeliest = self.decide(np.stack([logits, chances - 0.5]))
        if (predicted == likeliest).all():
            return []
        unlikely, passed_over = predicted & ~likeliest, likeliest & ~predicted
        said = [f"{name} is less likely than not." for name in names[unlikely & multilabel]]
        for name, value in zip(names[passed_over], chances[passed_over], strict=True):
            said.append(f"{name} is more likely{' than not' * multilabel}, at {_percent(value)}.")
        offsets = np.array(self.calibration.logit_offsets)
        if (offsets[unlikely] < (0 if multilabel else offsets[likeliest])).any():
            return [*said, "Predictions give rarer classes extra weight, so that fewer of their nodes are missed."]
        return [*said, "Probabilities are calibrated after training, which changes no prediction."]

    def change_in_words(self, before: np.ndarray, after: np.ndarray, focus: np.ndarray) -> str:
        old, new = self.names(self.decide(np.stack([before, after])))
        margin = super().change_in_words(before, after, focus).removesuffix(".")
        return f"{margin}, and the prediction {'stays' if old == new else 'becomes'} {new}."

    def after_removal(self, logits: np.ndarray, nodes: np.ndarray) -> dict[str, float]:
        """`probability` is the mean of what the full context ranks first, and `unchanged` the share that stay."""
        stored = self.logits[nodes]
        return {
            "micro_f1": self.summary(logits, nodes)["micro_f1"],
            "probability": self.probabilities(logits)[np.arange(len(nodes)), stored.argmax(1)].mean(),
            "unchanged": (self.decide(logits) == self.decide(stored)).all(1).mean(),
        }
