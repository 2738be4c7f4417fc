"""Plain sentences about one prediction, made from its numbers. They are text: a face must not render them as markup."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hinormer.explain.counterfactual import MOST_CHANGES, usual_value
from hinormer.explain.results import describe_nodes
from hinormer.explain.what_if import WhatIf
from hinormer.tasks.scores import number

if TYPE_CHECKING:
    from hinormer.explain.node import Explanation

# A reason below this share of the largest is not worth a mention.
_NOTABLE = 0.15


def largest(reasons: pd.DataFrame, count: int) -> pd.DataFrame:
    """The named reasons that weigh most, for or against."""
    named = reasons[reasons["kind"] != "rest"]
    return named.loc[named["contribution"].abs().nlargest(count).index]


def _in_words(reasons: pd.DataFrame) -> str:
    return listed([*map(reason_in_words, reasons.itertuples())])


def for_and_against(
    reasons: pd.DataFrame, subject: str, said: Callable[[pd.DataFrame], str] = _in_words
) -> tuple[str, pd.DataFrame]:
    """A sentence, and the reasons that it names on the side of the strongest."""
    named = largest(reasons, len(reasons))
    named = named[named["contribution"].abs() > max(_NOTABLE * named["contribution"].abs().max(), 1e-9)]
    if named.empty:
        return "Nothing that is known about it moves the prediction.", named
    helping, hurting = named[named["contribution"] > 0].head(3), named[named["contribution"] < 0]
    hurting = hurting.head(1 if len(helping) and helping.index[0] == named.index[0] else 3)
    pro, contra = said(helping), said(hurting)
    if not pro:
        return f"What speaks most against {subject}: {contra}.", hurting
    return f"What speaks most for {subject}: {pro}." + f" Against it: {contra}." * bool(contra), helping


def why(explanation: "Explanation", subject: str) -> list[str]:
    said, named = for_and_against(explanation.reasons, subject)
    nodes = named[named["kind"] == "node"]
    if nodes.empty or named["kind"].iloc[0] != "node":
        return [said, *_with_usual_value(explanation, named)]
    deletions = (WhatIf(without_nodes=[pair]) for pair in zip(nodes["type"], nodes["id"], strict=True))
    without = explanation.under(reduce(WhatIf.plus, deletions, explanation.changes))
    which = f"those {'two' if len(nodes) == 2 else 'three'}" if len(nodes) == len(named) > 1 else ""
    which = which or listed([*map(reason_in_words, nodes.itertuples())])
    return [said, f"Without {which}, {explanation.in_brief(without)}."]


def _with_usual_value(explanation: "Explanation", named: pd.DataFrame) -> list[str]:
    """What follows if the first of the `named` reasons, a column, had the value that is usual for it."""
    if (
        named.empty
        or named["how"].iloc[0] != "its own"
        or (value := usual_value(explanation, named["id"].iloc[0])) is None
    ):
        return []
    column = named["id"].iloc[0]
    if value == named["value"].iloc[0]:
        return []
    changed = explanation.under(explanation.changes.plus(WhatIf(values={column: value})))
    return [f"With the usual {shorten(column)}, {value_in_words(value)}, {explanation.in_brief(changed)}."]


def reason_in_words(row: Any) -> str:
    """Of a row of reasons."""
    name, value = shorten(row.name), value_in_words(row.value)
    if row.kind == "node":
        label = f", whose label is {value}" * (row.value is not None)
        return (name if name.startswith(f"{row.type} ") else f"the {row.type} “{name}”") + label
    if row.kind == "rest":
        return name
    if row.how == "a word":
        return f"the word “{value}” in {name}"
    return f"{name} = {value}" if row.value is not None else f"its {name}" if row.how != "its links" else f"the {name}"


def changes_in_words(explanation: "Explanation") -> str:
    """Its changes to the data, as in "without the venue “KDD” and with age = 40"."""
    edits, values, parts = explanation.scene.edits, explanation.changes.values, []

    def names(numbers: Sequence[int]) -> list[str]:
        table = describe_nodes(explanation.graph, np.array(numbers, int)).assign(kind="node", value=None)
        return [*map(reason_in_words, table.itertuples())]

    gone = names(sorted(edits.nodes)) + [
        f"the link between {' and '.join(names(link))}" for link in sorted(edits.links)
    ]
    parts += [f"without {listed(gone)}"] * bool(gone)
    parts += [
        f"with {listed([f'{shorten(str(name))} = {value_in_words(value)}' for name, value in values.items()])}"
    ] * bool(values)
    return " and ".join(parts)


def counterfactual_in_words(explanation: "Explanation", found: "Explanation | None") -> str:
    if found is None:
        return f"No way was found to alter the prediction with {MOST_CHANGES} deletions or ordinary values."
    changes = changes_in_words(found)
    return f"{changes[:1].upper()}{changes[1:]}, {explanation.refocused.in_brief(found)}."


def value_in_words(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if value == round(value) and abs(value) < 10_000 else number(value)
    return "blank" if value is None else shorten(str(value))


def shorten(name: str, most: int = 44) -> str:
    return name if len(name) <= most else name[: most - 1].rstrip() + "…"


def listed(names: Sequence[str]) -> str:
    return "".join(names) if len(names) < 2 else f"{', '.join(names[:-1])} and {names[-1]}"
