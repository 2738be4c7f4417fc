"""Which runs each of the paper's tables and figures is made of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from hinormer.experiments import grids
from hinormer.experiments.published import DATASETS
from hinormer.training.catalog import METHODS
from hinormer.workspace.records import Spec

_TIMED_EPOCHS = 5
_OTHER_SPLIT = (
    "The published DBLP and IMDB figures are on another split than Table 2's and ours, which the paper does not give. "
    "Compare the order of the rows there, not the scores."
)
_NO_NUMBERS = "The paper shows this as a figure, whose numbers are not in its text, so none stands beside ours."


@dataclass(frozen=True)
class Row:
    name: str
    changes: dict[str, Any] = field(default_factory=dict)
    model: str = "hinormer"


@dataclass(frozen=True)
class Recipe:
    title: str
    rows: Callable[[Spec], list[Row]]
    """From HINormer's settings on a data set. A row whose model the catalog lacks is left out."""
    notes: Sequence[str] = ()
    datasets: Sequence[str] = DATASETS
    repeat: int = 5


def _encoders(base: Spec) -> list[Row]:
    kinds = {"Adj": "adj", "SAGE": "sage", "GIN": "gin", "GCN": "gcn"}
    if base.settings["structure_encoder"] == "paths":
        kinds["Paths"] = "paths"
    ours = [Row(f"HINormer-{name}", {"structure_encoder": kind}) for name, kind in kinds.items()]
    return [Row("Transformer", model="transformer"), *ours]


def _attentions(base: Spec) -> list[Row]:
    kinds = {"GAT": "gat", "Transformer": "dot", "GATv2": "gatv2", "Released": "released"}
    return [Row("GAT", model="gat"), *(Row(f"HINormer-{name}", {"attention": kind}) for name, kind in kinds.items())]


def _ablation(base: Spec) -> list[Row]:
    structure, relation = {"structure_encoder": "none"}, {"relation_encoder": False}
    labels = {"neighbour_labels": False}
    vanilla = {"attention": "dot", "feed_forward": True, "temperature": 1.0, "vote_loss": 0.0, "target_dropout": 0.0}
    return [
        Row("HINormer"),
        *([Row("no neighbours' labels", labels)] if base.settings["neighbour_labels"] else []),
        Row("no structure encoder", structure),
        Row("no relation encoder", relation),
        Row("neither encoder", structure | relation),
        Row("vanilla Transformer", structure | relation | labels | vanilla),
    ]


def _sensitivity(base: Spec) -> list[Row]:
    changes = grids.combinations(grids.figure_4(base), crossed=False, seeds=1)
    return [Row(grids.describe(each), each) for each in changes]


RECIPES = {
    "table2": Recipe(
        "Table 2: node classification",
        lambda base: [Row(entry.name, model=entry.name) for entry in METHODS],
        ["The test sets of DBLP and IMDB are the paper's. That the other two are is likely, but unproven."],
    ),
    "table3": Recipe("Table 3: structure encoders", _encoders, [_OTHER_SPLIT]),
    "table4": Recipe(
        "Table 4: attention mechanisms",
        _attentions,
        [
            _OTHER_SPLIT,
            "Our GATv2 is the paper's Eq. 7. The authors' released program computes the row Released instead, so "
            "that is probably what their GATv2 row measured.",
        ],
    ),
    "ablation": Recipe("Figure 2: ablation", _ablation, [_NO_NUMBERS]),
    "sensitivity": Recipe("Figure 4: sensitivity", _sensitivity, [_NO_NUMBERS], repeat=3),
    "timing": Recipe(
        "Figure 3: time for an epoch, and for inference",
        lambda base: [Row(entry.name, {"epochs": _TIMED_EPOCHS}, entry.name) for entry in METHODS],
        [
            f"An epoch is the median of {_TIMED_EPOCHS}, validation included. Inference scores every target node. "
            "The models run one at a time.",
            _NO_NUMBERS,
        ],
        datasets=("dblp",),
        repeat=1,
    ),
    "hgb": Recipe(
        "A submission to the Heterogeneous Graph Benchmark",
        lambda base: [Row("hinormer")],
        ["Of the built-in data sets, only DBLP and IMDB are the benchmark's own: its Freebase is another graph."],
        datasets=("dblp", "imdb"),
    ),
}
