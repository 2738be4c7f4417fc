"""Plain sentences about one prediction, made from its numbers. They are text: a face must not render them as markup."""

from typing import TYPE_CHECKING

import pandas as pd

if TYPE_CHECKING:
    from hinormer.explain.node import Explanation

# An effect below this share of the largest is not worth a mention.
_NOTABLE = 0.15


def describe(explanation: "Explanation") -> list[str]:
    return [explanation.verdict(), *reasons(explanation, explanation.task.subject(explanation.focus))]


def reasons(explanation: "Explanation", focus: str) -> list[str]:
    said, ranking, task = [], explanation.ranking, explanation.task
    if ranking.empty:
        return ["Its context holds no other node, so the prediction rests on its own token."]

    floor = max(_NOTABLE * ranking["effect"].abs().max(), 1e-6)
    helped, hurt = ranking[ranking["effect"] > floor].head(2), ranking[ranking["effect"] < -floor].tail(1)
    if len(helped):
        said.append(
            f"What spoke most for {focus}: {_listing(helped)}. Without {'the first' if len(helped) > 1 else 'it'}, "
            f"the {task.margin_name} of {task.margin_text(explanation.margin)} falls by "
            f"{task.margin_text(helped['effect'].iloc[0], change=True)}."
        )
    if len(hurt):
        said.append(f"It would be {task.margin_rises} without {_listing(hurt)}.")
    watched = ranking.nlargest(1, "attention")
    though = "" if watched.index[0] in helped.index else f", though it is not among those that did most for {focus}"
    said.append(
        f"The neighbour with the most attention, {watched['attention'].iloc[0]:.0%}, is {_listing(watched)}{though}."
    )
    said.append(f"With no context at all, its own token gives {_margin(explanation, explanation.margin_alone)}.")
    return said


def what_remains(explanation: "Explanation") -> str:
    """What the tokens that a what-if removed still contribute."""
    settings, removed = explanation.model.settings, explanation.tokens[explanation.removed]
    if removed.empty:
        return ""
    reach = 0 if settings.structure_encoder == "none" else settings.structure_hops
    routes = [f"the structure encoder ({reach} hops)"] if reach else []
    if settings.neighbour_labels:
        routes.append(f"neighbours' labels ({settings.label_hops} hops)")
        reach = max(reach, settings.label_hops)
    if not routes:
        return "This run has no structure encoder, so a removed token's features no longer reach the prediction."
    nodes = removed.drop_duplicates(["type", "id"])
    return (
        f"Removing a token only hides it from attention. {(nodes['hop'] <= reach).sum()} "
        f"of the {len(nodes)} removed nodes "
        f"are near enough to be mixed into the target's own token through {' and '.join(routes)}. "
        f"That token alone gives {_margin(explanation, explanation.margin_alone)}; with the remaining context it is "
        f"{explanation.task.margin_text(explanation.margin)}."
    )


def shorten(name: str, most: int = 44) -> str:
    return name if len(name) <= most else name[: most - 1].rstrip() + "…"


def _margin(explanation: "Explanation", value: float) -> str:
    return f"a {explanation.task.margin_name} of {explanation.task.margin_text(value)}"


def _listing(rows: pd.DataFrame) -> str:
    names = [
        name if name.startswith(f"{kind} ") else f"the {kind} “{shorten(name)}”"
        for name, kind in zip(rows["name"], rows["type"], strict=True)
    ]
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"
