"""Widgets for a method's settings, generated from its settings class."""

from typing import Any

import streamlit as st

from hinormer.config import SettingInfo, Settings, as_typed


def settings_form(
    settings: type[Settings], preset: str, dataset: str, page: str, asked: dict[str, str], task: str
) -> dict[str, Any]:
    """The values that the visitor has moved away from the preset's."""
    base = settings.resolve(preset, dataset, asked, task).model_dump()
    # A preset with other values gets widgets of its own, and so does each reset.
    scope = f"{page} {hash(tuple(base.items()))} {st.session_state.get('resets', 0)}"
    groups: dict[str, list[SettingInfo]] = {}
    for info in settings.describe():
        if info.key != "links" and (asked or info.group != "Links"):
            groups.setdefault(info.group, []).append(info)

    values = {}
    for tab, members in zip(st.tabs(list(groups)), groups.values(), strict=True):
        for first in range(0, len(members), 2):
            for column, info in zip(tab.columns(2, gap="large"), members[first : first + 2], strict=False):
                with column.container(key=f"setting-{info.key}"):
                    values[info.key] = _widget(info, base[info.key], f"{info.key} {scope}")
                    st.caption(info.help)
    changes = {key: value for key, value in values.items() if value != base[key]}
    if changes:
        st.button("Back to the preset", icon=":material/undo:", type="tertiary", on_click=_reset)
    return asked | changes


def _reset() -> None:
    st.session_state["resets"] = st.session_state.get("resets", 0) + 1


def _widget(info: SettingInfo, start: Any, key: str) -> Any:
    shared: dict[str, Any] = {"label": info.key, "key": key, "persist_state": "session"}
    if info.kind == "switch":
        return st.toggle(value=start, **shared)
    if info.kind == "text":
        return st.text_input(value=start, **shared).strip().lower()
    if info.kind == "choice":
        return st.segmented_control(options=info.options, default=start, required=True, **shared)
    by_label = {as_typed(value): value for value in info.stops(start)}
    return by_label[st.select_slider(options=list(by_label), value=as_typed(start), **shared)]
