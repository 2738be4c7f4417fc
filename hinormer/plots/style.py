"""Colours and text. The palettes are safe for colour-blind readers, and legible on light and dark."""

import html
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from hinormer.explain.sentences import shorten

# Okabe and Ito's palette, then Paul Tol's.
TYPE_COLOURS = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#D55E00",
    "#C9B81F",
    "#8877CC",
    "#999933",
    "#AA4499",
    "#8C564B",
    "#7F7F7F",
    "#44AA99",
    "#EE6677",
    "#5555AA",
    "#77AA22",
)
CLASS_COLOURS = (
    "#4477AA",
    "#EE6677",
    "#228833",
    "#CCBB44",
    "#66CCEE",
    "#AA3377",
    "#EE7733",
    "#44AA99",
    "#8877CC",
    "#997700",
)
ACCENT, CONTRAST, GREY, FAINT = "#5B5BD6", "#E08214", "#8B8D98", "rgba(139,141,152,0.35)"
ALARM = "#D55E00"
CHART_CONFIG = {"displaylogo": False, "showSendToCloud": False, "responsive": True}
ROWS = {"type": "category", "autorange": "reversed", "dtick": 1, "showgrid": False}
"""A y axis with one named row for each bar, the first on top."""
SEQUENTIAL = "Viridis"
DIVERGING = [[0, "#2166AC"], [0.25, "#7FB3D5"], [0.5, "#E9E9EC"], [0.75, "#F0B072"], [1, "#B35806"]]


def type_colours(type_names: Iterable[str]) -> dict[str, str]:
    """By a type's place in its graph, so that it has one colour in every figure."""
    return {name: TYPE_COLOURS[number % len(TYPE_COLOURS)] for number, name in enumerate(type_names)}


def text(value: object, most: int = 200) -> str:
    """Users' text, cut to `most` characters. Plotly would read tags in it as HTML, and dollars as TeX."""
    return html.escape(shorten(" ".join(str(value).split()), most), quote=False).replace("$", "&#36;")


def categories(values: Iterable[object], most: int = 32) -> list[str]:
    """Labels for a category axis, which would merge equal ones: repeats get invisible suffixes."""
    seen: Counter[str] = Counter()
    labels = []
    for label in (text(value, most) for value in values):
        labels.append(label + "\u200b" * seen[label])
        seen[label] += 1
    return labels


def figure(traces: Sequence[Any], height: int, **layout: Any) -> go.Figure:
    base = {
        "height": height,
        "margin": {"l": 8, "r": 8, "t": 30, "b": 8},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "title": {"text": ""}},
        "hoverlabel": {"align": "left"},
    }
    axes = {name: {"automargin": True, **layout.pop(name, {})} for name in ("xaxis", "yaxis")}
    return go.Figure(list(traces), base | axes | layout)


def band(x: np.ndarray, mean: np.ndarray, spread: np.ndarray, colour: str) -> go.Scatter:
    """The area within `spread` of `mean`, over the places that have a mean."""
    known = ~np.isnan(mean)
    x, mean, spread = x[known], mean[known], np.nan_to_num(spread[known])
    outline = {"x": np.r_[x, x[::-1]], "y": np.r_[mean + spread, (mean - spread)[::-1]]}
    return go.Scatter(**outline, mode="none", fill="toself", fillcolor=colour, opacity=0.15, hoverinfo="skip")


def type_legend(colours: dict[str, str]) -> list[go.Scatter]:
    marker = {"symbol": "square", "size": 10}
    return [
        go.Scatter(x=[None], y=[None], mode="markers", name=text(name, 24), marker=marker | {"color": colour})
        for name, colour in colours.items()
    ]


def centred_scale(values: np.ndarray) -> dict[str, Any]:
    # With no floor, differences too small to matter would get the strongest colours.
    limit = max(float(np.abs(np.nan_to_num(values)).max(initial=0)), 0.05)
    return {"colorscale": DIVERGING, "zmin": -limit, "zmax": limit}


def table_heatmap(
    table: pd.DataFrame, scale: dict[str, Any], number_format: str, x_title: str, y_title: str, longest: int = 22
) -> go.Figure:
    """A small table as a heatmap, with its numbers in the cells. A missing value is a blank cell."""
    values = table.to_numpy(float)
    cells = [["" if np.isnan(value) else format(value, number_format) for value in row] for row in values]
    heatmap = go.Heatmap(
        z=values,
        x=categories(table.columns, 22),
        y=categories(table.index, longest),
        text=cells,
        texttemplate="%{text}" if max(values.shape) <= 14 else None,
        hovertemplate="%{y}, %{x}: %{text}<extra></extra>",
        hoverongaps=False,
        showscale=max(values.shape) > 14,
        xgap=3,
        ygap=3,
        **scale,
    )
    axis = {"type": "category", "showgrid": False, "fixedrange": True}
    return figure(
        [heatmap],
        min(700, 130 + 52 * len(table)),
        xaxis=axis | {"title": x_title, "side": "top"},
        yaxis=axis | {"title": y_title, "autorange": "reversed"},
    )
