"""The settings that most networks have."""

from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import model_validator

from hinormer.config import Preset, Settings, check_heads, setting

if TYPE_CHECKING:
    from hinormer.data.graph import Graph

RATES = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8)

# Where the paper's Appendix C is silent, these are our choice.
_PAPER_TRAINING = {
    "epochs": 300, "patience": 30, "lr": 1e-3, "scheduler": "constant", "weight_decay": 0.0, "weight_averaging": 0.0,
    "label_smoothing": 0.0, "class_balance": 0.0, "dropout": 0.5, "features": "stored",
}  # fmt: skip


class NetworkSettings(Settings):
    hidden_dim: int = setting(
        64, "Network", "The width of every node's vector.", (8, 16, 32, 64, 128, 256, 512), tuned=True, ge=2, le=4096
    )
    layers: int = setting(2, "Network", "Rounds of aggregation.", (1, 2, 3, 4, 5, 6), tuned=True, ge=1, le=16)
    dropout: float = setting(
        0.5, "Network", "The share of values zeroed in training.", RATES, tuned=True, ge=0, le=0.99
    )
    input_gain: float = setting(
        3.0, "Inputs", "The length of a typical row of features. More makes the first layer learn faster.",
        (0.3, 1.0, 3.0, 10.0, 30.0), tuned=True, gt=0, le=1000,
    )  # fmt: skip
    features: Literal["stored", "target", "identity"] = setting(
        "stored",
        "Inputs",
        "Whose stored features to use: all, the predicted type's, or none. The rest get one-hot ones.",
    )

    defaults = {"epochs": 80, "lr": 1e-2, "batch_size": None}
    # Noise that only blurs a class's margin pulls a number towards the mean.
    task_defaults = {"numbers": {"dropout": 0.1}}
    by_dataset: ClassVar[dict[str, dict[str, Any]]] = {}
    """Where validation on a benchmark chose other values for `default`."""
    paper: ClassVar[dict[str, Any]] = {}
    paper_by_dataset: ClassVar[dict[str, dict[str, Any]]] = {}

    def epoch_cost(self, graph: "Graph") -> float:
        width = self.hidden_dim
        return 0.01 + self.layers * width * (
            1e-10 * width * graph.node_count + 1.5e-9 * (graph.edge_count + graph.node_count)
        )

    @classmethod
    def presets(cls, dataset: str) -> dict[str, Preset]:
        presets = {
            "default": Preset("Quick on a CPU, and tuned on validation.", cls.by_dataset.get(dataset.lower(), {}))
        }
        if cls.paper:
            values = _PAPER_TRAINING | cls.paper | cls.paper_by_dataset.get(dataset.lower(), {})
            presets["paper"] = Preset(
                "The published sizes, as far as they are given. It can take many minutes.", values
            )
        return presets


class HeadSettings(NetworkSettings):
    heads: int = setting(
        4, "Network", "Attention maps per layer; must divide the width.", (1, 2, 4, 8), tuned=True, ge=1, le=64
    )

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        check_heads(self.heads, self.hidden_dim)
        return self


class SlopeSettings(HeadSettings):
    slope: float = setting(
        0.2, "Network", "LeakyReLU's slope, in the attention score.", (0.01, 0.05, 0.1, 0.2), ge=0, le=1
    )
    attention_dropout: float = setting(0.2, "Network", "The share of edges hidden in training.", RATES, ge=0, le=0.99)
