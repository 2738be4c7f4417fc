"""Plain sentences about one prediction, made from its numbers. They are text: a face must not render them as markup."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hinormer.datasets.tables.decoding import NAMELESS
from hinormer.explain.counterfactual import MOST_CHANGES, usual_value
from hinormer.explain.results import describe_nodes
from hinormer.explain.what_if import WhatIf
from hinormer.tasks.scores import number

Explanation = Any
"""That of `hinormer.explain.node`, which imports this module."""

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
    named = largest(_without_nameless(reasons), len(reasons))
    named = named[named["contribution"].abs() > max(_NOTABLE * named["contribution"].abs().max(), 1e-9)]
    if named.empty:
        return "Nothing that is known about it moves the prediction.", named
    helping, hurting = named[named["contribution"] > 0].head(3), named[named["contribution"] < 0]
    hurting = hurting.head(1 if len(helping) and helping.index[0] == named.index[0] else 3)
    pro, contra = said(helping), said(hurting)
    if not pro:
        return f"What speaks most against {subject}: {contra}.", hurting
    return f"What speaks most for {subject}: {pro}." + f" Against it: {contra}." * bool(contra), helping


def _without_nameless(reasons: pd.DataFrame) -> pd.DataFrame:
    """Feature 170 means nothing to a reader, so features without names count as one reason."""
    nameless = (reasons["kind"] == "column") & reasons["id"].astype(str).str.fullmatch(rf"{NAMELESS}\d+")
    if not nameless.any():
        return reasons
    total = reasons["contribution"][nameless | reasons["name"].astype(str).str.endswith(" other features")].sum()
    merged = reasons[nameless].head(1).assign(id="", name="own features", value=None, contribution=total)
    return pd.concat([reasons[~nameless], merged])


def why(explanation: Explanation, subject: str) -> list[str]:
    """The second sentence is a real what-if: on the strongest reason if that is a column, and else on the nodes."""
    said, named = for_and_against(explanation.reasons, subject)
    if named.empty:
        return [said]
    first, nodes = next(named.itertuples()), named[named["kind"] == "node"]
    usual = usual_value(explanation, first.id) if first.kind == "column" and first.id else None
    if usual is not None and usual != first.value:
        change = WhatIf(values={first.id: usual})
        opening = f"With the usual {shorten(first.id)}, {value_in_words(usual)}"
    elif len(nodes):
        change = WhatIf(without_nodes=nodes[["type", "id"]].to_numpy().tolist())
        names = listed([*map(reason_in_words, nodes.assign(value=None).itertuples())])
        opening = (
            f"Without the first {'two' if len(nodes) == 2 else 'three'}"
            if len(nodes) == len(named) > 1
            else f"Without {names}"
        )
    else:
        return [said]
    return [said, f"{opening}, {explanation.in_brief(explanation.under(explanation.changes.plus(change)))}."]


def reason_in_words(row: Any) -> str:
    """Of a row of reasons."""
    name, value = shorten(row.name), value_in_words(row.value)
    if row.kind == "node":
        label = f" (labelled {value})" * (row.value is not None)
        return (name if name.startswith(f"{row.type} ") else f"the {row.type} “{name}”") + label
    if row.kind == "rest":
        return name
    if row.how == "a word":
        return f"the word “{value}” in {name}"
    return f"{name} = {value}" if row.value is not None else f"its {name}" if row.how != "its links" else f"the {name}"


def changes_in_words(explanation: Explanation) -> str:
    """Its changes to the data, as in "without the venue “KDD” and with age = 40"."""
    edits, values, parts = explanation.scene.edits, explanation.changes.values, []

    def names(numbers: Sequence[int]) -> list[str]:
        table = describe_nodes(explanation.graph, np.array(numbers, int)).assign(kind="node", value=None)
        return [*map(reason_in_words, table.itertuples())]

    gone = [*dict.fromkeys(names(sorted(edits.nodes)))] + [
        f"the link between {' and '.join(names(link))}" for link in sorted(edits.links)
    ]
    parts += [f"without {listed(gone)}"] * bool(gone)
    parts += [
        f"with {listed([f'{shorten(str(name))} = {value_in_words(value)}' for name, value in values.items()])}"
    ] * bool(values)
    return " and ".join(parts)


def counterfactual_in_words(explanation: Explanation, found: Explanation) -> str:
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
