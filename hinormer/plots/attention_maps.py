"""Heatmaps over one context's tokens, which stand grouped by type and hop."""

from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np
import plotly.graph_objects as go

from hinormer.plots.style import SEQUENTIAL, categories, centred_scale, figure, text, type_colours, type_legend

if TYPE_CHECKING:
    from hinormer.explain.node import Explanation

_MOST_NAMES = 50
_MOST_ROWS = 72
_LONGEST_NAME = 68


def attention(
    explanation: "Explanation",
    layer: int = -1,
    head: int | None = None,
    term: str = "weight",
    compact: bool = False,
    all_rows: bool = False,
) -> go.Figure:
    """One layer's map: each row attends to the columns, and the top row is the target's.

    In the last layer only the target attends. Its row is then drawn alone and upright, so that the tokens' names can be
    read, and with no `head` each head's stands beside it. `all_rows` draws the rows that were never trained as well.
    `term` is `weight`, or one of its parts, `feature` or `relation`, which share one colour scale.
    """
    layers, heads = explanation.terms["weight"].shape[:2]
    only_target = layer in (-1, layers - 1) and not all_rows
    shown = [head, *range(heads if head is None and heads > 1 else 0)]

    def values(part: str) -> np.ndarray:
        if only_target:
            return np.stack([explanation.attention_map(layer, each, part).iloc[0] for each in shown])
        return explanation.attention_map(layer, head, part).to_numpy()

    own = values(term)
    scale = _weight_scale(own) if term == "weight" else centred_scale(np.stack([values("feature"), values("relation")]))
    if only_target:
        names = ["mean" if each is None else f"head {each % heads + 1}" for each in shown]
        return _target_heatmap(explanation, own, names, scale, term, compact)
    return _token_heatmap(explanation, own, None, scale, term, compact)


def heads_overview(explanation: "Explanation") -> go.Figure:
    """The target's attention under every layer and head."""
    weights = explanation.terms["weight"][:, :, 0]
    rows = [f"layer {layer + 1}, head {head + 1}" for layer, head in np.ndindex(weights.shape[:2])]
    return _rows_heatmap(explanation, weights.reshape(len(rows), -1), rows, "weight")


def rollout(explanation: "Explanation") -> go.Figure:
    """Where the target's state comes from after each layer. Its own share, which dwarfs the rest, is left blank."""
    values = np.where(np.arange(len(explanation.tokens)) == 0, np.nan, explanation.rollout)
    return _rows_heatmap(explanation, values, [f"after layer {n + 1}" for n in range(len(values))], "rollout")


def _weight_scale(values: np.ndarray) -> dict[str, Any]:
    """Scaled to the neighbours. The target's own column, or a few outliers in other rows, would wash them out."""
    others = np.nan_to_num(values[:, 1:])
    top = max(others[0].max(), np.quantile(others, 0.99)) if others.size else 0
    return {"colorscale": SEQUENTIAL, "zmin": 0, "zmax": float(top) or 1}


def _named_places(attention: np.ndarray) -> list[int]:
    """The target's place and, where not all names fit, those of the most attended tokens that have room."""
    gap, places = 1 if len(attention) <= _MOST_NAMES else len(attention) / 36, [0]
    for place in np.argsort(-attention, kind="stable").tolist():
        if all(abs(place - other) >= gap for other in places):
            places.append(place)
    return sorted(places)


def _target_heatmap(
    explanation: "Explanation", values: np.ndarray, heads: list[str], scale: dict[str, Any], what: str, compact: bool
) -> go.Figure:
    """`values` is [heads, tokens]."""
    tokens, colours = explanation.tokens.loc[explanation.order], type_colours(explanation.graph.type_names)
    labels = categories(tokens["name"], _LONGEST_NAME)
    where = np.where(tokens["kind"] == "summary", "summary", "hop " + tokens["hop"].astype(str))
    hover = [
        f"{text(row.name, 160)}<br>{text(row.type)}, {own}" for row, own in zip(tokens.itertuples(), where, strict=True)
    ]
    heatmap = go.Heatmap(
        z=values.astype(np.float32),
        x=[name.removeprefix("head ") for name in heads] if compact else heads,
        y=labels,
        transpose=True,
        customdata=np.tile(np.array(hover, object)[:, None], len(heads)),
        hovertemplate=f"%{{customdata}}<br>%{{x}}: {what} %{{z:.3f}}<extra></extra>",
        hoverongaps=False,
        showscale=not compact,
        colorbar={
            "thickness": 10,
            "outlinewidth": 0,
            "tickfont": {"size": 10},
            "len": 240,
            "lenmode": "pixels",
            "y": 1,
            "yanchor": "top",
        },
        xgap=2,
        **scale,
    )
    shapes, first = [], 0
    for (kind, _), members in groupby(zip(tokens["type"], where, strict=True)):
        last = first + len(list(members))
        strip = {
            "type": "rect",
            "fillcolor": colours[kind],
            "line": {"width": 0},
            "y0": first - 0.42,
            "y1": last - 0.58,
        }
        shapes.append(strip | {"xref": "paper", "xsizemode": "pixel", "xanchor": 0, "x0": -9, "x1": -2})
        first = last
    named = range(len(labels)) if len(labels) <= _MOST_ROWS else _named_places(tokens["attention"].to_numpy())
    axis = {"type": "category", "showgrid": False, "zeroline": False, "automargin": False, "fixedrange": True}
    rows = {"tickvals": [labels[place] for place in named], "showticklabels": not compact, "ticklabelstandoff": 10}
    room = 14 if compact else 24 + 5.4 * min(_LONGEST_NAME, tokens["name"].str.len().max())
    return figure(
        [heatmap, *([] if compact else type_legend({kind: colours[kind] for kind in tokens["type"]}))],
        70 + 15 * min(max(len(labels), 6), _MOST_ROWS),
        shapes=shapes,
        margin={"autoexpand": False, "l": room, "r": 4 if compact else 58, "t": 56, "b": 4},
        legend={
            "orientation": "h",
            "x": 0,
            "xref": "container",
            "y": 1,
            "yref": "container",
            "yanchor": "top",
            "itemclick": False,
        },
        showlegend=not compact,
        xaxis=axis | {"side": "top", "tickfont": {"size": 11}, "tickangle": 0},
        yaxis=axis | rows | {"range": [len(labels) - 0.5, -0.5], "tickfont": {"size": 11}},
    )


def _rows_heatmap(explanation: "Explanation", values: np.ndarray, rows: list[str], what: str) -> go.Figure:
    values = np.where(explanation.removed, np.nan, values)[:, explanation.order]
    return _token_heatmap(explanation, values, rows, _weight_scale(values), what, compact=False)


def _token_heatmap(
    explanation: "Explanation",
    values: np.ndarray,
    rows: list[str] | None,
    scale: dict[str, Any],
    what: str,
    compact: bool,
) -> go.Figure:
    """The columns are tokens, and so are the rows unless `rows` names them."""
    tokens, colours = explanation.tokens.loc[explanation.order], type_colours(explanation.graph.type_names)
    labels = categories(tokens["name"], 80 if compact else 24)
    ticks = {"tickvals": [labels[place] for place in _named_places(tokens["attention"].to_numpy())]}
    heatmap = go.Heatmap(
        z=values.astype(np.float32),
        x=labels,
        y=rows or labels,
        hovertemplate=f"%{{y}}<br>→ %{{x}}<br>{what} %{{z:.3f}}<extra></extra>",
        hoverongaps=False,
        colorbar={"thickness": 10, "outlinewidth": 0, "tickfont": {"size": 10}},
        **scale,
    )

    # A strip in the type's colour runs along each group of tokens.
    shapes, notes, first = [], [], 0
    hops = tokens["hop"].where(tokens["kind"] != "summary", -1)
    for (kind, hop), members in groupby(zip(tokens["type"], hops, strict=True)):
        count = len(list(members))
        start, stop = first - 0.42, first + count - 0.58
        strip = {"type": "rect", "fillcolor": colours[kind], "line": {"width": 0}}
        shapes.append(
            strip | {"x0": start, "x1": stop, "yref": "paper", "ysizemode": "pixel", "yanchor": 1, "y0": 2, "y1": 9}
        )
        if not rows:
            shapes.append(
                strip
                | {"y0": start, "y1": stop, "xref": "paper", "xsizemode": "pixel", "xanchor": 0, "x0": -9, "x1": -2}
            )
        if not compact and hop and count >= len(tokens) / 16:
            where = f"hop {hop}" if hop > 0 else "summaries"
            label = f"{text(kind, 12)}, {where}" if count >= len(tokens) / 5 else where
            note = {"x": (start + stop) / 2, "y": 1, "yref": "paper", "yanchor": "bottom", "yshift": 9}
            notes.append(note | {"text": label, "showarrow": False, "font": {"size": 10}})
        first += count

    axis = {
        "type": "category",
        "showgrid": False,
        "zeroline": False,
        "automargin": False,
        "ticks": "",
        "ticklen": 0,
        "showticklabels": not compact,
        "tickfont": {"size": 11 if len(tokens) <= 32 else 9},
    }
    # Plotly finds margins by drawing the figure several times, which would be most of the time that a redraw takes.
    room = 18 + 5.6 * min(24, tokens["name"].str.len().max())
    margins = {"l": 14, "t": 14, "b": 8} if compact else {"l": 104 if rows else room + 10, "t": 56, "b": room}
    square = 250 if compact else 560 + 8 * max(0, min(len(tokens), _MOST_NAMES) - 28)
    height = 215 + 24 * len(rows) if rows else square
    return figure(
        [heatmap, *([] if compact else type_legend({kind: colours[kind] for kind in tokens["type"]}))],
        height,
        shapes=shapes,
        annotations=notes,
        margin={"autoexpand": False, "r": 62, **margins},
        legend={"orientation": "h", "x": 0, "y": 1, "yref": "container", "yanchor": "top", "itemclick": False},
        showlegend=not compact,
        xaxis=axis | ticks | {"tickangle": -50 if len(tokens) <= 32 else -90, "range": [-0.5, len(tokens) - 0.5]},
        yaxis=axis | ({"dtick": 1} if rows else ticks) | {"ticklabelstandoff": 10, "range": [len(values) - 0.5, -0.5]},
    )
