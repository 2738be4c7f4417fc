"""Figures of reasons: for one prediction, and for a whole run."""

from typing import TYPE_CHECKING, Any

import pandas as pd
import plotly.graph_objects as go

from hinormer.data.phrases import plural
from hinormer.explain.sentences import largest, reason_in_words
from hinormer.plots.style import (
    ACCENT,
    CONTRAST,
    FAINT,
    GREY,
    ROWS,
    categories,
    figure,
    text,
    type_colours,
    type_legend,
)
from hinormer.tasks import SCORES

if TYPE_CHECKING:
    from hinormer.explain.node import Explanation

OWN = "its own data"
_NAMED_IN_GROUP = 2


def reason_groups(explanation: "Explanation") -> pd.Series:
    """For each of its reasons: the group that `waterfall` puts it in."""
    reasons, target = explanation.reasons, explanation.graph.target.node_type
    own = (reasons["kind"] == "column") | reasons["how"].eq("its own")
    named = ("other " * (kind == target) + plural(kind) if kind else "remainder" for kind in reasons["type"])
    return pd.Series([*named], reasons.index, object).mask(own & reasons["type"].eq(target), OWN)


def _by_group(explanation: "Explanation", group: str | None, most: int) -> list[tuple[str, float, str]]:
    reasons, groups = explanation.reasons, reason_groups(explanation)
    totals = reasons["contribution"].groupby(groups).sum()
    totals = totals[(totals.abs() > 0.002 * totals.abs().sum()) | (totals.index != "remainder")]
    steps: list[tuple[str, float, str]] = []
    for name in totals.abs().sort_values(ascending=False).index:
        members = reasons[groups == name]
        top = largest(members, most if name == group else _NAMED_IN_GROUP)
        if name != group or top.empty:
            steps.append((name, totals[name], "<br>".join(text(reason_in_words(row), 70) for row in top.itertuples())))
            continue
        steps += [(reason_in_words(row), row.contribution, text(row.how, 90)) for row in top.itertuples()]
        if len(top) < len(members):
            steps.append(
                (
                    f"the rest of {name}" if name == OWN else f"the rest of the {name}",
                    totals[name] - top["contribution"].sum(),
                    "",
                )
            )
    return steps


def _one_by_one(reasons: pd.DataFrame, most: int) -> list[tuple[str, float, str]]:
    top = largest(reasons, most)
    steps = [(row.name, row.contribution, text(row.name, 140)) for row in top.itertuples()]
    return [*steps, ("all the rest", reasons["contribution"].drop(top.index).sum(), "")]


def waterfall(explanation: Any, group: str | None = None, most: int = 12) -> go.Figure:
    """From the baseline to the margin, by type of node. One `group`, such as "venues", can be opened to its reasons.

    A forecast's largest reasons stand one by one.
    """
    task, timed = explanation.task, hasattr(explanation, "timeline")
    steps = _one_by_one(explanation.reasons, min(most, 8)) if timed else _by_group(explanation, group, most)
    names = ["baseline", *(step[0] for step in steps), "prediction"]
    values = [explanation.baseline, *(step[1] for step in steps), explanation.margin]
    shown = [task.margin_text(value) for value in values]
    shown[1:-1] = ["+" * bool(value > 0) + task.margin_text(value, change=True) for value in values[1:-1]]
    bars = go.Waterfall(
        y=categories(names, 60 if timed else 46),
        x=values,
        orientation="h",
        measure=["absolute", *["relative"] * len(steps), "absolute"],
        text=shown,
        textposition="outside",
        cliponaxis=False,
        hovertext=["before anything is known about it", *(step[2] for step in steps), ""],
        hovertemplate="<b>%{y}</b> %{text}<br>%{hovertext}<extra></extra>",
        increasing={"marker": {"color": ACCENT}},
        decreasing={"marker": {"color": CONTRAST}},
        totals={"marker": {"color": GREY}},
        connector={"line": {"color": FAINT}},
    )
    reached = pd.Series(values[:-1]).cumsum()
    low, high = (pick([*reached, *[0] * task.margin_from_zero]) for pick in (min, max))
    room = 0.16 * (high - low) or 1
    x_axis = {"title": text(explanation.axis_title, 70), "range": [low - room, high + room]}
    return figure(
        [bars],
        90 + 30 * len(names),
        xaxis=x_axis,
        yaxis=ROWS,
        showlegend=False,
        margin={"l": 8, "r": 8, "t": 8, "b": 8},
    )


def importance(table: pd.DataFrame, type_names: list[str] | None = None, most: int = 16) -> go.Figure:
    """From `Run.importance()`. With the graph's `type_names`, each type has its usual colour."""
    table, colours = table.head(most), type_colours(type_names or dict.fromkeys(table["type"]))
    bars = go.Bar(
        x=table["importance"],
        y=categories(table["name"], 64),
        orientation="h",
        marker_color=table["type"].map(colours),
        hovertext=[f"{text(row.name, 140)}<br>{text(row.type)}, {row.share:.0%} of all" for row in table.itertuples()],
        hoverinfo="text",
        showlegend=False,
    )
    legend = type_legend({kind: colours[kind] for kind in table["type"]})
    return figure([bars, *legend], 110 + 24 * len(table), xaxis={"title": "mean size of its contribution"}, yaxis=ROWS)


def errors(table: pd.DataFrame) -> go.Figure:
    """From `Run.errors()`."""
    score = SCORES[table.columns[2]]
    bars = go.Bar(
        x=table[score.key],
        y=categories(table["group"], 36),
        orientation="h",
        marker_color=ACCENT,
        text=[f"{score.text(value)} of {count:,}" for _, count, value in table.itertuples(index=False)],
        hovertemplate="%{y}: %{text} nodes<extra></extra>",
    )
    x_axis = {"title": f"test {score.name}", "tickformat": score.axis_format()}
    return figure([bars], 100 + 28 * len(table), xaxis=x_axis, yaxis=ROWS)
