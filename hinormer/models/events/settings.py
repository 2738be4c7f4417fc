"""The settings of HINormer on a forecast. The fields' defaults are the preset `default`."""

import math
from typing import TYPE_CHECKING, Literal, Self

from pydantic import PositiveInt, model_validator

from hinormer.config import Preset, Settings, check_heads, setting

if TYPE_CHECKING:
    from hinormer.data.graph import Graph

_RATES = (0.0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5)


class AggregateSettings(Settings):
    """What decides a forecast's summaries, for whichever model reads them."""

    summary_tokens: int = setting(
        48, "Context", "The most summaries of the entity's own columns and rows. The most telling are kept.",
        (8, 16, 32, 48, 64, 96, 128), tuned=True, ge=1, le=1024,
    )  # fmt: skip
    second_hop: int = setting(
        4, "Context", "The most relations two hops away, such as the rows of the entity's team. 0 looks no further.",
        (0, 1, 2, 3, 4, 6), ge=0, le=12,
    )  # fmt: skip
    memory_budget: float = setting(
        2.0, "Context", "Gigabytes for summaries. Beyond it, training takes a sample and scoring goes in parts.",
        (0.25, 0.5, 1.0, 2.0, 4.0, 8.0), gt=0, le=4096,
    )  # fmt: skip

    reads = "events"
    # A forecast is ranked by its probabilities, which these two would only bend.
    defaults = {"class_balance": 0.0, "label_smoothing": 0.0}


class EventSettings(AggregateSettings):
    hidden_dim: int = setting(
        48, "Transformer", "The width of every token.", (16, 32, 48, 64, 96, 128), tuned=True, ge=2, le=1024
    )
    layers: int = setting(1, "Transformer", "Rounds of attention over the context.", (1, 2, 3), ge=1, le=8)
    heads: int = setting(
        4, "Transformer", "Attention maps per layer; must divide the width.", (1, 2, 4, 8), tuned=True, ge=1, le=64
    )
    attention: Literal["gatv2", "gat", "dot"] = setting("gatv2", "Transformer", "How tokens score each other.")
    temperature: float = setting(
        1.0, "Transformer", "Divides the scores: lower makes attention sharper.", (0.2, 0.5, 1.0, 2.0), ge=1e-3, le=1000
    )
    dropout: float = setting(
        0.0, "Transformer", "The share of values zeroed in training.", _RATES, tuned=True, ge=0, le=0.99
    )
    feed_forward: bool = setting(False, "Transformer", "End each layer with a feed-forward block.")
    members: PositiveInt | Literal["auto"] = setting(
        "auto", "Transformer", "Networks whose outputs are averaged. auto is 1, and up to 4 where examples are few.",
        (1, 2, 3, 5, 8, "auto"),
    )  # fmt: skip
    context_size: int = setting(
        32, "Context", "The latest rows that are tokens, shared among the relations.",
        (0, 8, 16, 32, 48, 64, 96, 128), tuned=True, ge=0, le=1024,
    )  # fmt: skip
    channel_dropout: float = setting(
        0.05, "Context", "The share of tokens hidden in training.", _RATES, tuned=True, ge=0, le=0.99
    )
    beta: float = setting(
        1.0, "Relations", "The weight of the bias by relation and age.", (0.0, 0.5, 1.0, 2.0, 4.0), ge=0, le=100
    )
    steps: int = setting(
        400, "Training", "The most steps in an epoch. Each epoch draws its examples anew.",
        (50, 100, 200, 400, 1000, 4000), ge=1, le=10_000_000,
    )  # fmt: skip

    defaults = {"epochs": 8, "lr": 1e-2, "weight_decay": 0.1, "patience": 8, "weight_averaging": 2.0}

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        check_heads(self.heads, self.hidden_dim)
        return self

    def members_for(self, examples: int) -> int:
        return min(4, max(1, 24_000 // max(1, examples))) if self.members == "auto" else self.members

    def batch_of(self, examples: int) -> int:
        """auto grows with the examples, from 32 to 512."""
        if self.batch_size == "auto":
            return min(examples, 512 if examples > 200_000 else 2 ** min(8, max(5, round(math.log2(examples / 60)))))
        return min(examples, self.batch_size or examples)

    def steps_per_epoch(self, nodes: int) -> int:
        return min(self.steps, math.ceil(nodes / self.batch_of(nodes)))

    def epoch_cost(self, graph: "Graph") -> float:
        count = len(graph.target.train)
        tokens = self.batch_of(count) * (self.context_size + self.summary_tokens) * self.layers**3
        return self.steps_per_epoch(count) * self.members_for(count) * (3e-3 + 2e-8 * tokens * self.hidden_dim)

    @classmethod
    def presets(cls, dataset: str) -> dict[str, Preset]:
        return {
            "default": Preset("One layer of attention over an entity's latest rows and summaries of its past.", {}),
            "best": Preset("The average of six such networks.", {"members": 6}),
        }
