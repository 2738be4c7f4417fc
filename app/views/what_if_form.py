"""The controls that change one forward pass."""

from typing import TYPE_CHECKING, Any

import streamlit as st

from hinormer.explain import shorten

if TYPE_CHECKING:
    from hinormer.explain import Explanation

_STOPS = {
    "beta": (0, 0.1, 0.2, 0.5, 1, 2, 4, 8, 16),
    "temperature": (0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10),
}
_HELP = {"beta": "The weight of the relation bias.", "temperature": "Lower makes attention sharper."}


def _key(explanation: "Explanation", name: str) -> str:
    """Settings stay from node to node, so that they can be compared. Removed tokens belong to one node."""
    node = explanation.index if name == "tokens" else ""
    return f"what-if {name} {explanation.results.run.id} {node} {st.session_state.get('what-if resets', 0)}"


def what_if_form(explanation: "Explanation") -> dict[str, Any]:
    """The arguments for `Explanation.what_if`. Empty if nothing is changed."""
    settings, changes = explanation.results.run.spec.settings, {}
    st.subheader("What if…", anchor=False, help="Changes this one prediction, with no retraining.")
    for name, stops in _STOPS.items():
        trained = settings[name]
        value = st.select_slider(
            name, sorted({trained, *map(float, stops)}), trained, "{:g}".format, _key(explanation, name), _HELP[name],
            disabled=name == "beta" and not settings["relation_encoder"],
        )  # fmt: skip
        if value != trained:
            changes[name] = value

    tokens = explanation.ranking
    labels = {position: f"{shorten(name, 40)} (#{position})" for position, name in tokens["name"].items()}
    heads = [(layer, head) for layer in range(settings["layers"]) for head in range(settings["heads"])]
    choices: dict[str, tuple[list[Any], Any]] = {
        "tokens": (list(labels), labels.get),
        "types": (explanation.graph.type_names, str),
        "heads": (heads, lambda pair: f"layer {pair[0] + 1}, head {pair[1] + 1}"),
    }
    for name, (options, describe) in choices.items():
        if chosen := st.multiselect(
            f"Without these {name}", options, format_func=describe, key=_key(explanation, name), placeholder="None"
        ):
            changes[f"without_{name}"] = chosen
    if changes:
        st.button("Undo all", icon=":material/undo:", on_click=_reset)
    return changes


def toggle_token(explanation: "Explanation", position: int) -> None:
    """Remove the node at a position, or put it back. For a button's `on_click`."""
    first, key = int((explanation.numbers == explanation.numbers[position]).argmax()), _key(explanation, "tokens")
    st.session_state[key] = sorted({*st.session_state.get(key, [])} ^ {first})


def _reset() -> None:
    st.session_state["what-if resets"] = st.session_state.get("what-if resets", 0) + 1
