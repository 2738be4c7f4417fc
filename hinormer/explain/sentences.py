"""Plain sentences about one prediction, made from its numbers. They are text: a face must not render them as markup."""

import pandas as pd

from hinormer.tasks.base import Task

# An effect below this share of the largest is not worth a mention.
_NOTABLE = 0.15


def reasons(task: Task, ranking: pd.DataFrame, margin: float, margin_alone: float, focus: str) -> list[str]:
    said = []
    if ranking.empty:
        return ["Its context holds no other node, so the prediction rests on its own token."]

    floor = max(_NOTABLE * ranking["effect"].abs().max(), 1e-6)
    helped, hurt = ranking[ranking["effect"] > floor].head(2), ranking[ranking["effect"] < -floor].tail(1)
    if len(helped):
        said.append(
            f"What spoke most for {focus}: {_listing(helped)}. Without {'the first' if len(helped) > 1 else 'it'}, "
            f"the {task.margin_name} of {task.margin_text(margin)} falls by "
            f"{task.margin_text(helped['effect'].iloc[0], change=True)}."
        )
    if len(hurt):
        said.append(f"It would be {task.margin_rises} without {_listing(hurt)}.")
    watched = ranking.nlargest(1, "attention")
    though = "" if watched.index[0] in helped.index else f", though it is not among those that did most for {focus}"
    said.append(
        f"The neighbour with the most attention, {watched['attention'].iloc[0]:.0%}, is {_listing(watched)}{though}."
    )
    said.append(f"With no context at all, its own token gives {a_margin(task, margin_alone)}.")
    return said


def shorten(name: str, most: int = 44) -> str:
    return name if len(name) <= most else name[: most - 1].rstrip() + "…"


def a_margin(task: Task, value: float) -> str:
    return f"a {task.margin_name} of {task.margin_text(value)}"


def _listing(rows: pd.DataFrame) -> str:
    names = [
        name if name.startswith(f"{kind} ") else f"the {kind} “{shorten(name)}”"
        for name, kind in zip(rows["name"], rows["type"], strict=True)
    ]
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"
