"""What every task has. The class reads a run's stored scores; an instance holds one run's graph and split."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np

from hinormer.config import Settings
from hinormer.data.graph import Graph, Target
from hinormer.data.split import Labelled
from hinormer.errors import SettingsError, unknown
from hinormer.tasks.scores import Breakdown, EvalResult, Highlight, Score, View
from hinormer.workspace.files import Arrays
from hinormer.workspace.records import Spec

if TYPE_CHECKING:
    import pandas as pd

    from hinormer.tasks.evaluation.difference import Difference

Metrics = Mapping[str, Any]
Level = Literal["node", "edge"]


class Task:
    name: ClassVar[str]
    does: ClassVar[str]
    """As in "this run classifies nodes"."""
    level: ClassVar[Level]
    """What one prediction is about."""
    scores: ClassVar[tuple[Score, ...]]
    """By which runs are swept and compared, the main one first. Each epoch records the first two."""
    other_scores: ClassVar[tuple[Score, ...]] = ()
    floor: ClassVar[tuple[str, str]]
    """The key in the metrics of what no learning at all scores, and what that is in words."""
    sets: ClassVar[Mapping[str, str]]
    """The rows of `score_table`: keys in the metrics, with their names."""
    breakdown: ClassVar[Breakdown | None] = None
    columns: ClassVar[tuple[str, ...]] = ()
    """What a table of nodes shows of each one's prediction."""
    picks: ClassVar[tuple[str, ...]] = ("at random",)
    """Lists of nodes that are worth a look."""
    stored: ClassVar[tuple[str, ...]]
    """Its part of a run's artifacts."""
    margin_name: ClassVar[str] = "margin"
    """What effects are changes of."""
    margin_meaning: ClassVar[str] = "predicted class's lead over the next falls (its margin)"
    margin_from_zero: ClassVar[bool] = True
    """Whether 0 means something on its scale, so that a chart should show it."""
    wins: ClassVar[str] = "right"
    """What the better of two runs is on a node."""
    label_noun: ClassVar[str] = "class"
    agree: ClassVar[str] = "share a label"
    """What nodes do for which `label_agreement` holds."""
    has_submission: ClassVar[bool] = False
    """Whether it is the paper's task, whose predictions the Heterogeneous Graph Benchmark takes."""

    def __init__(self, graph: Graph, settings: Mapping[str, Any], seed: int, artifacts: Arrays) -> None:
        """It puts what it draws or fits into `artifacts`, unless that is there already."""
        self.graph, self.settings = graph, settings
        """The graph less anything that is held out."""
        self.train = np.empty(0, np.int64)
        """The targets whose labels a model may know."""

    # Before training

    @classmethod
    def applies(cls, target: Target, settings: Mapping[str, Any]) -> bool:
        raise NotImplementedError

    @classmethod
    def overrides(cls, graph: Graph, given: Mapping[str, Any]) -> dict[str, str]:
        """The settings that say what is predicted, spelled out."""
        return {}

    @classmethod
    def suits(cls, settings: type[Settings]) -> bool:
        """Whether a method with these settings can learn it."""
        return True

    @classmethod
    def train_labels(cls, target: Target, train: np.ndarray, artifacts: Arrays) -> Labelled:
        """As a model is handed them. Their width is that of its head."""
        return Labelled.of(target, train)

    @classmethod
    def describe_labels(cls, target: Target) -> str:
        raise NotImplementedError

    @classmethod
    def label_summary(cls, target: Target) -> Highlight:
        return Highlight("Classes", str(len(target.classes)), f"{cls.describe_labels(target)}.")

    @classmethod
    def label_view(cls, target: Target) -> View | None:
        return None

    @classmethod
    def label_agreement(cls, target: Target, nodes: np.ndarray, others: np.ndarray) -> np.ndarray:
        """[nodes, others] booleans: whether two training nodes' labels are alike."""
        return target.labels[nodes] @ target.labels[others].T

    # Training

    def evaluator(self, model: Any) -> Callable[[], EvalResult]:
        """What scores a self-supervised model on validation after each epoch."""
        raise NotImplementedError

    def outputs(self, model: Any) -> Arrays:
        """What is stored of a trained model's answers."""
        raise NotImplementedError

    def evaluate(self, model: Any, outputs: Arrays, spec: Spec) -> dict[str, Any]:
        """A run's metrics. Only here do test labels meet a model's answers, until runs are compared."""
        raise NotImplementedError

    # Comparing

    @property
    def split_key(self) -> str:
        """Equal for runs that learned from, and were tested on, the same."""
        raise NotImplementedError

    def tested(self, outputs: Callable[..., Arrays]) -> Any:
        """What `paired_test` needs of one run. `outputs` reads the stored arrays of the given names."""
        raise NotImplementedError

    def paired_test(self, first: dict[int, Any], second: dict[int, Any], score: Score) -> "Difference":
        """Each holds `tested` by seed."""
        raise NotImplementedError

    # Explaining

    def margin_text(self, value: float, change: bool = False) -> str:
        return f"{value:.2g}" if change else f"{value:.2f}"

    def kinds(self, column: "pd.Series") -> "pd.Series":
        """A table's labels or predictions, as a few kinds that can be counted."""
        return column

    def outcome_json(self, outcome: "pd.DataFrame") -> dict[str, Any]:
        return {"probabilities": outcome.set_index("class")["probability"].astype(float).to_dict()}

    # Reading scores

    @classmethod
    def score(cls, key: str | None = None, each_epoch: bool = False) -> Score:
        """One of `scores`, by default the main one."""
        offered = {score.key: score for score in cls.scores[: 2 if each_epoch else None]}
        if key is not None and key not in offered:
            raise SettingsError(unknown("metric", key, offered))
        return offered[key] if key else cls.scores[0]

    @classmethod
    def history_columns(cls) -> list[str]:
        """`Epoch`'s fields, under this task's names for its scores."""
        followed = (f"validation_{score.key}" for score in cls.scores[:2])
        return ["epoch", "train_loss", "validation_loss", *followed, "lr", "seconds"]

    @classmethod
    def headline(cls, scores: Mapping[str, float]) -> str:
        main = cls.scores[0]
        return f"{main.name} {main.text(scores[main.key])}"

    @classmethod
    def scores_note(cls) -> str:
        unit = "in percent" if cls.scores[0].percent else "in the label's units (lower is better)"
        return f"{' / '.join(score.name for score in cls.scores[:2])} {unit}"

    @classmethod
    def score_table(cls, metrics: Metrics) -> "pd.DataFrame":
        import pandas as pd

        names = {s.key: s.name for s in (*cls.scores, *cls.other_scores) if s.key in metrics["test"]}
        sets = {name: metrics[key] for key, name in cls.sets.items() if key in metrics}
        table = pd.DataFrame(list(sets.values()), list(sets), list(names), float)
        return table.rename(columns=names).reset_index(names={"node": "nodes", "edge": "links"}[cls.level])

    @classmethod
    def highlights(cls, metrics: Metrics) -> list[Highlight]:
        shown = (score for score in (*cls.scores, *cls.other_scores) if score.key in metrics["test"])
        return [Highlight(f"Test {s.name}", s.text(metrics["test"][s.key]), s.help) for s in shown]

    @classmethod
    def rivals(cls, metrics: Metrics) -> dict[str, Mapping[str, float]]:
        """By name, the test scores of the simple methods that are worth showing beside the run's."""
        return {}

    @classmethod
    def verdict(cls, metrics: Metrics) -> str:
        """How the run compares with a plain model, if one was fitted."""
        return ""

    @classmethod
    def remarks(cls, metrics: Metrics) -> list[str]:
        """What else there is to say of the scores."""
        return []

    @classmethod
    def test_views(cls, metrics: Metrics) -> list[View]:
        """Where the run is right and wrong on the test set."""
        return []
