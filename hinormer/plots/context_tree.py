"""A context drawn as the tree along which it was sampled, one column per hop."""

from typing import TYPE_CHECKING

import numpy as np
import plotly.graph_objects as go

from hinormer.plots.style import ACCENT, FAINT, figure, text, type_colours

if TYPE_CHECKING:
    from hinormer.explain.base import BaseExplanation

_PIXELS_PER_NAME = 15


def context_graph(explanation: "BaseExplanation", selected: int | None = None, size_by: str = "attention") -> go.Figure:
    """Colour is the type, and area `attention` or `rollout`. The path to the `selected` position is marked.

    Each point's `customdata` is its position.
    """
    tokens = explanation.tokens
    tokens = tokens[tokens["kind"] != "summary"] if "kind" in tokens else tokens  # they come last, and are no nodes
    selected = selected if selected in tokens.index else None
    parents, x = tokens["parent"].to_numpy(), tokens["hop"].to_numpy()
    y, leaves = _rows(parents)
    height = int(np.clip(24 * leaves, 260, 760))
    amount = tokens[size_by].to_numpy()
    largest = max(amount[1:].max(initial=0), 1e-9)
    sizes = 5 + np.clip(1.3 * height / leaves, 10, 20) * np.sqrt(np.minimum(amount / largest, 1.5))

    # Names go to the most attended first, wherever there is room.
    names, gap = np.full(len(tokens), "", object), _PIXELS_PER_NAME * leaves / height
    for position in np.argsort(-np.where(tokens.index == selected, np.inf, amount), kind="stable"):
        if not ((names != "") & (x == x[position]) & (np.abs(y - y[position]) < gap)).any():
            names[position] = text(tokens["name"][position], max(12, 90 // (x.max() + 1)))
    hover = np.array(
        [
            f"<b>{text(row.name, 90)}</b><br>{text(row.type)}, hop {row.hop}<br>{explanation.measure} "
            f"{row.attention:.1%}" + f", rollout {row.rollout:.1%}" * (explanation.measure == "attention")
            for row in tokens.itertuples()
        ]
    )

    def lines(children: list[int], colour: str, width: int) -> go.Scatter:
        ends = {name: [v for c in children for v in (at[parents[c]], at[c], None)] for name, at in (("x", x), ("y", y))}
        return go.Scatter(
            **ends, mode="lines", line={"color": colour, "width": width}, hoverinfo="skip", showlegend=False
        )

    traces = [lines(list(range(1, len(tokens))), FAINT, 1), lines(explanation.path_to(selected or 0)[1:], ACCENT, 3)]
    has_children = np.isin(tokens.index, parents[1:])
    for kind, colour in type_colours(explanation.graph.type_names).items():
        if len(rows := np.flatnonzero(tokens["type"] == kind)):
            symbols = np.where(tokens["removed"][rows], "x-open", np.where(rows == 0, "diamond", "circle"))
            traces.append(
                go.Scatter(
                    x=x[rows],
                    y=y[rows],
                    name=text(kind, 24),
                    mode="markers+text",
                    customdata=rows.tolist(),
                    marker={
                        "size": sizes[rows],
                        "color": colour,
                        "symbol": symbols,
                        "opacity": 1,
                        "line": {"width": 0},
                    },
                    text=names[rows],
                    textposition=np.where(has_children[rows], "top center", "middle right"),
                    textfont={"size": 11},
                    hovertext=hover[rows],
                    hoverinfo="text",
                    cliponaxis=False,
                    unselected={"marker": {"opacity": 1}},
                )
            )
    hops = list(range(x.max() + 1))
    ticks = {"tickvals": hops[:12], "ticktext": ["target", *(f"hop {hop}" for hop in hops[1:12])]}
    return figure(
        traces,
        height + 70,
        xaxis=ticks | {"range": [-0.45, x.max() + 0.85], "showgrid": False, "zeroline": False},
        yaxis={"visible": False, "range": [leaves - 0.3, -1.2]},
        legend={"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "itemsizing": "constant"},
    )


def _rows(parents: np.ndarray) -> tuple[np.ndarray, int]:
    """Each token's height, centred on its leaves, and the number of leaves. Parents come before their children."""
    leaves = np.zeros(len(parents))
    for position in range(len(parents) - 1, -1, -1):
        leaves[position] = max(leaves[position], 1)
        if position:
            leaves[parents[position]] += leaves[position]
    top, free = np.zeros(len(parents)), np.zeros(len(parents))
    for position in range(1, len(parents)):
        top[position] = free[position] = free[parents[position]]
        free[parents[position]] += leaves[position]
    return top + (leaves - 1) / 2, int(leaves[0])
