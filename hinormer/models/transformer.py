"""The vanilla Transformer (Vaswani et al., 2017) over HINormer's contexts, as the paper compares it.

Dot-product attention and a feed-forward block (Eq. 2 to 4), with neither encoder and no labels as inputs. That is
HINormer's network with those settings, so this file holds only the settings.
"""

from typing import Any, Self

from pydantic import model_validator

from hinormer.config import Preset, SettingInfo
from hinormer.models.hinormer.settings import HINormerSettings

VANILLA: dict[str, Any] = {
    "attention": "dot", "feed_forward": True, "structure_encoder": "none", "relation_encoder": False,
    "neighbour_labels": False, "vote_loss": 0.0,
}  # fmt: skip
_BY_DATASET: dict[str, dict[str, Any]] = {
    "demo": {"context_depth": 1, "dropout": 0.1, "lr": 0.02, "target_dropout": 0.5},
    "dblp": {"features": "identity", "hidden_dim": 128},
    "imdb": {"layers": 2, "context_size": 20},
    "freebase": {"dropout": 0.1},
    "aminer": {"layers": 2, "context_size": 100, "dropout": 0.1},
}


class TransformerSettings(HINormerSettings):
    defaults = (
        VANILLA
        | {"summary_tokens": False, "relation_edges": False}
        | {
            "temperature": 1.0,
            "target_dropout": 0.0,
            "context_fanout": None,
            "fair_context": False,
            "context_size": 50,
        }
    )
    link_defaults = VANILLA
    task_defaults = {"numbers": {"dropout": 0.0}}
    unused = (
        "beta", "relation_hops", "relation_residual", "structure_hops", "feature_dim", "whole_features",
        "feature_bins", "label_hops", "path_budget", "channel_dropout", "summary_tokens", "relation_edges",
    )  # fmt: skip

    @model_validator(mode="after")
    def _stays_vanilla(self) -> Self:
        if changed := [key for key, value in VANILLA.items() if getattr(self, key) != value]:
            raise ValueError(f"{changed[0]} is fixed in the vanilla Transformer. To change it, use the model hinormer")
        return self

    @classmethod
    def presets(cls, dataset: str) -> dict[str, Preset]:
        paper = {**super().presets(dataset)["paper"].values, **VANILLA, "temperature": 1.0}
        return {
            "default": Preset("Quick on a CPU, and tuned on validation.", _BY_DATASET.get(dataset.lower(), {})),
            "paper": Preset("HINormer's `paper` settings, less all that HINormer adds.", paper),
        }

    @classmethod
    def describe(cls) -> list[SettingInfo]:
        return [info for info in super().describe() if info.key not in VANILLA]
