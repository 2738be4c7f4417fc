"""Widgets that show a key of the URL and change it, and buttons that know what they act on.

No widget is ever told a new value. Where the URL changes by another way, a new widget takes the old one's place, so
whatever the browser still sends for the old one cannot be taken for a choice.
"""

import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import pandas as pd
import streamlit as st

from app import url
from app.components import text
from hinormer.config import as_typed
from hinormer.errors import HinormerError

_T = TypeVar("_T")


@dataclass
class _Widget:
    key: str
    offers: object
    start: Any
    shows: Any


def _follow(
    key: str, offers: object, value: Any, words: Callable[[Any], url.Words], slot: str = ""
) -> tuple[Any, dict[str, Any]]:
    """The first value, and the key and callback, of a widget that shows `value`. `words` reads its state.

    A second widget for one key on a page needs a `slot` of its own.
    """
    widgets: dict[str, _Widget] = st.session_state.setdefault("widgets", {})
    widget = widgets.get(slot := slot or key)
    if not widget or widget.key not in st.session_state or (widget.offers, widget.shows) != (offers, url.get_all(key)):
        widget = widgets[slot] = _Widget(f"{key} {secrets.token_hex(4)}", offers, value, url.get_all(key))

    def changed() -> None:
        if widgets[slot] is widget:
            url.update(**{key: words(st.session_state[widget.key])})
            widget.shows = url.get_all(key)

    return widget.start, {"key": widget.key, "on_change": changed}


def _word(value: object) -> str:
    return value if isinstance(value, str) else as_typed(value)


def chosen(key: str, options: Iterable[_T], default: Iterable[_T] = ()) -> list[_T]:
    """The options that the URL names. Any other is said not to be there, and leaves the URL."""
    by_word, words = {_word(option): option for option in options}, url.get_all(key)
    if words is None:
        return list(default)
    known = [word for word in dict.fromkeys(words) if word in by_word]
    if unknown := [word for word in words if word not in by_word]:
        text.notice(f"The link asked for {key} '{', '.join(unknown)}', which is not on offer here.", error=True)
        url.fill(**{key: known or None})
        return chosen(key, by_word.values(), default)
    return [by_word[word] for word in known]


def _one(key: str, options: Iterable[Any], default: Any, describe: Callable[[Any], str]) -> tuple[Any, list, Any, dict]:
    """The value, and the options, first value and further arguments of its widget, which deals in the URL's words."""
    options = list(options)
    labels, found = {_word(option): describe(option) for option in options}, chosen(key, options)
    value = found[-1] if found else default
    shown = _word(value) if value in options else None
    start, linked = _follow(key, (labels, default), shown, lambda word: word)
    return value, list(labels), start, linked | {"format_func": labels.__getitem__}


def select(
    key: str, label: str, options: Iterable[_T], default: Any, describe: Callable[[_T], str] = _word, **more: Any
) -> _T:
    """With a `default` of None, it can be left empty."""
    value, words, start, linked = _one(key, options, default, describe)
    # Only a box that starts empty can be emptied, so such a box gets its first value through the session.
    if default is None and start is not None:
        st.session_state.setdefault(linked["key"], start)
    st.selectbox(label, words, None if default is None else words.index(start), **linked, **more)
    return value


def segments(
    key: str, label: str, options: Iterable[_T], default: _T, describe: Callable[[_T], str] = _word, **more: Any
) -> _T:
    value, words, start, linked = _one(key, options, default, describe)
    st.segmented_control(label, words, default=start, required=True, **linked, **more)
    return value


def radio(key: str, label: str, options: Iterable[_T], default: _T, describe: Callable[[_T], str] = _word) -> _T:
    value, words, start, linked = _one(key, options, default, describe)
    st.radio(label, words, words.index(start), **linked)
    return value


def slider(key: str, label: str, stops: Iterable[_T], default: _T, **more: Any) -> _T:
    value, words, start, linked = _one(key, stops, default, _word)
    st.select_slider(label, words, start, **linked, **more)
    return value


def toggle(key: str, label: str, default: bool = False, **more: Any) -> bool:
    value = (chosen(key, (False, True)) or [default])[-1]
    start, linked = _follow(key, default, value, _word)
    st.toggle(label, start, **linked, **more)
    return value


def tabs(key: str, labels: Sequence[str]) -> tuple[str, Any]:
    """The open tab's label, and its container."""
    value, words, start, linked = _one(key, labels, labels[0], str)
    return value, st.tabs(words, default=start, key=linked["key"], on_change=linked["on_change"])[words.index(value)]


def several(
    key: str,
    label: str,
    options: Iterable[_T],
    default: Sequence[_T] = (),
    describe: Callable[[_T], str] = _word,
    pills: bool = False,
    **more: Any,
) -> list[_T]:
    options = list(options)
    labels, values = {_word(option): describe(option) for option in options}, chosen(key, options, default)
    start, linked = _follow(key, (labels, default), [*map(_word, values)], lambda on: on if on or default else None)
    draw: Any = partial(st.pills, selection_mode="multi") if pills else st.multiselect
    draw(label, list(labels), default=start, format_func=labels.__getitem__, **linked, **more)
    return values


def span(key: str, label: str, stops: Sequence[_T], default: tuple[_T, _T], **more: Any) -> list[_T]:
    """The stops from one handle to the other."""
    words, ends = list(map(_word, stops)), sorted(map(stops.index, chosen(key, stops) or default))
    start, linked = _follow(key, (words, default), (words[ends[0]], words[ends[-1]]), list)
    st.select_slider(label, words, start, **linked, **more)
    return list(stops[ends[0] : ends[-1] + 1])


def line(key: str, label: str, default: str = "", **more: Any) -> str:
    """One line of text. What is typed is returned as it is, right or wrong, so that nothing else is acted on."""
    value = default if url.get_all(key) is None else url.get(key) or ""
    start, linked = _follow(key, default, value, lambda typed: typed.strip() if typed.strip() or default else None)
    more.setdefault("max_chars", 400)
    st.text_input(label, start, **linked, **more)
    return value


def thing(key: str, label: str, labels: Mapping[str, str], **more: Any) -> None:
    """A box of runs, nodes or the like, by id. It is empty where the URL names none of them."""
    words, current = list(labels), url.get(key)
    start, linked = _follow(key, dict(labels), current if current in labels else None, lambda word: word)
    index = None if start is None else words.index(start)
    st.selectbox(label, words, index, labels.__getitem__, **linked, **more)


def rows(
    key: str,
    table: pd.DataFrame,
    ids: Sequence[str],
    ticked: Iterable[str | None],
    many: Callable[[list[str]], url.Words] | None = None,
    slot: str = "",
    **more: Any,
) -> None:
    """A table in which a tick puts the row's id into the URL. With `many`, which words them, several can be ticked."""
    places = {name: place for place, name in enumerate(ids)}
    shown = sorted({places[name] for name in ticked if name in places})

    def words(event: Any) -> url.Words:
        names = [ids[place] for place in event.selection.rows]
        return many(names) if many else names[0] if names else url.get(key)

    # A required row cannot be unticked, but Streamlit ticks the first one where none is.
    mode: Any = "multi-row" if many else "single-row-required" if shown else "single-row"
    start, linked = _follow(key, (list(ids), mode), shown, words, slot)
    more |= {"key": linked["key"], "on_select": linked["on_change"], "selection_mode": mode}
    more |= {"selection_default": {"selection": {"rows": start}}}
    st.dataframe(table, hide_index=True, placeholder="", **more)


def action(label: str, subject: object, act: Callable[[], object], **more: Any) -> None:
    """A button for the thing with the id `subject`. A click never reaches what has taken that thing's place."""
    st.button(label, key=f"{label} {subject}", on_click=attempt, args=(act,), **more)


def attempt(act: Callable[[], object]) -> None:
    """For a callback. The whole page is drawn again, which also closes a dialog, and says what went wrong."""
    try:
        act()
    except HinormerError as error:
        st.session_state["refusal"] = str(error)
    st.rerun()


def dialog(title: str, draw: Callable[[], None]) -> None:
    st.session_state["dialog open"] = True
    st.dialog(title, on_dismiss="rerun")(draw)()


def redraw() -> None:
    """For a panel that polls, and has seen a change. It waits for an open dialog, which this would close."""
    if not st.session_state.get("dialog open"):
        st.rerun()


def scroll_to_top() -> None:
    """On the next drawing of the page, for an action whose result appears up there."""
    st.session_state["scroll"] = secrets.token_hex(4)


def scrolling() -> str:
    """The script that does so. A browser runs it again only when its text changes."""
    token = st.session_state.pop("scroll", None)
    return f'document.querySelector("[data-testid=stMain]").scrollTo(0, 0); // {token}' if token else ""


def begin_page() -> None:
    """Says why the last action was refused, if it was."""
    st.session_state["dialog open"] = False
    with st.container():
        if message := st.session_state.pop("refusal", None):
            text.notice(message, error=True)
