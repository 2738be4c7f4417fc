"""Figures of a graph itself, from the tables of `hinormer.explain.overview`."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from hinormer.plots.style import ACCENT, CONTRAST, FAINT, categories, figure, text, type_colours


def _depth_first(start: str, names: list[str], edges: pd.DataFrame) -> list[str]:
    """In this order, types that link to each other are neighbours on the ring."""
    pairs = {*zip(edges["from"], edges["to"], strict=True)}
    found, waiting = [], [*names[::-1], start]
    while waiting:
        if (name := waiting.pop()) not in found:
            found.append(name)
            waiting += [other for other in names[::-1] if {(name, other), (other, name)} & pairs]
    return found


def schema(nodes: pd.DataFrame, edges: pd.DataFrame, target_type: str | None) -> go.Figure:
    """The best-connected type in the middle, the others around it."""
    names = list(nodes["type"])
    hub = pd.concat([edges["from"], edges["to"]]).mode().iloc[0] if len(edges) else names[0]
    ring = _depth_first(hub, names, edges)[1:]
    angles = np.pi * (2 * np.arange(len(ring)) / max(1, len(ring)) + (0.5 if len(ring) % 2 and len(ring) > 1 else 1))
    place = {hub: np.zeros(2)} | {name: np.array([np.cos(a), np.sin(a)]) for name, a in zip(ring, angles, strict=True)}

    lines, labels = [], []
    pairs = pd.Series(["\0".join(sorted(pair)) for pair in zip(edges["from"], edges["to"], strict=True)], dtype=str)
    for _, group in edges.groupby(pairs):
        a, b = place[group["from"].iloc[0]], place[group["to"].iloc[0]]
        turn = np.linspace(0, 2 * np.pi, 25)[:, None]
        # A type that links to itself gets a loop. Two on the ring get an arc, which cannot pass through the middle.
        if (a == b).all():
            path = a + 0.16 * np.hstack([1 - np.cos(turn), np.sin(turn)])
        else:
            bend = 0.2 * np.array([a[1] - b[1], b[0] - a[0]]) * (a.any() and b.any())
            path = a + (b - a) * turn / (2 * np.pi) + bend * np.sin(turn / 2)
        lines.append(
            go.Scatter(x=path[:, 0], y=path[:, 1], mode="lines", line={"color": FAINT, "width": 3}, hoverinfo="skip")
        )
        hover = "<br>".join(
            f"{text(name)}: {count:,}" for name, count in zip(group["edge type"], group["edges"], strict=True)
        )
        across, up = path[13] - path[11]
        side = "middle right" if abs(up) > 3 * abs(across) else "top left" if across * up > 0 else "top right"
        labels.append((*path[12], f" {group['edges'].sum():,} edges ", hover, side))

    x, y = np.array([place[name] for name in names]).T
    y_low, y_high = y.min(), y.max()
    counts = nodes["nodes"].to_numpy()
    captions = [
        f"<b>{text(n, 24)}</b>{' (predicted)' * (n == target_type)}<br>{c:,}"
        for n, c in zip(names, counts, strict=True)
    ]
    marker = {
        "size": 22 + 34 * np.sqrt(counts / counts.max()),
        "color": list(type_colours(names).values()),
        "opacity": 1,
    }
    traces = [
        *lines,
        go.Scatter(
            x=x,
            y=y,
            mode="markers+text",
            marker=marker,
            text=captions,
            textposition=np.where(y > 0.1, "top center", "bottom center"),
            hoverinfo="skip",
            cliponaxis=False,
        ),
    ]
    if labels:
        x, y, shown, hover, side = zip(*labels, strict=True)
        traces.append(
            go.Scatter(
                x=x,
                y=y,
                mode="text",
                text=shown,
                hovertext=hover,
                hoverinfo="text",
                textfont={"size": 11},
                textposition=side,
            )
        )
    hidden = {"visible": False, "fixedrange": True}
    return figure(
        traces,
        380,
        showlegend=False,
        xaxis=hidden | {"range": [-1.4, 1.4]},
        yaxis=hidden | {"range": [y_low - 0.55, y_high + 0.55]},
    )


def degrees(distribution: pd.DataFrame) -> go.Figure:
    colours = type_colours(distribution["type"].unique())
    traces = [
        go.Scatter(
            x=rows["degree"], y=rows["share"], name=text(name, 24), mode="lines+markers", marker={"size": 4},
            line={"color": colours[str(name)], "shape": "vh"},
            hovertemplate="%{y:.1%} have %{x} neighbours or more<extra></extra>",
        )
        for name, rows in distribution[distribution["degree"] > 0].groupby("type", sort=False)
    ]  # fmt: skip
    return figure(
        traces,
        320,
        xaxis={"type": "log", "title": "neighbours", "dtick": 1},
        yaxis={"type": "log", "title": "share with at least as many", "tickformat": "~%", "dtick": 1},
    )


def classes(counts: pd.DataFrame) -> go.Figure:
    """The first column names the classes, or a number's ranges."""
    traces = [
        go.Bar(x=categories(counts.iloc[:, 0], 22), y=counts[column], name=column, marker_color=colour)
        for column, colour in zip(counts.columns[1:], (ACCENT, CONTRAST), strict=True)
    ]
    return figure(traces, 320, barmode="stack", xaxis={"type": "category"}, yaxis={"title": "nodes"})
