"""Widgets for a method's settings, generated from its settings class. The URL holds each as `set.KEY`."""

from collections.abc import Collection, Sequence
from typing import Any

import streamlit as st

from app import url
from app.components import controls, text
from hinormer.config import SettingInfo, Settings, as_typed
from hinormer.errors import SettingsError


def settings_form(
    settings: type[Settings], offered: Sequence[SettingInfo], base: dict[str, Any], varied: Collection[str] = ()
) -> dict[str, Any]:
    """The values that the visitor has moved away from `base`. Those that an experiment varies are not offered."""
    groups: dict[str, list[SettingInfo]] = {}
    for info in offered:
        if info.key not in varied:
            groups.setdefault(info.group, []).append(info)

    values = {}
    for tab, members in zip(st.tabs(list(groups)) if groups else (), groups.values(), strict=True):
        for first in range(0, len(members), 2):
            for column, info in zip(tab.columns(2, gap="large"), members[first : first + 2], strict=False):
                with column.container(key=f"setting-{info.key}"):
                    values[info.key] = _widget(settings, info, base[info.key])
                    st.caption(info.help)
    changes = {key: value for key, value in values.items() if value != base[key]}
    if changes:
        st.button("Back to the preset", icon=":material/undo:", type="tertiary", on_click=url.clear, args=("set.*",))
    return changes


def _widget(settings: type[Settings], info: SettingInfo, start: Any) -> Any:
    key = f"set.{info.key}"
    if info.kind == "switch":
        return controls.toggle(key, info.key, start)
    if info.kind == "text":
        return controls.line(key, info.key, start).lower()
    if info.kind == "choice":
        return controls.segments(key, info.key, info.options, start)
    # A run from the command line, or a link, may have a value between the slider's stops.
    try:
        linked = [settings.read(info.key, word) for word in url.get_all(key) or ()]
    except SettingsError as error:
        text.notice(str(error), error=True)
        linked = []
    url.fill(**{key: [*map(as_typed, linked)] or None})
    return controls.slider(key, info.key, info.stops(start, *linked), start)
