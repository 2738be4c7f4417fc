"""Figures of what a run has learned about types, from `Run.relations()`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import pandas as pd
import plotly.graph_objects as go

from hinormer.plots.style import ACCENT, GREY, SEQUENTIAL, centred_scale, figure, table_heatmap, type_colours

if TYPE_CHECKING:
    from hinormer.explain.relations import Relations


def relations(
    found: "Relations",
    value: str = "bias",
    layer: int | None = None,
    head: int | None = None,
    of_class: str | None = None,
) -> go.Figure:
    """Mean relation `bias`, or `attention` mass, by pair of types."""
    return type_pairs(found.matrix(value, layer, head, of_class), value)


def type_pairs(table: pd.DataFrame, value: str = "bias") -> go.Figure:
    """From `Relations.matrix`."""
    drawn = table_heatmap(table.dropna(how="all"), *_look(table, value), "attended to", "attending")
    return _with_type_strips(drawn, table.columns)


def _look(table: pd.DataFrame, value: str) -> tuple[dict[str, Any], str]:
    return (
        (centred_scale(table.to_numpy()), "+z.2f")
        if value == "bias"
        else ({"colorscale": SEQUENTIAL, "zmin": 0}, ".0%")
    )


def routes(
    found: "Relations", value: str = "bias", layer: int | None = None, of_class: str | None = None, most: int = 14
) -> go.Figure:
    """Each head's `bias` or `attention` by how a token was reached, for the routes that get the most attention."""
    table, attention = (found.routes(each, layer, of_class) for each in (value, "attention"))
    table = table[(attention.max(axis=1).rank(ascending=False, method="first") <= most).to_numpy()]
    drawn = table_heatmap(table, *_look(table, value), "", "", longest=52)
    return drawn.update_layout(height=70 + 30 * len(table))


def type_weights(found: "Relations") -> go.Figure:
    """The weight of each type in each step of the relation encoder. They all start at 1."""
    scale = centred_scale(found.type_weights.to_numpy() - 1)
    scale |= {"zmin": scale["zmin"] + 1, "zmax": scale["zmax"] + 1}
    return _with_type_strips(table_heatmap(found.type_weights, scale, ".3f", "", ""), found.type_names)


def _with_type_strips(drawn: go.Figure, type_names: Iterable[str]) -> go.Figure:
    strip = {
        "type": "rect",
        "line": {"width": 0},
        "yref": "paper",
        "ysizemode": "pixel",
        "yanchor": 1,
        "y0": 0,
        "y1": 5,
    }
    colours = type_colours(type_names).values()
    shapes = [strip | {"x0": n - 0.48, "x1": n + 0.48, "fillcolor": colour} for n, colour in enumerate(colours)]
    return drawn.update_layout(shapes=shapes, xaxis_ticklabelstandoff=6)


def attention_by_hop(found: "Relations", layer: int | None = None, head: int | None = None) -> go.Figure:
    """The target's attention to each hop, beside what even attention would give it."""
    table = found.hops(layer, head)
    traces = [
        go.Bar(x=table["hop"], y=table[column], name=name, marker_color=colour)
        for column, name, colour in (("attention", "attention", ACCENT), ("tokens", "share of tokens", GREY))
    ]
    x_axis = {
        "title": "hops from the target (0 is itself)",
        "dtick": 1,
        "range": [-0.5, min(table["hop"].max(), 10) + 0.5],
    }
    return figure(traces, 300, xaxis=x_axis, yaxis={"tickformat": ".0%"})
