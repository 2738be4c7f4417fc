"""Embeddings as points."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from hinormer.errors import SettingsError, unknown
from hinormer.plots.style import (
    ACCENT,
    CLASS_COLOURS,
    CONTRAST,
    DIVERGING,
    GREY,
    SEQUENTIAL,
    figure,
    text,
    type_colours,
)
from hinormer.tasks.scores import number

_MOST_GROUPS = len(CLASS_COLOURS)


def colourings(columns: Collection[str]) -> list[str]:
    """What points can be coloured by, where a table of nodes has these columns."""
    needs = {"label": "label", "prediction": "prediction", "error": "label", "split": "label"}
    own = [name for name in (*needs, "confidence") if needs.get(name, name) in columns]
    return [*own, "type", "cluster"] if own else ["cluster", "type"]


def embedding(
    points: pd.DataFrame, colour_by: str = "label", marked: Sequence[int] = (), height: int = 560, disc: bool = False
) -> go.Figure:
    """From `Run.layout()`: in 3D if it has a column z. The rows `marked` are ringed; `customdata` is each one's row.

    `disc` draws the rim of the Poincaré disc. To colour by cluster, give it a column of that name.
    """
    if colour_by not in (offered := colourings(points)[: None if "cluster" in points else -1]):
        raise SettingsError(unknown("colouring", colour_by, offered))
    colour_by = "type" if colour_by == "label" and points["prediction"].isna().all() else colour_by
    solid = "z" in points
    hover = np.array(
        [_hover(*row) for row in zip(*(points[key] for key in ("name", "type", "label", "prediction")), strict=True)]
    )

    def trace(rows: np.ndarray, name: str, **marker: Any) -> Any:
        return (go.Scatter3d if solid else go.Scattergl)(
            **{axis: points[axis].to_numpy(np.float32)[rows] for axis in "xyz" if axis in points},
            mode="markers", name=text(name, 32), customdata=rows.tolist(), hovertext=hover[rows], hoverinfo="text",
            marker={"size": 3 if solid else 5, "opacity": 0.8} | marker, showlegend=bool(name),
        )  # fmt: skip

    graded = colour_by in points and pd.api.types.is_float_dtype(points[colour_by])
    groups, colours = (points[colour_by].notna().astype(str), {"True": ""}) if graded else _groups(points, colour_by)
    rest = np.flatnonzero(~groups.isin(list(colours)))
    traces = [trace(rest, "other or unknown", color=GREY, opacity=0.3)] if len(rest) else []
    for name, colour in colours.items():
        rows = np.flatnonzero(groups == name)
        if graded:
            traces.append(trace(rows, "", **_graded(points[colour_by].iloc[rows])))
        elif len(rows):
            traces.append(trace(rows, name, color=colour))
    if len(marked):
        traces.append(
            trace(
                np.asarray(marked),
                "",
                symbol="circle-open",
                color=ACCENT,
                size=8 if solid else 20,
                opacity=1,
                line={"width": 3},
            )
        )
    hidden = {"visible": False}
    rim = [{"type": "circle", "x0": -1, "y0": -1, "x1": 1, "y1": 1, "line": {"color": GREY, "width": 1}}] * (
        disc and not solid
    )
    blank = {"showticklabels": False, "title": ""}
    return figure(
        traces,
        height,
        xaxis=hidden,
        yaxis=hidden | ({"scaleanchor": "x"} if rim else {}),
        shapes=rim,
        scene={"xaxis": blank, "yaxis": blank, "zaxis": blank},
        dragmode="orbit" if solid else "lasso",
        legend={"orientation": "h", "x": 0, "y": 0, "yanchor": "top", "itemsizing": "constant", "maxheight": 0.2},
    )


def _graded(values: pd.Series) -> dict[str, Any]:
    """Colours for numbers. The few furthest out do not set the scale."""
    (low, high), scale = values.quantile([0.02, 0.98]), SEQUENTIAL
    if values.name == "error":
        low, high, scale = -max(-low, high), max(-low, high), DIVERGING  # type: ignore[assignment]
    bar = {"thickness": 10, "outlinewidth": 0, "tickformat": ".0%" if values.name == "confidence" else None}
    return {"color": values.to_numpy(), "colorscale": scale, "cmin": low, "cmax": high, "colorbar": bar}


def _hover(name: str, kind: str, label: Any, prediction: Any) -> str:
    known = [
        f"{what}: {text(value, 60) if isinstance(value, str) else number(value)}"
        for what, value in (("label", label), ("predicted", prediction))
        if pd.notna(value)
    ]
    return "<br>".join([f"<b>{text(name, 70)}</b>", *(known or [text(kind)])])


def _groups(points: pd.DataFrame, colour_by: str) -> tuple[pd.Series, dict[str, str]]:
    if colour_by == "type":
        return points["type"], type_colours(points["type"].astype("category").cat.categories)
    if colour_by == "cluster":
        names = "cluster " + points["cluster"].astype(str)
        return names, dict(zip(names[points["cluster"].argsort()].unique(), CLASS_COLOURS, strict=False))
    if colour_by == "error":
        return points["correct"].map({True: "right", False: "wrong"}), {"right": "#56B4E9", "wrong": "#D55E00"}
    if colour_by == "split":
        return points["split"], {"test": "#56B4E9", "train": ACCENT, "validation": CONTRAST}
    # One list for labels and predictions, so that a class keeps its colour between the two.
    common = pd.concat([points["label"], points["prediction"]]).value_counts().index[:_MOST_GROUPS]
    return points[colour_by], dict(zip(sorted(common), CLASS_COLOURS, strict=False))
