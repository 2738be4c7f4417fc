"""The pictures of the Learn page: large type, and little else."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from hinormer.plots import (
    ACCENT,
    CLASS_COLOURS,
    CONTRAST,
    FAINT,
    GREY,
    SEQUENTIAL,
    categories,
    centred_scale,
    figure,
    text,
    type_colours,
)

if TYPE_CHECKING:
    from app.lesson.lesson import Lesson
    from app.lesson.snapshots import Snapshots
    from hinormer.explain import Explanation

HEIGHT = 370
_MARGIN = {"l": 4, "r": 4, "t": 26, "b": 4}
_HIDDEN = {"visible": False, "fixedrange": True}
_ROWS = {"type": "category", "autorange": "reversed", "dtick": 1, "showgrid": False, "fixedrange": True}
_MILLISECONDS_PER_FRAME = 350


def _figure(traces: Sequence[Any], **layout: Any) -> go.Figure:
    return figure(traces, HEIGHT, **{"margin": _MARGIN, "showlegend": False, "font": {"size": 13}} | layout)


def _heading(words: str, x: float) -> dict[str, Any]:
    return {
        "text": words,
        "x": x,
        "y": 1,
        "xref": "paper",
        "yref": "paper",
        "yanchor": "bottom",
        "xanchor": "center",
        "showarrow": False,
    }


def _names(lesson: "Lesson") -> list[str]:
    return categories(lesson.tokens["name"][lesson.shown], 20 + 14 * bool(len(lesson.summaries)))


def network(lesson: "Lesson", types: Collection[str] | None = None, sampled: int | None = None) -> go.Figure:
    """One column per type. It stresses the target's edges or, with `sampled`, the tree of that many first tokens."""
    (nodes, edges), graph = lesson.drawing, lesson.graph
    others = [name for name in nodes["type"].unique() if name != graph.target.node_type]
    order = [*others[: (len(others) + 1) // 2], graph.target.node_type, *others[(len(others) + 1) // 2 :]]
    x = nodes["type"].map(order.index).to_numpy(float)
    y = ((nodes.groupby("type").cumcount() + 0.5) / nodes.groupby("type")["type"].transform("size")).to_numpy()
    position, visible = nodes["position"].to_numpy(), nodes["type"].isin(order if types is None else types).to_numpy()
    edges = edges[:, visible[edges].all(0)]
    if sampled is None:
        stressed = edges[:, (position[edges] == 0).any(0)]
        lit = visible
    else:
        lit = (position >= 0) & (position < sampled)
        children = np.flatnonzero(lit & (position > 0))
        parents = lesson.numbers[lesson.tokens["parent"].to_numpy()[position[children]]]
        stressed = np.stack([np.searchsorted(nodes["number"], parents), children])

    def lines(pairs: np.ndarray, colour: str, width: float) -> go.Scatter:
        # An edge within one column bows out, or it would hide behind the nodes.
        bow = 0.25 * (x[pairs[0]] == x[pairs[1]])
        points = {
            name: np.stack(
                [at[pairs[0]], at[pairs].mean(0) + shift, at[pairs[1]], np.full(len(bow), np.nan)], 1
            ).ravel()
            for name, at, shift in (("x", x, bow), ("y", y, 0))
        }
        return go.Scatter(**points, mode="lines", line={"color": colour, "width": width}, hoverinfo="skip")

    traces = [lines(edges, FAINT, 1), lines(stressed, ACCENT, 2.5)]
    labels = np.array([text(name, 70 // len(order)) for name in nodes["name"]], object)
    if sampled is not None:
        labels[lit] = [f"<b>{place + 1}</b> {label}" for place, label in zip(position[lit], labels[lit], strict=True)]
    for kind, colour in type_colours(graph.type_names).items():
        if len(rows := np.flatnonzero(visible & (nodes["type"] == kind))):
            marker = {
                "color": colour,
                "size": np.where(position[rows] == 0, 18, 11),
                "symbol": np.where(position[rows] == 0, "diamond", "circle"),
                "opacity": np.where(lit[rows], 1, 0.25),
                "line": {"width": 0},
            }
            side = "middle left" if order.index(kind) == 0 and len(order) > 1 else "middle right"
            shadow = {"size": 13, "shadow": "auto"}
            traces.append(
                go.Scatter(
                    x=x[rows], y=y[rows], mode="markers+text", marker=marker, text=labels[rows], textposition=side,
                    textfont=shadow, hoverinfo="text", cliponaxis=False,
                )
            )  # fmt: skip
    ticks = {"tickvals": list(range(len(order))), "ticktext": [f"<b>{text(name, 20)}</b>" for name in order]}
    x_axis = ticks | {"side": "top", "range": [-0.55, len(order) - 0.4], "showgrid": False, "zeroline": False}
    return _figure(traces, xaxis=x_axis | {"fixedrange": True}, yaxis=_HIDDEN | {"range": [1, 0]})


def numbers(
    values: np.ndarray, rows: Sequence[object], columns: Sequence[object] | str, marked: int | None = None
) -> go.Figure:
    """A matrix in colour, with its numbers where they fit. `columns` names them, or is a title for them all."""
    titled = isinstance(columns, str)
    heatmap = go.Heatmap(
        z=values, y=categories(rows, 22), x=None if titled else categories(columns, 16), showscale=values.shape[1] > 12,
        texttemplate="%{z:.2f}" if values.shape[1] <= 12 else None, textfont={"size": 12 if len(values) < 16 else 10},
        colorbar={"thickness": 10, "outlinewidth": 0}, xgap=2 * (values.shape[1] <= 64), ygap=2,
        hovertemplate="%{y}: %{z:.3f}<extra></extra>", **centred_scale(values),
    )  # fmt: skip
    x_axis = {"title": columns, "showticklabels": False} if titled else {"type": "category"}
    drawn = _figure([heatmap], xaxis=x_axis | {"side": "top", "showgrid": False, "zeroline": False}, yaxis=_ROWS)
    if marked is not None:
        box = {"x0": -0.5, "x1": values.shape[1] - 0.5, "y0": marked - 0.5, "y1": marked + 0.5}
        drawn.add_shape(type="rect", line={"color": ACCENT, "width": 3}, **box)
    return drawn


def _class_colours(nodes: pd.DataFrame) -> dict[str, str]:
    return dict(zip(sorted(nodes["label"].value_counts().index[: len(CLASS_COLOURS)]), CLASS_COLOURS, strict=False))


def _cloud(nodes: pd.DataFrame, points: np.ndarray, target: int) -> list[go.Scatter]:
    """Targets by label, with one ringed."""
    colours, traces = _class_colours(nodes), []
    groups = nodes["label"].where(nodes["label"].isin(list(colours)), "other").to_numpy()
    names = np.array([text(name, 40) for name in nodes["name"]])
    for name, colour in (colours | {"other": GREY}).items():
        if len(rows := np.flatnonzero(groups == name)):
            marker = {"color": colour, "size": 13 if len(nodes) < 50 else 7, "opacity": 0.85}
            at = {"x": points[rows, 0], "y": points[rows, 1], "hovertext": names[rows], "hoverinfo": "text"}
            traces.append(go.Scatter(**at, mode="markers", name=text(name, 16), marker=marker))
    x, y = points[nodes.index == target].T
    ring = {"symbol": "circle-open", "size": 24, "color": ACCENT, "line": {"width": 3}}
    return [*traces, go.Scatter(x=x, y=y, mode="markers", marker=ring, showlegend=False, hoverinfo="skip")]


def _cloud_axes(points: np.ndarray, right: float) -> dict[str, Any]:
    reach = 1.1 * np.abs(points).max(axis=(0, 1)) + 1e-6
    legend = {"orientation": "h", "x": 0, "y": 0, "yanchor": "top", "itemsizing": "constant", "maxheight": 0.15}
    return {
        "xaxis": _HIDDEN | {"range": [-reach[0], reach[0]], "domain": [0, right]},
        "yaxis": _HIDDEN | {"range": [-reach[1], reach[1]]},
        "showlegend": True,
        "legend": legend,
    }


def smoothing(lesson: "Lesson", rounds: int) -> go.Figure:
    nodes, points, cosine = lesson.smoothing
    second: dict[str, Any] = {"xaxis": "x2", "yaxis": "y2", "showlegend": False}
    traces = [
        *_cloud(nodes, points[rounds], lesson.explanation.index),
        go.Scatter(y=cosine, mode="lines", line={"color": GREY}, hovertemplate="%{y:.3f}<extra></extra>", **second),
        go.Scatter(x=[rounds], y=[cosine[rounds]], mode="markers", marker={"color": ACCENT, "size": 14}, **second),
    ]
    return _figure(
        traces,
        **_cloud_axes(points, 0.58),
        xaxis2={"domain": [0.68, 1], "title": "rounds", "anchor": "y2"},
        yaxis2={"anchor": "x2", "range": [min(0, cosine.min()) - 0.03, 1.03]},
        annotations=[_heading("their directions, by PCA", 0.29), _heading("how alike: mean cosine", 0.84)],
    )


def favourites(lesson: "Lesson", scores: np.ndarray) -> go.Figure:
    """One head's [queries, tokens] as attention among the tokens shown, with a dot on each query's favourite."""
    shown, names = scores[np.ix_(lesson.shown, lesson.shown)], _names(lesson)
    weights = np.exp(shown - np.logaddexp.reduce(shown, axis=1, keepdims=True))
    dots = {"color": "white", "size": 9, "line": {"color": "black", "width": 1.5}}
    traces = [
        go.Heatmap(
            z=weights, x=names, y=names, colorscale=SEQUENTIAL, zmin=0, xgap=1, ygap=1,
            colorbar={"thickness": 10, "outlinewidth": 0, "tickformat": ".0%"},
            hovertemplate="%{y} gives %{x} %{z:.1%}<extra></extra>",
        ),
        go.Scatter(x=[names[n] for n in shown.argmax(1)], y=names, mode="markers", marker=dots, hoverinfo="skip"),
    ]  # fmt: skip
    span = [-0.5, len(names) - 0.5]
    x_axis = {"type": "category", "side": "top", "dtick": 1, "showgrid": False, "tickangle": -35, "range": span}
    x_axis |= {"tickvals": names, "ticktext": [text(name, 14) for name in lesson.tokens["name"][lesson.shown]]}
    drawn = _figure(traces, xaxis=x_axis, yaxis=_ROWS | {"title": "query", "autorange": False, "range": span[::-1]})
    # Only the target's row is trained in the last layer, so the others are veiled.
    veil = {"x0": span[0], "x1": span[1], "y0": 0.5, "y1": span[1], "fillcolor": GREY, "opacity": 0.5}
    return drawn.add_shape(type="rect", line={"width": 0}, layer="above", **veil)


def two_terms(lesson: "Lesson", explanation: "Explanation", head: int) -> go.Figure:
    """The target's row in the last layer: the feature term, the relation term, and the attention that they make."""
    feature, relation, weight = (explanation.terms[term][-1, head, 0] for term in ("feature", "relation", "weight"))
    feature, relation = feature - feature.mean(), relation - relation.mean()
    colours = lesson.tokens["type"][lesson.shown].map(type_colours(lesson.graph.type_names))
    panels = (
        ("feature term", feature, ".2f"),
        ("+ relation term", relation, ".2f"),
        ("→ attention", weight, ".0%"),
    )
    limit = 1.45 * max(np.abs(feature).max(), np.abs(relation).max(), 0.1)
    traces, axes = [], {}
    for number, (_, values, layout) in enumerate(panels, 1):
        traces.append(
            go.Bar(
                x=values[lesson.shown], y=_names(lesson), orientation="h", marker_color=colours, xaxis=f"x{number}",
                texttemplate=f"%{{x:{layout}}}", textposition="outside", cliponaxis=False, hoverinfo="skip",
            )
        )  # fmt: skip
        span = [-limit, limit] if number < 3 else [0, 1.3 * weight.max()]
        domain = [(number - 1) / 3 + 0.01, number / 3 - 0.01]
        axes[f"xaxis{number if number > 1 else ''}"] = _HIDDEN | {"domain": domain, "range": span}
    titles = [_heading(title, (number + 0.5) / 3) for number, (title, *_) in enumerate(panels)]
    return _figure(traces, **axes, yaxis=_ROWS, annotations=titles)


def training(lesson: "Lesson", snapshots: "Snapshots") -> go.Figure:
    """An animation that plays in the browser: the embeddings, and the attention of the lesson's node."""
    target = lesson.explanation.index
    attention = snapshots.attention[:, snapshots.nodes.index.get_loc(target)]
    attention = attention[:, lesson.explanation.scene.places[lesson.shown]]
    colours = lesson.tokens["type"][lesson.shown].map(type_colours(lesson.graph.type_names))
    right = snapshots.right(lesson.results)

    def traces(frame: int) -> list[Any]:
        bars = go.Bar(
            x=attention[frame], y=_names(lesson), orientation="h", marker_color=colours, xaxis="x2", yaxis="y2",
            showlegend=False, hovertemplate="%{y}: %{x:.1%}<extra></extra>",
        )  # fmt: skip
        return [*_cloud(snapshots.nodes, snapshots.points[frame], target), bars]

    def titles(frame: int) -> list[dict[str, Any]]:
        words = f"<b>epoch {snapshots.epochs[frame]}</b>: {right[frame]:.0%} right in training and validation"
        return [_heading(words, 0.27), _heading("its attention", 0.86)]

    def moving(milliseconds: int) -> dict[str, Any]:
        pace = {"frame": {"duration": milliseconds, "redraw": True}, "transition": {"duration": 0}}
        return pace | {"mode": "immediate"}

    frames = range(len(snapshots.epochs))
    steps = [{"label": str(snapshots.epochs[n]), "method": "animate", "args": [[str(n)], moving(0)]} for n in frames]
    play = {"label": "▶ Play", "method": "animate", "args": [None, moving(_MILLISECONDS_PER_FRAME)]}
    control = {"y": -0.09, "yanchor": "top", "bgcolor": ACCENT, "bordercolor": ACCENT}
    drawn = _figure(
        traces(0),
        **_cloud_axes(snapshots.points, 0.54),
        xaxis2={"domain": [0.73, 1], "range": [0, 1.05 * attention.max()], "tickformat": ".0%", "anchor": "y2"},
        yaxis2=_ROWS | {"anchor": "x2"},
        annotations=titles(0),
        sliders=[control | {"steps": steps, "x": 0.12, "len": 0.88, "currentvalue": {"visible": False}}],
        updatemenus=[
            {"type": "buttons", "buttons": [play], "x": 0, "xanchor": "left", "y": -0.11, "yanchor": "top",
             "showactive": False, "font": {"color": CONTRAST, "size": 14}, "bordercolor": CONTRAST},
        ],
    )  # fmt: skip
    # Only what moves is in the frames.
    drawn.frames = [
        go.Frame(
            name=str(n),
            data=[{"type": t.type, "x": t.x} | ({} if t.type == "bar" else {"y": t.y}) for t in traces(n)],
            layout={"annotations": titles(n)},
        )
        for n in frames
    ]
    return drawn.update_layout(height=HEIGHT + 70)
