from typing import TYPE_CHECKING

from hinormer.config import Settings, setting
from hinormer.models.events.settings import AggregateSettings

if TYPE_CHECKING:
    from hinormer.data.graph import Graph


class TreeSettings(Settings):
    trees: int = setting(
        800, "Trees", "The most trees, of all classes together. It stops sooner when validation no longer gains.",
        (50, 100, 200, 400, 800, 2000, 5000), ge=1, le=100_000,
    )  # fmt: skip
    leaves: int = setting(15, "Trees", "The most leaves of a tree.", (4, 8, 15, 31, 63, 127), tuned=True, ge=2, le=1024)
    leaf_rows: int = setting(
        40, "Trees", "The fewest training rows in a leaf.", (5, 10, 20, 40, 100, 300), tuned=True, ge=1, le=100_000
    )
    feature_share: float = setting(
        0.3, "Trees", "The share of the inputs that each split may choose from.",
        (0.1, 0.2, 0.3, 0.5, 1.0), tuned=True, gt=0, le=1,
    )  # fmt: skip
    lr: float = setting(
        0.1, "Trees", "Learning rate: how much each tree counts.", (0.02, 0.05, 0.1, 0.2), tuned=True, gt=0, le=1
    )
    most_rows: int = setting(
        200_000, "Trees", "The most training rows. Of more, it takes a sample.",
        (10_000, 50_000, 200_000, 1_000_000), ge=10, le=100_000_000,
    )  # fmt: skip

    # All trees are grown in what counts as one epoch.
    defaults = {"epochs": 1, "class_balance": 0.0, "label_smoothing": 0.0, "weight_averaging": 0.0}
    unused = tuple(key for key in Settings.model_fields if key != "lr")

    def epoch_cost(self, graph: "Graph") -> float:
        return 2 + 2e-4 * min(len(graph.target.train), self.most_rows) * max(1, graph.target.width - 1)


class ForecastTreeSettings(TreeSettings, AggregateSettings):
    defaults = {"lr": 0.05}
