"""Whether a setting matters: each point of a sweep against the settings that it starts from, seed by seed.

A seed draws the validation set, so scores differ more between seeds than between points. Pairing removes that.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from hinormer.errors import SettingsError
from hinormer.experiments.grids import describe
from hinormer.tasks.scores import Score
from hinormer.workspace.experiments import Plan

LEVEL = 0.95


def half_width(differences: np.ndarray, tests: int = 1) -> float:
    """Of Student's interval for their mean, widened by Bonferroni's rule to hold for `tests` such means at once."""
    if (count := len(differences)) < 2:
        return np.nan
    return stdtrit(count - 1, 1 - (1 - LEVEL) / (2 * tests)) * differences.std(ddof=1) / np.sqrt(count)


def _curves(plan: Plan) -> dict[tuple[str, ...], tuple[list[int], int]]:
    """By the settings that it varies: each curve's points, and the one that the others are set against."""
    curves = {}
    for keys in dict.fromkeys(tuple(point.labels) for point in plan.points):
        own = [number for number, point in enumerate(plan.points) if tuple(point.labels) == keys]
        curves[keys] = own, next((n for n in own if plan.points[n].spec.settings == plan.base.settings), own[0])
    return curves


def paired(plan: Plan, seeds: pd.DataFrame, score: Score, split: str) -> pd.DataFrame:
    """From `Sweep.seed_table`, a row per point. `clear` says whether its difference holds up among its curve's."""
    if (column := f"{split}_{score.key}") not in seeds:
        raise SettingsError(f"A sweep has no {score.name} on '{split}'. Ask for it on validation.")
    scores = seeds.pivot(index="point", columns="seed", values=column)
    rows: dict[int, dict[str, Any]] = {}
    for points, reference in _curves(plan).values():
        for point in points:
            own = (scores.loc[point] - scores.loc[reference]).dropna().to_numpy()
            mean, margin = own.mean() if len(own) else np.nan, half_width(own)
            clear = abs(mean) > half_width(own, max(1, len(points) - 1))
            rows[point] = {"reference": reference, "seeds": len(own), "difference": mean, "low": mean - margin}
            rows[point] |= {"high": mean + margin, "clear": bool(clear)}
    return pd.DataFrame.from_dict(rows, orient="index").sort_index()


def verdicts(plan: Plan, seeds: pd.DataFrame, score: Score) -> list[str]:
    """A sentence for each curve, from validation alone."""
    table, lines = paired(plan, seeds, score, "validation"), []
    unit, name = " points" * score.percent, f"validation {score.name}"
    for keys, (points, reference) in _curves(plan).items():
        others = table.loc[[point for point in points if point != reference]]
        if not keys or others.empty:
            continue
        what, start = " with ".join(keys), describe(plan.points[reference].labels)
        tested, clear = others[others["seeds"] > 1], others[others["clear"]]
        if tested.empty:
            lines.append(f"To tell whether {what} matters takes two finished seeds or more.")
        elif clear.empty:
            low, high = (score.cell(value, "+") for value in (tested["low"].min(), tested["high"].max()))
            lines.append(
                f"No clear sign that {what} matters: against {start}, no change in {name} stands out among "
                f"{len(tested)} tried, with {tested['seeds'].max()} seeds. Intervals run from {low} to {high}{unit}."
            )
        else:
            merit = clear["difference"].map(score.merit)
            better = merit.max() > 0
            row = clear.loc[point := merit.idxmax() if better else merit.idxmin()]
            change, low, high = (score.cell(row[key], "+") for key in ("difference", "low", "high"))
            lines.append(
                f"{what} matters: {describe(plan.points[point].labels)} is {'better' if better else 'worse'} than "
                f"{start}, by {change}{unit} of {name} ({LEVEL:.0%} interval {low} to {high}, {row['seeds']} seeds)."
                + " No value is clearly better."
                * (not better)
            )
    return lines
