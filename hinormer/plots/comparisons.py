"""Figures of a comparison. A group has one colour in all of them."""

from itertools import cycle
from typing import TYPE_CHECKING

import plotly.graph_objects as go

from hinormer.plots.style import CLASS_COLOURS, categories, figure, text
from hinormer.tasks import SCORES

if TYPE_CHECKING:
    from hinormer.experiments.compare import Comparison

CURVES = {
    "validation_loss": "validation loss",
    "train_loss": "training loss",
    **{f"validation_{key}": f"validation {score.name}" for key, score in SCORES.items()},
}
_LEGEND_BELOW = {"orientation": "h", "x": 0, "y": 0, "yref": "container", "yanchor": "bottom", "maxheight": 0.3}


def _colours(comparison: "Comparison") -> dict[str, str]:
    return dict(zip(comparison.labels.values(), cycle(CLASS_COLOURS)))


def overlaid_curves(comparison: "Comparison", column: str = "validation_loss") -> go.Figure:
    """One line for each run. `column` is one of a history's."""
    curves, traces = comparison.curves(), []
    for label, colour in _colours(comparison).items():
        for place, (seed, rows) in enumerate(curves[curves["group"] == label].groupby("seed")):
            traces.append(
                go.Scatter(
                    x=rows["epoch"], y=rows[column], name=text(label, 60), legendgroup=text(label), mode="lines",
                    showlegend=not place, line={"color": colour, "width": 1.5},
                    hovertemplate=f"seed {seed}, epoch %{{x}}: %{{y:.4f}}",
                )
            )  # fmt: skip
    score = SCORES.get(column.removeprefix("validation_"))
    y_axis = {"title": CURVES.get(column, text(column)), "tickformat": score and score.axis_format()}
    return figure(traces, 400, xaxis={"title": "epoch"}, yaxis=y_axis, legend=_LEGEND_BELOW)


def per_class(comparison: "Comparison") -> go.Figure:
    table = comparison.per_class()
    by, score = table.columns[1], SCORES[table.columns[2]]
    names = dict(zip(distinct := table[by].unique(), categories(distinct, 22), strict=True))
    traces = [
        go.Bar(
            x=rows[by].map(names), y=rows[score.key], name=text(label, 60), marker_color=colour,
            error_y={"array": rows[f"{score.key}_sd"], "thickness": 1, "color": "#8B8D98"},
        )
        for label, colour in _colours(comparison).items()
        for rows in [table[table["group"] == label]]
    ]  # fmt: skip
    y_axis = {"title": f"test {score.name}", "tickformat": score.axis_format(0)}
    return figure(traces, 400, xaxis={"type": "category"}, yaxis=y_axis, legend=_LEGEND_BELOW)


def accuracy_against_time(comparison: "Comparison", metric: str | None = None) -> go.Figure:
    table, metric = comparison.table(), comparison.task.score(metric).key
    traces = [
        go.Scatter(
            x=[row["seconds"]], y=[row[f"test_{metric}"]], name=text(label, 60), mode="markers+text", text=row["group"],
            textposition="top right", marker={"color": colour, "size": 11}, cliponaxis=False,
            error_y={"array": [row[f"test_{metric}_sd"]], "thickness": 1},
        )
        for (label, colour), (_, row) in zip(_colours(comparison).items(), table.iterrows(), strict=True)
    ]  # fmt: skip
    wide = table["seconds"].max() > 10 * table["seconds"].min()
    x_axis = {"title": "seconds of training", "type": "log" if wide else "linear", "rangemode": "tozero"}
    y_axis = {"title": f"test {SCORES[metric].name}", "tickformat": SCORES[metric].axis_format()}
    return figure(traces, 400, xaxis=x_axis, yaxis=y_axis, legend=_LEGEND_BELOW, showlegend=True)
