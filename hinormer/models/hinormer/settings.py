"""HINormer's settings and presets. The fields' defaults are the preset `default`."""

from dataclasses import fields
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import model_validator

from hinormer.config import LinkSettings, Preset, check_heads, setting

if TYPE_CHECKING:
    from hinormer.data.graph import Graph

_RATES = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7)

_MOST_LINK_STEPS = 24
# Seconds, forward and backward: for a term of a matrix product, for a value that is handled on its own, and for a step.
_PRODUCT, _VALUE, _STEP = 4e-11, 4e-9, 3e-3

_PAPER: dict[str, Any] = {
    "hidden_dim": 256, "heads": 2, "attention": "released", "l2_norm": True,
    "context_depth": None, "context_fanout": None, "weight_averaging": 0.0, "context_repeats": True,
    "fair_context": False, "summary_tokens": False, "relation_edges": False,
    "structure_encoder": "gcn", "relation_residual": False, "neighbour_labels": False,
    "channel_dropout": 0.0, "target_dropout": 0.0, "vote_loss": 0.0,
    "epochs": 1000, "patience": 50, "lr": 1e-4, "scheduler": "plateau", "batch_size": None,
    "weight_decay": 0.0, "label_smoothing": 0.0, "class_balance": 0.0,
}  # fmt: skip
_PAPER_KEYS = "context_size", "structure_hops", "relation_hops", "layers", "dropout", "beta", "temperature", "features"
_PAPER_BY_DATASET = {
    "dblp": (50, 4, 4, 2, 0.5, 0.1, 2.0, "identity"),
    "imdb": (20, 4, 4, 2, 0.5, 0.1, 0.1, "stored"),
    "freebase": (30, 3, 3, 3, 0.0, 0.5, 0.2, "identity"),
    "aminer": (80, 3, 3, 4, 0.5, 1.0, 0.5, "identity"),
}
# The authors have none for other graphs. These are DBLP's, but they use whatever features the graph has.
_PAPER_ELSEWHERE = (*_PAPER_BY_DATASET["dblp"][:-1], "stored")

# A larger default, not tuned.
_BEST_ELSEWHERE: dict[str, Any] = {
    "hidden_dim": 128,
    "lr": 4e-3,
    "context_size": 64,
    "feature_dim": 96,
    "path_budget": 32,
}
# Each was chosen by cross-validation.
_BEST_BY_DATASET: dict[str, dict[str, Any]] = {
    "dblp": {"hidden_dim": 128, "lr": 3e-3, "channel_dropout": 0.5, "label_hops": 4, "feature_dim": 96},
    "imdb": {
        "epochs": 10, "path_budget": 40, "class_balance": 0.35, "feature_dim": 96, "lr": 4e-3, "channel_dropout": 0.5,
    },
    "freebase": {"context_size": 80, "context_fanout": 2, "target_dropout": 0.4, "vote_loss": 0.0},
    "aminer": {
        "context_size": 64, "hidden_dim": 128, "lr": 4e-3, "channel_dropout": 0.15, "label_smoothing": 0.02,
        "label_hops": 8, "path_budget": 32,
    },
}  # fmt: skip


class HINormerSettings(LinkSettings):
    hidden_dim: int = setting(
        64, "Transformer", "The width of every token.", (16, 32, 64, 96, 128, 256, 512), tuned=True, ge=2, le=4096
    )
    layers: int = setting(1, "Transformer", "Rounds of attention over the context.", (1, 2, 3, 4, 5, 6), ge=1, le=16)
    heads: int = setting(
        4, "Transformer", "Attention maps per layer; must divide the width.", (1, 2, 4, 8), tuned=True, ge=1, le=64
    )
    attention: Literal["gatv2", "gat", "dot", "released"] = setting(
        "gatv2", "Transformer", "How tokens score each other. The authors' released score ignores the query."
    )
    temperature: float = setting(
        0.5, "Transformer", "Divides the scores: lower makes attention sharper.",
        (0.1, 0.2, 0.5, 1.0, 2.0, 5.0), tuned=True, ge=1e-3, le=1000,
    )  # fmt: skip
    dropout: float = setting(
        0.3, "Transformer", "The share of values zeroed in training.", _RATES, tuned=True, ge=0, le=0.99
    )
    feed_forward: bool = setting(
        False, "Transformer", "End each layer with the vanilla Transformer's feed-forward block, which HINormer drops."
    )
    l2_norm: bool = setting(False, "Transformer", "Scale each node's logits to length 1.")

    context_size: int = setting(
        32, "Context", "Tokens per node, apart from summaries: itself, then its neighbours, hop by hop.",
        (1, 4, 8, 10, 16, 20, 24, 32, 40, 50, 64, 80, 100, 150, 200), tuned=True, ge=1, le=1024,
    )  # fmt: skip
    context_depth: int | None = setting(
        2,
        "Context",
        "The most hops from the node to a token; none sets no limit.",
        (1, 2, 3, 4, 6, 8, None),
        ge=1,
        le=1024,
    )
    context_fanout: int | None = setting(
        4,
        "Context",
        "The most tokens that each neighbour brings in; none sets no limit.",
        (1, 2, 3, 4, 8, None),
        ge=1,
        le=1024,
    )
    context_repeats: bool = setting(False, "Context", "Let one node fill several places, as the authors' program does.")
    fair_context: bool = setting(
        True, "Context", "Let relations take turns and give each hop its share, instead of filling up breadth-first."
    )
    summary_tokens: bool = setting(
        True, "Context", "With `paths`, make each of the node's metapaths a token, so that only attention brings it in."
    )
    target_dropout: float = setting(
        0.3, "Context", "How often training hides a node's own token, so that it learns to read the others.",
        _RATES, ge=0, le=0.99,
    )  # fmt: skip

    vote_loss: float = setting(
        1.0, "Context", "The weight of asking each neighbour to predict the node's label by itself, in training.",
        (0.0, 0.5, 1.0, 1.5, 3.0, 5.0), ge=0, le=100,
    )  # fmt: skip

    relation_encoder: bool = setting(True, "Relations", "Bias attention by the types around each token.")
    beta: float = setting(
        1.0,
        "Relations",
        "The weight of the relation bias.",
        (0.0, 0.1, 0.2, 0.5, 1.0, 2.0, 4.0),
        tuned=True,
        ge=0,
        le=100,
    )
    relation_hops: int = setting(1, "Relations", "How far the relation encoder looks.", (1, 2, 3, 4, 5), ge=1, le=16)
    relation_residual: bool = setting(
        True, "Relations", "Add each step to the last, instead of the released ReLU, which can zero the bias for good."
    )

    relation_edges: bool = setting(
        True, "Relations", "Also bias attention by the edge type, direction and hop by which each token was reached."
    )

    structure_encoder: Literal["paths", "gcn", "sage", "gin", "adj", "none"] = setting(
        "paths", "Inputs", "How a token learns of its surroundings. `paths` averages along metapaths, once."
    )
    structure_hops: int = setting(4, "Inputs", "How far the structure encoder looks.", (1, 2, 3, 4, 5, 6), ge=1, le=16)
    features: Literal["stored", "identity"] = setting(
        "stored", "Inputs", "Use the graph's features, or only each node's identity."
    )
    feature_dim: int = setting(
        48,
        "Inputs",
        "Columns that each type's features are reduced to, for `paths`.",
        (8, 16, 32, 48, 64, 128),
        ge=1,
        le=1024,
    )
    whole_features: Literal["auto", "always", "never"] = setting(
        "auto", "Inputs", "With `paths`, read the targets' own features unreduced. auto does for an imported table."
    )
    feature_bins: int = setting(
        0, "Inputs", "With `paths`, also read each numeric column of the targets as ramps between so many quantiles.",
        (0, 4, 8, 16, 32), ge=0, le=128,
    )  # fmt: skip
    neighbour_labels: bool = setting(
        True, "Inputs", "Give each token the training labels around it, never the predicted node's own."
    )
    label_hops: int = setting(6, "Inputs", "How far labels travel.", (1, 2, 3, 4, 6, 8, 10), ge=1, le=16)
    path_budget: int = setting(
        16, "Inputs", "Metapaths per node type, shortest first; a type with many relations gets 3 for each.",
        (4, 8, 16, 24, 32, 64), ge=1, le=512,
    )  # fmt: skip
    channel_dropout: float = setting(
        0.3, "Inputs", "The share of metapaths and summaries hidden in training.", _RATES, tuned=True, ge=0, le=0.99
    )

    hidden_links: float = setting(
        0.4, "Links", "The share of a source's links that each step hides from it, and asks for.",
        (0.1, 0.2, 0.3, 0.4, 0.5, 0.7), gt=0, le=1,
    )  # fmt: skip
    identity_gain: float = setting(
        3.0, "Links", "How quickly each node's own vector learns, beside what its surroundings say.",
        (0.0, 0.3, 1.0, 3.0, 10.0), ge=0, le=1000,
    )  # fmt: skip

    # Noise that only blurs a class's margin pulls a number towards the mean, and a lone neighbour cannot tell it.
    task_defaults = {
        "numbers": {"dropout": 0.0, "target_dropout": 0.0, "vote_loss": 0.0, "channel_dropout": 0.5,
                    "feature_bins": 8, "context_size": 16}
    }  # fmt: skip
    link_needs = {"neighbour_labels": False}
    link_defaults = {
        "context_size": 50,
        "neighbour_labels": False,
        "vote_loss": 0.0,
        "target_dropout": 0.0,
        "weight_averaging": 0.0,
    }

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        check_heads(self.heads, self.hidden_dim)
        return self

    @property
    def tokens(self) -> int:
        """About how many a target has, with its summaries."""
        summaries = self.summary_tokens and self.structure_encoder == "paths"
        return self.context_size + summaries * self.path_budget * (1 + self.neighbour_labels)

    def link_steps(self, nodes: int) -> int:
        # On links, a step changes every node's own vector. More steps on a larger graph would cost its size squared.
        steps = self.steps_per_epoch(nodes)
        return min(steps, _MOST_LINK_STEPS) if self.batch_size == "auto" else steps

    def epoch_cost(self, graph: "Graph") -> float:
        targets, width, size = len(graph.target.train), self.hidden_dim, self.tokens
        steps, full_layers = self.steps_per_epoch(targets), self.layers - 1
        projections = 2 + {"gatv2": 1, "dot": 2}.get(self.attention, 0) + 8 * self.feed_forward
        pair = 0.6 * width if self.attention == "gatv2" else 2 * self.heads
        values = 2 * width * self.layers + full_layers * size * pair
        per_token = _PRODUCT * width**2 * (1 + projections * full_layers) + _VALUE * values
        if self.structure_encoder == "paths":
            encoder = targets * size * 150 * (_PRODUCT * width + _VALUE)
        else:
            hops = 0 if self.structure_encoder == "none" else self.structure_hops
            encoder = steps * graph.node_count * width * (_VALUE + hops * 0.6 * (_PRODUCT * width + _VALUE))
        return steps * _STEP + targets * size * per_token + encoder

    def of(self, part: Any) -> dict[str, Any]:
        """The settings that a dataclass takes: the module's `Config`, or the loader's options."""
        return {field.name: getattr(self, field.name) for field in fields(part)}

    @classmethod
    def presets(cls, dataset: str) -> dict[str, Preset]:
        dataset = dataset.lower()
        paper = dict(zip(_PAPER_KEYS, _PAPER_BY_DATASET.get(dataset, _PAPER_ELSEWHERE), strict=True))
        return {
            "default": Preset(
                "A light HINormer that trains in seconds. It adds two things to the paper: tokens that sum up "
                "metapaths, which it lists by itself, and neighbours' training labels as inputs.",
                {},
            ),
            "paper": Preset(
                "What the authors' program computes, with its settings for each benchmark. It takes minutes. "
                "Set attention to gatv2 for the model as the paper writes it.",
                _PAPER | paper,
            ),
            "best": Preset(
                "The default, tuned for each benchmark by cross-validation; on other graphs, a larger default. It also "
                "uses metapaths and neighbours' labels.",
                _BEST_BY_DATASET.get(dataset, _BEST_ELSEWHERE),
            ),
        }
