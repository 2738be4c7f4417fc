"""The controls that change one forward pass."""

from itertools import product
from typing import TYPE_CHECKING, Any

import streamlit as st

from app import url
from app.components import controls
from hinormer.explain import shorten

if TYPE_CHECKING:
    from hinormer.explain import Explanation

_STOPS = {
    "beta": (0, 0.1, 0.2, 0.5, 1, 2, 4, 8, 16),
    "temperature": (0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10),
}
_HELP = {"beta": "The weight of the relation bias.", "temperature": "Lower makes attention sharper."}


def what_if_form(explanation: "Explanation") -> dict[str, Any]:
    """The arguments for `Explanation.what_if`. Empty if nothing is changed."""
    settings, changes = explanation.results.run.spec.settings, {}
    # The button stands above the lists, which change their height as they lose the focus.
    title = st.container(horizontal=True, vertical_alignment="center")
    title.subheader("What if…", anchor=False, help="Changes this one prediction, with no retraining.")
    for name, stops in _STOPS.items():
        trained, unused = settings[name], name == "beta" and not settings["relation_encoder"]
        value = controls.slider(
            name, name, sorted({trained, *map(float, stops)}), trained, help=_HELP[name], disabled=unused
        )
        if value != trained:
            changes[name] = value

    tokens = explanation.ranking
    labels = {position: f"{shorten(name, 40)} (#{position})" for position, name in tokens["name"].items()}
    pairs = product(range(settings["layers"]), range(settings["heads"]))
    heads = {f"{layer + 1}.{head + 1}": (layer, head) for layer, head in pairs}
    choices: dict[str, tuple[list[Any], Any]] = {
        "tokens": (list(labels), labels.get),
        "types": (explanation.graph.type_names, str),
        "heads": (list(heads), lambda word: f"layer {word.replace('.', ', head ')}"),
    }
    for name, (options, describe) in choices.items():
        key = f"without_{name}"
        if chosen := controls.several(key, f"Without these {name}", options, (), describe, placeholder="None"):
            changes[key] = [heads[word] for word in chosen] if name == "heads" else chosen
    title.button("Undo all", type="tertiary", on_click=url.clear, args=url.WHAT_IF, disabled=not changes)
    if changes:
        url.mention("what", "if")
    return changes


def set_token(explanation: "Explanation", position: int, removed: bool) -> None:
    """Remove the node at a position, or put it back. Of a type that was removed whole, the others stay away."""
    numbers, types = explanation.numbers, explanation.tokens["type"]
    gone, without_types = {numbers[p] for p in explanation.changes.without_tokens}, [*explanation.changes.without_types]
    if not removed and types[position] in without_types:
        without_types.remove(types[position])
        gone |= {*numbers[types == types[position]]} - {numbers[0]}
    gone = gone | {numbers[position]} if removed else gone - {numbers[position]}
    firsts = sorted(int((numbers == number).argmax()) for number in gone)
    url.update(without_tokens=[*map(str, firsts)] or None, without_types=without_types or None)
