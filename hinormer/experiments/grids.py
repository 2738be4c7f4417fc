"""Planning a sweep. Every mistake is found here, before anything trains."""

import itertools
import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

from hinormer.config import Settings, as_typed, ordered
from hinormer.errors import SettingsError
from hinormer.experiments.experiment import MAX_RUNS
from hinormer.training.specs import changed, check_seed, method_of
from hinormer.workspace.experiments import Plan, Point
from hinormer.workspace.records import Spec

Vary = Mapping[str, Iterable[Any]]

FIGURE_4: dict[str, list[Any]] = {
    "layers": [1, 2, 3, 4],
    "context_size": [10, 20, 50, 100, 200],
    "hidden_dim": [32, 64, 128, 256],
    "beta": [0.0, 0.1, 0.2, 0.5, 1.0, 2.0],
}
"""The settings of the paper's Figure 4, over about the ranges that its Appendix C gives."""


def seeds_from(first: int, repeat: int) -> list[int]:
    if not isinstance(repeat, Integral) or not 1 <= repeat <= MAX_RUNS:
        raise SettingsError(f"repeat must be a whole number from 1 to {MAX_RUNS:,}, not {repeat!r}.")
    check_seed(first + repeat - 1)
    return list(range(first, first + repeat))


def check_size(points: int, seeds: int) -> None:
    if points * seeds > MAX_RUNS:
        raise SettingsError(
            f"That is {points * seeds:,} runs, and the limit is {MAX_RUNS:,}. Use fewer values or seeds, or a search."
        )


def read_values(settings: type[Settings], vary: Vary) -> dict[str, list[Any]]:
    """Each setting's values as its own type, once each and in order."""
    values = {}
    for key, given in vary.items():
        if key == "seed":
            raise SettingsError("The seed is not a setting. To try several, use repeat.")
        if isinstance(given, str) or not isinstance(given, Iterable):
            raise SettingsError(f"Give the values of {key} as a list, not as {given!r}.")
        listed = list(itertools.islice(given, MAX_RUNS + 1))
        if not 1 <= len(listed) <= MAX_RUNS:
            raise SettingsError(f"Give from 1 to {MAX_RUNS:,} values for {key}.")
        values[key] = ordered(settings.read(key, value) for value in listed)
    return values


def check_apart(vary: Iterable[str], fixed: Iterable[str]) -> None:
    if both := sorted({*vary} & {*fixed}):
        raise SettingsError(f"{both[0]} is both set and varied. Do one of the two.")


def start_of(settings: type[Settings], preset: str, vary: Vary, fixed: Mapping[str, Any]) -> dict[str, Any]:
    """Nothing, unless the `fixed` settings are valid only together with the varied ones. Then their first values."""
    values = read_values(settings, vary)
    try:
        settings.resolve(preset.strip().lower(), "", fixed)
    except SettingsError:
        return {key: listed[0] for key, listed in values.items()}
    return {}


def combinations(vary: Mapping[str, list[Any]], crossed: bool, seeds: int) -> list[dict[str, Any]]:
    if not crossed and vary:
        check_size(sum(map(len, vary.values())), seeds)
        return [{key: value} for key, values in vary.items() for value in values]
    check_size(math.prod(map(len, vary.values())), seeds)
    return [dict(zip(vary, values, strict=True)) for values in itertools.product(*vary.values())]


def point_at(base: Spec, changes: dict[str, Any]) -> Point:
    try:
        return Point(changes, changed(base, changes))
    except SettingsError as error:
        raise SettingsError(f"With {describe(changes)}: {error}") from None


def plan_sweep(base: Spec, vary: Vary, repeat: int, crossed: bool = True) -> Plan:
    values, seeds = read_values(method_of(base).settings, vary), seeds_from(base.seed, repeat)
    points = [point_at(base, changes) for changes in combinations(values, crossed, len(seeds))]
    return Plan("sweep", base, points, seeds, values, crossed or len(values) < 2)


def figure_4(base: Spec) -> dict[str, list[Any]]:
    """What to vary, one setting at a time. The value that `base` has is on each curve."""
    movable = {info.key for info in method_of(base).settings.describe() if len(info.options) > 1}
    return {key: ordered([*values, base.settings[key]]) for key, values in FIGURE_4.items() if key in movable}


def widened(plan: Plan, vary: Vary, repeat: int | None) -> Plan:
    """With more values, settings or seeds. A new setting keeps the value that it had, so no point is lost."""
    if plan.kind != "sweep":
        raise SettingsError(f"Only a sweep can be widened. For more seeds, run `hinormer reproduce {plan.kind}` again.")
    values = dict(plan.vary)
    for key, more in read_values(method_of(plan.base).settings, vary).items():
        values[key] = [*values.get(key, [plan.base.settings[key]]), *more]
    repeat = max(len(plan.seeds), repeat or 0)
    return replace(plan_sweep(plan.base, values, repeat, plan.crossed), created=plan.created)


def describe(labels: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={as_typed(value)}" for key, value in labels.items())
