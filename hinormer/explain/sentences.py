"""Plain sentences about one prediction, made from its numbers. They are text: a face must not render them as markup."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hinormer.tasks.evaluation.metrics import decide

if TYPE_CHECKING:
    from hinormer.explain.base import BaseExplanation
    from hinormer.explain.node import Explanation

# An effect below this share of the largest is not worth a mention.
_NOTABLE = 0.15


def verdict(explanation: "BaseExplanation") -> str:
    node, chances = explanation.node, explanation.probabilities[explanation.focus]
    if [explanation.prediction] == list(chances["class"]):
        odds = _percent(chances["probability"].iloc[0])
    else:
        odds = " and ".join(f"{_percent(chance)} for {name}" for name, chance, _ in chances.to_numpy())
    truth = "It has no label." if pd.isna(node["label"]) else f"Its label is {node['label']}."
    said = f"{node['name']} is predicted as {explanation.prediction}, with a probability of {odds}."
    return " ".join([said, *_against_the_odds(explanation), truth])


def _against_the_odds(explanation: "BaseExplanation") -> list[str]:
    """Why, where the prediction is not what the probabilities alone would choose."""
    multilabel, table = explanation.graph.target.multilabel, explanation.probabilities
    names, chance = table["class"], table["probability"].to_numpy()
    predicted, likeliest = decide(np.stack([explanation.logits, chance - 0.5]), multilabel)
    if (predicted == likeliest).all():
        return []
    unlikely, passed_over = predicted & ~likeliest, likeliest & ~predicted
    said = [f"{name} is less likely than not." for name in names[unlikely & multilabel]]
    for name, value in zip(names[passed_over], chance[passed_over], strict=True):
        said.append(f"{name} is more likely{' than not' * multilabel}, at {_percent(value)}.")
    offsets = np.array(explanation.results.calibration.logit_offsets)
    if (offsets[unlikely] < (0 if multilabel else offsets[likeliest])).any():
        return [*said, "Predictions give rarer classes extra weight, so that fewer of their nodes are missed."]
    return [*said, "Probabilities are calibrated after training, which changes no prediction."]


def describe(explanation: "Explanation") -> list[str]:
    focus = " and ".join(explanation.probabilities["class"][explanation.focus])
    return [verdict(explanation), *reasons(explanation, focus)]


def reasons(explanation: "Explanation", focus: str) -> list[str]:
    said, ranking = [], explanation.ranking
    if ranking.empty:
        return ["Its context holds no other node, so the prediction rests on its own token."]

    floor = max(_NOTABLE * ranking["effect"].abs().max(), 1e-6)
    helped, hurt = ranking[ranking["effect"] > floor].head(2), ranking[ranking["effect"] < -floor].tail(1)
    if len(helped):
        said.append(
            f"What spoke most for {focus}: {_listing(helped)}. Without {'the first' if len(helped) > 1 else 'it'}, "
            f"the margin of {explanation.margin:.2f} falls by {helped['effect'].iloc[0]:.2g}."
        )
    if len(hurt):
        said.append(f"It would be surer without {_listing(hurt)}.")
    watched = ranking.nlargest(1, "attention")
    though = "" if watched.index[0] in helped.index else f", though it is not among those that did most for {focus}"
    said.append(
        f"The neighbour with the most attention, {watched['attention'].iloc[0]:.0%}, is {_listing(watched)}{though}."
    )
    said.append(f"With no context at all, its own token gives a margin of {explanation.margin_alone:.2f}.")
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
        f"That token alone gives a margin of {explanation.margin_alone:.2f}; with the remaining context it is "
        f"{explanation.margin:.2f}."
    )


def shorten(name: str, most: int = 44) -> str:
    return name if len(name) <= most else name[: most - 1].rstrip() + "…"


def _percent(chance: float) -> str:
    return "over 99%" if chance > 0.995 else "under 1%" if chance <= 0.005 else f"{chance:.0%}"


def _listing(rows: pd.DataFrame) -> str:
    names = [
        name if name.startswith(f"{kind} ") else f"the {kind} “{shorten(name)}”"
        for name, kind in zip(rows["name"], rows["type"], strict=True)
    ]
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"
