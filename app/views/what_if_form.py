"""The controls that change the data or the model for one prediction."""

from collections.abc import Iterable
from itertools import product
from typing import TYPE_CHECKING, Any

import streamlit as st

from app import url
from app.components import controls
from hinormer.errors import RunError
from hinormer.explain import counterfactual_in_words, overview, shorten

if TYPE_CHECKING:
    from hinormer.explain import Explanation

_MOST_NODES = 200
_STOPS = {
    "beta": (0, 0.1, 0.2, 0.5, 1, 2, 4, 8, 16),
    "temperature": (0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10),
}
_HELP = {"beta": "The weight of the relation bias.", "temperature": "Lower makes attention sharper."}


def what_if_form(explanation: "Explanation") -> dict[str, Any]:
    """The arguments for `Explanation.what_if`. Empty if nothing is changed."""
    settings = explanation.results.run.spec.settings
    # The button stands above the lists, which change their height as they lose the focus.
    title = st.container(horizontal=True, vertical_alignment="center")
    title.subheader("What if…", anchor=False, help="Changes this one prediction, with no retraining.")
    subject = explanation.results.run.id, explanation.index
    controls.action("Find a change that alters it", subject, lambda: _counterfactual(explanation), width="stretch")
    changes = _data_changes(explanation)
    st.caption("The rest changes the model, and not the data.")
    for name, stops in _STOPS.items():
        trained, unused = settings[name], name == "beta" and not settings["relation_encoder"]
        value = controls.slider(
            name, name, sorted({trained, *map(float, stops)}), trained, help=_HELP[name], disabled=unused
        )
        if value != trained:
            changes[name] = value

    tokens = explanation.tokens[1:]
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
        if chosen := controls.several(key, f"Hide these {name}", options, (), describe, placeholder="None"):
            changes[key] = [heads[word] for word in chosen] if name == "heads" else chosen
    title.button("Undo all", type="tertiary", on_click=url.clear, args=url.WHAT_IF, disabled=not changes)
    if changes:
        url.mention("what", "if")
    return changes


def _words(nodes: Iterable[Any]) -> list[str]:
    return [f"{kind}:{node}" for kind, node in nodes]


def _data_changes(explanation: "Explanation") -> dict[str, Any]:
    graph, changes = explanation.graph, dict[str, Any]()
    lists = {
        "without_nodes": ("Delete these nodes", explanation.nearby(_MOST_NODES)),
        "without_links": ("Cut its links to", overview.neighbours(graph, explanation.about[0], _MOST_NODES)),
    }
    for key, (label, table) in lists.items():
        nodes = {f"{row.type}:{row.id}": (row.type, row.id) for row in table.itertuples()}
        names = dict(zip(nodes, (f"{shorten(row.name, 40)} ({row.type})" for row in table.itertuples()), strict=True))
        for word in url.get_all(key) or ():  # a link or a counterfactual may name any node
            for kind in (kind for kind in graph.type_names if word not in nodes and word.startswith(f"{kind}:")):
                nodes[word] = kind, word.removeprefix(f"{kind}:")
        if chosen := controls.several(key, label, nodes, (), lambda w: names.get(w, w), placeholder="None"):  # noqa: B023
            changes[key] = [nodes[word] for word in chosen]

    current = explanation.values
    if current and (
        column := controls.select("column", "Change a value", current, None, placeholder="Choose a column")
    ):
        now = current[column]
        controls.line(f"value.{column}", "New value", placeholder="" if now is None else f"now {now}")
    if values := {key.removeprefix("value."): url.get(key) for key in url.keys("value.*")}:
        changes["values"] = values
    return changes


def _counterfactual(explanation: "Explanation") -> None:
    if (found := explanation.counterfactual()) is None:
        raise RunError(counterfactual_in_words(explanation, None))
    url.clear(*url.WHAT_IF)
    values = {f"value.{name}": str(value) for name, value in found.changes.values.items()}
    url.update(without_nodes=_words(found.changes.without_nodes) or None, **values)


def set_node(explanation: "Explanation", position: int, removed: bool) -> None:
    """Delete the node at a position, or put it back. Of a type that was hidden whole, the others stay away."""
    changes, numbers, tokens = explanation.changes, explanation.numbers, explanation.tokens
    (word,), deleted = _words([tokens.loc[position, ["type", "id"]]]), _words(changes.without_nodes)
    if removed:
        url.update(without_nodes=[*deleted, word], token=None)
        return
    hidden, without_types, kind = {*changes.without_tokens}, [*changes.without_types], tokens["type"][position]
    if kind in without_types:
        without_types.remove(kind)
        hidden |= {*tokens.index[1:][tokens["type"][1:] == kind]}
    left = sorted(own for own in hidden if numbers[own] != numbers[position])
    deleted = [own for own in deleted if own != word]
    url.update(
        without_tokens=[*map(str, left)] or None, without_types=without_types or None, without_nodes=deleted or None
    )
