"""Figures of a forecast: its examples, its back-test, one entity's events, and the bias against age."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from hinormer.plots.style import ACCENT, CONTRAST, FAINT, GREY, TYPE_COLOURS, categories, figure, text
from hinormer.tasks import SCORES

if TYPE_CHECKING:
    from hinormer.explain.forecasts.explanation import ForecastExplanation
    from hinormer.explain.forecasts.overall import AgeBias

_SETS = {"train": FAINT, "validation": "rgba(224,130,20,0.45)", "test": "rgba(91,91,214,0.45)"}


def examples_over_time(table: pd.DataFrame) -> go.Figure:
    """From `hn.examples_over_time`: bars of how many, and a line of their base rate."""
    rate, traces = table.columns[2], []
    for name, own in table.groupby("set", sort=False):
        traces.append(go.Bar(x=own["time"], y=own["examples"], name=name, marker={"color": _SETS[name]}))
    line = {"color": "#009E73"}
    traces.append(
        go.Scatter(x=table["time"], y=table[rate], name=text(rate, 50), yaxis="y2", mode="lines+markers", line=line)
    )
    right = {"overlaying": "y", "side": "right", "showgrid": False, "rangemode": "tozero", "automargin": True}
    right |= {"title": text(rate, 36), "tickformat": ".0%" if rate.startswith("share") else ",.3~r", "tickmode": "auto"}
    return figure(traces, 320, yaxis={"title": "examples"}, yaxis2=right, barmode="overlay", hovermode="x unified")


def backtest(table: pd.DataFrame) -> go.Figure:
    """From `Run.backtest()`."""
    score = SCORES[table.attrs["score"]]
    traces = [
        go.Scatter(
            x=table["from"], y=table[name], name=name, mode="lines+markers", line={"color": colour, "dash": dash}
        )
        for name, colour, dash in zip(
            table.columns[3:], (ACCENT, CONTRAST, GREY), ("solid", "solid", "dot"), strict=True
        )
    ]
    y_axis = {"title": score.name + " (lower is better)" * score.lower_is_better, "tickformat": score.axis_format()}
    return figure(
        traces, 340, xaxis={"title": "test period, from"}, yaxis=y_axis, hovermode="x unified", showlegend=True
    )


def calibration(table: pd.DataFrame) -> go.Figure:
    both = table[["predicted", "happened"]].to_numpy()
    ends, shares = [both.min(), both.max()], both.min() >= 0 and both.max() <= 1
    traces = [
        go.Scatter(x=ends, y=ends, mode="lines", line={"color": GREY, "width": 1}, hoverinfo="skip"),
        go.Scatter(x=table["predicted"], y=table["happened"], mode="lines+markers", line={"color": ACCENT}, name=""),
    ]
    ticks = {"tickformat": ".0%"} if shares else {}
    return figure(
        traces, 340, xaxis={"title": "predicted"} | ticks, yaxis={"title": "happened"} | ticks, showlegend=False
    )


def timeline(explanation: "ForecastExplanation") -> go.Figure:
    """The events in one example's context, each sized by its contribution. A point's `customdata` is its row."""
    table, subject = explanation.timeline, text(explanation.task.subject(explanation.focus), 40)
    relations = list(table.sort_values("hop", kind="stable")["relation"].unique())
    lanes, shares = table["relation"].map(relations.index).astype(float), table["contribution"]
    # Rows of one moment would hide each other.
    moment = table.groupby(["relation", "time"])["id"]
    lanes += (moment.cumcount() + 0.5) / moment.transform("size") * 0.7 - 0.35
    sizes, traces = 6 + 24 * np.sqrt(shares.abs() / max(shares.abs().max(), 1e-12)), []
    sides = (
        (f"for {subject}", shares > 0, ACCENT),
        ("against", shares < 0, CONTRAST),
        ("no part", shares == 0, GREY),
    )
    for name, own, colour in (side for side in sides if side[1].any()):
        hover = [f"{text(row.name, 140)}<br>{row.contribution:+.2g}" for row in table[own].itertuples()]
        traces.append(
            go.Scatter(
                x=table["time"][own], y=lanes[own], name=name, mode="markers", hovertext=hover, hoverinfo="text",
                customdata=table.index[own], marker={"color": colour, "size": sizes[own], "opacity": 0.75},
            )
        )  # fmt: skip
    y_axis = {"tickvals": list(range(len(relations))), "ticktext": categories(relations, 40), "zeroline": False}
    y_axis |= {"range": [len(relations) - 0.4, -0.6], "fixedrange": True}
    drawn = figure(traces, 130 + 60 * len(relations), xaxis={"type": "date"}, yaxis=y_axis, showlegend=True)
    drawn.add_shape(
        type="line",
        x0=explanation.time,
        x1=explanation.time,
        y0=0,
        y1=1,
        yref="paper",
        line={"color": GREY, "dash": "dot"},
    )
    return drawn.add_annotation(
        x=explanation.time, y=1, yref="paper", text="forecast", showarrow=False, xanchor="right"
    )


def bias_against_age(found: "AgeBias", head: int | None = None) -> go.Figure:
    """From a forecast's `Run.relations()`: how fast each relation's past fades."""
    traces = [
        go.Scatter(
            x=own["days"],
            y=own["bias"],
            name=text(name, 44),
            mode="lines",
            line={"color": TYPE_COLOURS[number % len(TYPE_COLOURS)]},
        )
        for number, (name, own) in enumerate(found.mean_by_age(head).groupby("relation", sort=False))
    ]
    x_axis = {"title": "age of the row, in days", "type": "log", "dtick": "D2"}
    return figure(traces, 380, xaxis=x_axis, yaxis={"title": "bias, less that of the newest"}, showlegend=True)
