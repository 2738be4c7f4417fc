"""Figures of a run's training and scores."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from hinormer.plots.style import ACCENT, CONTRAST, figure, table_heatmap
from hinormer.workspace.records import SCORE_NAMES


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
    """The two validation scores: F1 or, for links, Recall@20 and AUC."""
    columns = {f"validation_{key}": name for key, name in SCORE_NAMES.items() if f"validation_{key}" in history}
    return _curves(history, columns, {"title": "on validation", "tickformat": ".1~%"})


def confusion(table: pd.DataFrame) -> go.Figure:
    """From `Run.confusion()`."""
    scale = {"colorscale": [[0, "#E9E9EC"], [1, ACCENT]], "zmin": 0}
    return table_heatmap(table, scale, ",.0f", "predicted", "label")
