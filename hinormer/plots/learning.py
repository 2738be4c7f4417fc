"""Figures of a run's training and scores."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from hinormer.plots.style import ACCENT, CONTRAST, GREY, figure, table_heatmap, text
from hinormer.tasks import SCORES
from hinormer.tasks.scores import number


def _curves(history: pd.DataFrame, columns: Mapping[str, str], y_axis: dict[str, Any]) -> go.Figure:
    mode = "lines+markers" if len(history) <= 40 else "lines"
    traces = [
        go.Scatter(
            x=history["epoch"], y=history[column], name=name, mode=mode, line={"color": colour}, marker={"size": 5}
        )
        for (column, name), colour in zip(columns.items(), (ACCENT, CONTRAST), strict=True)
    ]
    x_axis = {"title": "epoch", "dtick": 1 if len(history) < 8 else None}
    return figure(traces, 290, xaxis=x_axis, yaxis=y_axis, hovermode="x unified", showlegend=True)


def loss_curves(history: pd.DataFrame) -> go.Figure:
    return _curves(history, {"train_loss": "training", "validation_loss": "validation"}, {"title": "loss"})


def f1_curves(history: pd.DataFrame) -> go.Figure:
    """The two validation scores, whichever the task's are."""
    scores = {f"validation_{key}": score for key, score in SCORES.items() if f"validation_{key}" in history}
    y_axis = {"title": "on validation", "tickformat": next(iter(scores.values())).axis_format()}
    return _curves(history, {column: score.name for column, score in scores.items()}, y_axis)


def predicted_against_true(table: pd.DataFrame) -> go.Figure:
    """From `Run.predicted_against_true()`. Positive numbers with a long tail get logarithmic axes."""
    both = table[["label", "prediction"]].to_numpy()
    ends, inside = [both.min(), both.max()], table["label"].between(table["low"], table["high"])
    traces = [go.Scatter(x=ends, y=ends, mode="lines", line={"color": GREY, "width": 1}, showlegend=False)]
    for name, rows, colour in (("within its interval", table[inside], ACCENT), ("outside", table[~inside], CONTRAST)):
        hover = [
            f"{text(row.name, 70)}<br>true {number(row.label)}, predicted {number(row.prediction)} "
            f"({number(row.low)} to {number(row.high)})"
            for row in rows.itertuples()
        ]
        traces.append(
            go.Scatter(
                x=rows["label"], y=rows["prediction"], name=name, mode="markers", hovertext=hover, hoverinfo="text",
                marker={"color": colour, "size": 5, "opacity": 0.6},
            )
        )  # fmt: skip
    kind = {"type": "log" if ends[0] > 0 and ends[1] > 20 * np.median(both) else "linear"}
    return figure(traces, 400, xaxis={"title": "true"} | kind, yaxis={"title": "predicted"} | kind, showlegend=True)


def confusion(table: pd.DataFrame) -> go.Figure:
    """From `Run.confusion()`."""
    scale = {"colorscale": [[0, "#E9E9EC"], [1, ACCENT]], "zmin": 0}
    return table_heatmap(table, scale, ",.0f", "predicted", "label")
