"""Figures of a sweep and of a search."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from hinormer.config import as_typed
from hinormer.errors import SettingsError, unknown
from hinormer.plots.style import (
    ACCENT,
    ALARM,
    CONTRAST,
    GREY,
    SEQUENTIAL,
    band,
    categories,
    figure,
    table_heatmap,
    text,
)
from hinormer.tasks import SCORES
from hinormer.tasks.scores import Score

if TYPE_CHECKING:
    from hinormer.experiments.search import Search
    from hinormer.experiments.sweep import Sweep

_COLOURS = {"validation": ACCENT, "test": CONTRAST}


def sensitivity(
    sweep: "Sweep", metric: str | None = None, split: str = "validation", paired: bool = False
) -> go.Figure:
    """A curve for each setting. Two that are crossed give a heatmap of `split`, and more give parallel coordinates.

    `paired` draws `Sweep.differences` in place of the scores. `metric` can also be `loss`, on validation.
    """
    plan, score = sweep.plan, sweep.score_named(metric)
    seeds, table = sweep.seed_table(), sweep.table(score.key)
    splits = [name for name in _COLOURS if f"{name}_{score.key}" in seeds]
    if split not in splits:
        raise SettingsError(unknown("split", split, splits))
    grid, note = plan.crossed and len(plan.vary) > 1, ""
    if grid:
        seeds, note = _even(seeds, f"{split}_{score.key}")
    title = f"{score.name}, less the preset's" if paired else score.name
    for name in splits:
        column = f"{name}_{score.key}"
        if paired:
            found = sweep.differences(score.key, name)
            own = seeds.pivot(index="point", columns="seed", values=column)
            seeds[column] = (own - own.loc[found["reference"]].to_numpy()).to_numpy().ravel()
            start = plan.points[found["reference"].iloc[0]]
            title = title if start.spec.settings == plan.base.settings else f"{score.name}, less the first point's"
        by_point = seeds.groupby("point")[column]
        table[column] = by_point.mean()
        table[f"{column}_sd"] = found["high"] - found["difference"] if paired else by_point.std()

    if grid and len(plan.vary) == 2:
        drawn = _heatmap(table, plan.vary, f"{split}_{score.key}", score, paired)
        return drawn.update_layout(legend_title_text=f"{split} {title}{note}.  ")
    if grid:
        return _parallel(table.dropna(subset=f"{split}_{score.key}"), plan.vary, f"{split}_{score.key}", split, score)
    keys = list(plan.vary) or ["seeds"]
    curves = {key: [n for n, point in enumerate(plan.points) if key in point.labels or not plan.vary] for key in keys}
    names = {key: [as_typed(plan.points[n].labels.get(key, "")) for n in rows] for key, rows in curves.items()}
    drawn = _curve_grid(table, seeds, curves, names, score).update_yaxes(title=title)
    if paired:
        drawn.update_layout(legend_title_text="Bands are 95% intervals.  ")
        drawn.update_yaxes(zeroline=True, zerolinecolor=GREY, tickformat=score.axis_format(2))
    return drawn


def _even(seeds: pd.DataFrame, column: str) -> tuple[pd.DataFrame, str]:
    """Only the seeds that every filled cell has, so that the cells of a part-filled grid can be compared."""
    done = seeds.pivot(index="point", columns="seed", values=column).notna()
    shared = done[done.any(axis=1)].all()
    if not shared.any() or not done.any(axis=None):  # failures have left none, so the commonest seed stands alone
        shared = pd.Series(done.columns == done.sum().idxmax(), done.columns)
    even = seeds.assign(**{column: seeds[column].where(seeds["seed"].map(shared))})
    return even, f", over {shared.sum()} of {len(shared)} seeds in every cell"


def figure_4(reproduction: "Sweep", dataset: str, metric: str = "micro_f1") -> go.Figure:
    """From `hn.reproduce("sensitivity")`, whose rows are named KEY=VALUE."""
    curves: dict[str, list[int]] = {}
    names: dict[str, list[str]] = {}
    for number, point in enumerate(reproduction.plan.points):
        if point.spec.dataset == dataset:
            key, _, value = point.labels["row"].partition("=")
            curves.setdefault(key, []).append(number)
            names.setdefault(key, []).append(value)
    if not curves:
        raise SettingsError(unknown("data set", dataset, {point.spec.dataset for point in reproduction.plan.points}))
    return _curve_grid(reproduction.table(), reproduction.seed_table(), curves, names, SCORES[metric])


def _curve_grid(
    table: pd.DataFrame, seeds: pd.DataFrame, curves: dict[str, list[int]], names: dict[str, list[str]], score: Score
) -> go.Figure:
    """One panel for each of `curves`, which lists its rows of `table`; `names` has their labels."""
    columns = min(2, len(curves))
    rows = -(-len(curves) // columns)
    drawn = make_subplots(
        rows, columns, figure=figure([], 380 if rows == 1 else 290 * rows), vertical_spacing=0.3 / rows
    )
    named: set[str] = set()
    for place, (title, points) in enumerate(curves.items()):
        at = {"row": place // columns + 1, "col": place % columns + 1}
        traces = _curve(table.iloc[points], seeds[seeds["point"].isin(points)], score)
        for trace in traces:
            trace.showlegend = bool(trace.name) and trace.name not in named
            named.add(trace.name)
        drawn.add_traces(traces, at["row"], at["col"])
        ticks = {"tickvals": list(range(len(points))), "ticktext": [text(name, 24) for name in names[title]]}
        drawn.update_xaxes(title=text(title), range=[-0.4, len(points) - 0.6], zeroline=False, **ticks, **at)
        drawn.update_yaxes(title=score.name, tickformat=score.axis_format(), **at)
    return drawn


def _curve(points: pd.DataFrame, seeds: pd.DataFrame, score: Score) -> list[go.Scatter]:
    """The values are spaced evenly, as on their slider."""
    x, place = np.arange(len(points)), points.index.get_indexer(seeds["point"])
    traces, exact, metric = [], score.axis_format(2), score.key
    colours = {split: colour for split, colour in _COLOURS.items() if f"{split}_{metric}" in seeds}
    for split, colour in colours.items():
        mean, spread = (points[f"{split}_{metric}{part}"].to_numpy(float) for part in ("", "_sd"))
        shared: dict[str, Any] = {"legendgroup": split, "marker_color": colour}
        traces += [
            band(x, mean, spread, colour).update(legendgroup=split),
            go.Scatter(
                x=place, y=seeds[f"{split}_{metric}"], mode="markers", marker_size=5, opacity=0.55, text=seeds["seed"],
                hovertemplate=f"{split}, seed %{{text}}: %{{y:{exact}}}<extra></extra>", **shared,
            ),
            go.Scatter(
                x=x, y=mean, name=split, mode="lines+markers", marker_size=8, line_color=colour, text=points["seeds"],
                hovertemplate=f"{split}, mean of %{{text}}: %{{y:{exact}}}<extra></extra>", **shared,
            ),
        ]  # fmt: skip
    validation = points[f"validation_{metric}"].to_numpy(float)
    scored = points[[f"{split}_{metric}" for split in colours]].to_numpy(float)
    floor = np.full(len(x), np.nanmin(scored) if np.isfinite(scored).any() else 0)
    marks = (
        ("best by validation", points["best"].to_numpy(bool), validation, "star", ACCENT, 18),
        ("failed", points["failed"].to_numpy() > 0, floor, "x", ALARM, 12),
    )
    for name, chosen, y, symbol, colour, size in marks:
        if chosen.any():
            marker = {"symbol": symbol, "color": colour, "size": size}
            traces.append(
                go.Scatter(x=x[chosen], y=y[chosen], name=name, mode="markers", marker=marker, hoverinfo="name")
            )
    return traces


def _heatmap(table: pd.DataFrame, vary: dict[str, list[Any]], column: str, score: Score, signed: bool) -> go.Figure:
    (down, rows), (across, columns) = vary.items()
    shape = len(rows), len(columns)
    values = pd.DataFrame(
        table[column].to_numpy(float).reshape(shape), list(map(as_typed, rows)), list(map(as_typed, columns))
    )
    scale = {"colorscale": SEQUENTIAL, "reversescale": score.lower_is_better}
    drawn = table_heatmap(values, scale, "+z" * signed + (".2%" if score.percent else ".4g"), across, down)
    for row, place in np.argwhere(table["best"].to_numpy(bool).reshape(shape)):
        box = {"x0": place - 0.5, "x1": place + 0.5, "y0": row - 0.5, "y1": row + 0.5}
        drawn.add_shape(
            type="rect", line={"color": CONTRAST, "width": 4}, name="best by validation", showlegend=True, **box
        )
    for row, place in np.argwhere(table["failed"].to_numpy().reshape(shape) > 0):
        drawn.add_annotation(x=place, y=row + 0.3, text="failed", showarrow=False, font_color=ALARM)
    return drawn.update_layout(legend={"y": 0, "yanchor": "top"}, showlegend=True)


def _parallel(table: pd.DataFrame, vary: dict[str, list[Any]], column: str, title: str, score: Score) -> go.Figure:
    axes: list[dict[str, Any]] = [
        {
            "label": text(key),
            "values": [values.index(value) for value in table[key]],
            "range": [0, max(1, len(values) - 1)],
            "tickvals": list(range(len(values))),
            "ticktext": [text(as_typed(value)) for value in values],
        }
        for key, values in vary.items()
    ]
    axes.append({"label": title, "values": table[column], "tickformat": score.axis_format()})
    lines = go.Parcoords(dimensions=axes, line={"color": table[column].map(score.merit), "colorscale": SEQUENTIAL})
    return figure([lines], 380, margin={"l": 50, "r": 50, "t": 60, "b": 20})


def search_progress(search: "Search") -> go.Figure:
    """Each trial's validation score, and the best so far."""
    table = search.table()
    finished = table[table["status"] == "finished"]
    so_far = finished["validation"].cummin() if search.score.lower_is_better else finished["validation"].cummax()
    best = {"mode": "lines", "line": {"shape": "hv", "color": CONTRAST}}
    traces = [go.Scatter(x=finished["trial"], y=so_far, name="best so far", **best)]
    for status, colour, symbol in (("finished", ACCENT, "circle"), ("pruned", GREY, "x-thin-open")):
        rows, marker = table[table["status"] == status], {"color": colour, "symbol": symbol, "size": 8}
        traces.append(go.Scatter(x=rows["trial"], y=rows["validation"], name=status, mode="markers", marker=marker))
    y_axis = {"title": f"validation {search.score.name}", "tickformat": search.score.axis_format()}
    return figure(traces, 340, xaxis={"title": "trial", "range": [0.5, search.plan.trials + 0.5]}, yaxis=y_axis)


def importances(search: "Search") -> go.Figure:
    shares = search.importances()
    bars = go.Bar(x=list(shares.values()), y=categories(shares), orientation="h", marker_color=ACCENT)
    return figure([bars], 340, xaxis={"title": "importance", "tickformat": ".0%"}, yaxis={"autorange": "reversed"})


def parallel_coordinates(search: "Search") -> go.Figure:
    """One line for each finished trial."""
    table = search.table()
    return _parallel(table[table["status"] == "finished"], search.plan.vary, "validation", "validation", search.score)
