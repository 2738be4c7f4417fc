"""Figures of a prediction and of what it rests on."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from hinormer.plots.style import ACCENT, CONTRAST, GREY, ROWS, categories, figure, text, type_colours, type_legend
from hinormer.tasks import SCORES
from hinormer.tasks.scores import number

if TYPE_CHECKING:
    from hinormer.explain.base import BaseExplanation
    from hinormer.explain.node import Explanation


def probabilities(explanation: "BaseExplanation", most: int = 8) -> go.Figure:
    """The likeliest classes, and the predicted one. Under a what-if, a tick marks each stored probability."""
    table = explanation.probabilities.sort_values("stored", ascending=False, kind="stable")
    outranked = (table["class"] == explanation.prediction) & (table["probability"] < table["probability"].max())
    table = table[outranked | (np.arange(len(table)) < most)]
    names = categories(table["class"], 22)
    shown = [f"{value:.0%}" + ", predicted" * bool(outranked[row]) for row, value in table["probability"].items()]
    hover = "%{y}: %{x:.1%}<extra></extra>"
    traces = [
        go.Bar(
            x=table["probability"],
            y=names,
            orientation="h",
            text=shown,
            textposition="outside",
            marker_color=ACCENT,
            hovertemplate=hover,
            cliponaxis=False,
        )
    ]
    if not np.allclose(table["probability"], table["stored"], atol=1e-4):
        marker = {"symbol": "line-ns-open", "size": 16, "color": CONTRAST, "line": {"width": 3}}
        traces.append(
            go.Scatter(x=table["stored"], y=names, mode="markers", marker=marker, hovertemplate="stored, " + hover)
        )
    margin = {"l": 8, "r": 8, "t": 4, "b": 4}
    return figure(
        traces,
        20 + 26 * len(table),
        showlegend=False,
        margin=margin,
        xaxis={"range": [0, 1.2], "visible": False},
        yaxis=ROWS,
    )


def interval(explanation: "BaseExplanation") -> go.Figure:
    """A predicted number in its interval, beside its label. Under a what-if, a tick marks the stored prediction."""
    row, label = explanation.outcome.table.iloc[0], explanation.node["label"]
    line = {"color": ACCENT, "width": 12}
    traces = [go.Scatter(x=[row["low"], row["high"]], y=[0, 0], mode="lines", line=line, opacity=0.3, hoverinfo="x")]
    marks = [("predicted", row["prediction"], ACCENT, "circle", "top center")]
    marks += [] if pd.isna(label) else [("label", label, GREY, "diamond", "bottom center")]
    marks += (
        []
        if np.isclose(row["stored"], row["prediction"], 1e-4)
        else [("", row["stored"], CONTRAST, "line-ns-open", "top center")]
    )
    for name, value, colour, symbol, side in marks:
        traces.append(
            go.Scatter(
                x=[value], y=[0], mode="markers+text", text=[name and f"{name} {number(value)}"], textposition=side,
                marker={"color": colour, "symbol": symbol, "size": 12}, hoverinfo="x", cliponaxis=False,
            )
        )  # fmt: skip
    margin = {"l": 48, "r": 48, "t": 4, "b": 4}
    return figure(traces, 120, showlegend=False, margin=margin, yaxis={"visible": False, "range": [-1, 1]})


def ranking(explanation: "Explanation", most: int = 16) -> go.Figure:
    """The neighbours with the largest effects, for or against, beside their attention. Repeats are merged."""
    table = explanation.ranking
    table = table[table["effect"].abs().rank(ascending=False, method="first") <= most]
    colours = type_colours(explanation.graph.type_names)
    names = categories(
        (f"{row.name} (x{row.repeats})" if row.repeats > 1 else row.name for row in table.itertuples()), 40
    )
    bar: dict[str, Any] = {
        "y": names,
        "orientation": "h",
        "showlegend": False,
        "marker_color": table["type"].map(colours),
    }
    bar["hovertext"] = [f"{text(row.name, 90)}<br>{text(row.type)}, hop {row.hop}" for row in table.itertuples()]
    traces = [
        go.Bar(x=table["effect"], hovertemplate="%{hovertext}<br>effect %{x:.3f}<extra></extra>", **bar),
        go.Bar(
            x=table["attention"], xaxis="x2", hovertemplate="%{hovertext}<br>attention %{x:.1%}<extra></extra>", **bar
        ),
        *type_legend({kind: colours[kind] for kind in table["type"]}),
    ]
    return figure(
        traces,
        110 + 24 * len(table),
        xaxis={"domain": [0, 0.62], "title": f"effect: how far the {explanation.task.margin_name} falls without it"},
        xaxis2={"domain": [0.68, 1], "title": "attention", "tickformat": ".0%", "anchor": "y"},
        yaxis=ROWS,
    )


def channels(explanation: "Explanation", kind: str = "one channel", most: int = 14) -> go.Figure:
    """The inputs with the largest effects. `kind` is `one channel` or `whole`."""
    table = explanation.channels[explanation.channels["kind"] == kind]
    table = table[table["effect"].abs().rank(ascending=False, method="first") <= most]
    colours = np.where(table["effect"] > 0, ACCENT, CONTRAST)
    bars = go.Bar(
        x=table["effect"],
        y=categories(table["input"], 72),
        orientation="h",
        marker_color=colours,
        hovertemplate="%{y}: %{x:.3f}<extra></extra>",
    )
    margin = {"l": 8, "r": 8, "t": 8, "b": 8}
    return figure(
        [bars],
        70 + 26 * len(table),
        margin=margin,
        xaxis={"title": f"how far the {explanation.task.margin_name} falls without it"},
        yaxis=ROWS,
    )


def faithfulness(table: pd.DataFrame, value: str | None = None) -> go.Figure:
    """From `Run.faithfulness()`. `value` is one of its columns: by default the score, `micro_f1` or `mae`."""
    score = SCORES[value or table.columns[2]]
    styles = {"effect": (ACCENT, "solid"), "attention": (CONTRAST, "dash"), "random": (GREY, "dot")}
    traces = [
        go.Scatter(
            x=rows["removed"],
            y=rows[score.key],
            mode="lines+markers",
            name="at random" if order == "random" else f"by {order}",
            line=dict(zip(("color", "dash"), styles[str(order)], strict=True)),
        )
        for order, rows in table.groupby("order", sort=False)
    ]
    x_axis = {"title": "share of neighbours removed", "tickformat": ".0%"}
    return figure(
        traces, 340, xaxis=x_axis, yaxis={"title": score.name, "tickformat": score.axis_format()}, hovermode="x unified"
    )
