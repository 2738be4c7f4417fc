"""What the visitor is looking at. The URL holds all of it, so Back, a reload and a pasted link give the same screen.

The URL is read when the browser arrives at it, and written at every change. Between arrivals the session's copy
counts, because a slow browser goes on sending the URL that it had before a change reached it.
"""

import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

Words = str | list[str] | None

WHAT_IF = "beta", "temperature", "without_*", "value.*"
PARTS = {
    "run": (
        "node",
        "find",
        "list",
        "layer",
        "head",
        "class",
        "beside",
        "stages",
        "colour",
        "layout",
        "lasso",
        "who",
        "errors",
        "column",
        *WHAT_IF,
    ),
    "find": ("node",),
    "list": ("node",),
    "node": (
        "without_events",
        "token",
        "summary",
        "open",
        "without_tokens",
        "without_nodes",
        "without_links",
        "value.*",
        "link",
        "walk",
        "show.*",
    ),
    "step": ("show.*",),
    "colour": ("lasso",),
    "dataset": ("predict", "preset", "set.*", "find", "node", "path", "start", "from", "score_by", "values.*"),
    "predict": ("model", "set.*", "score_by", "vary"),
    "model": ("preset", "set.*", "vary", "cross", "values.*"),
    "preset": ("set.*", "values.*"),
    "vary": ("cross",),
    "path": ("find", "node", "start", "send"),
    "what": ("datasets", "models", "seeds"),
    "sweep": ("score", "split", "as", "along", "at.*"),
    "database": ("entity", "rows", "column", "filter"),
    "entity": ("rows", "column", "filter"),
    "rows": ("column", "filter"),
    "filter": ("is", "than"),
    "who": ("without_events",),
    "table": ("figure",),
    "runs": ("this", "other", "score", "curve", "node"),
    "this": ("other", "node"),
    "other": ("node",),
}
"""The keys that mean something else once a key changes, and so leave the URL with it."""


@dataclass
class _View:
    words: dict[str, list[str]] = field(default_factory=dict)
    pinned: dict[tuple[str, object], str] = field(default_factory=dict)
    """What it is a view of, by key and scope."""


@dataclass
class _Session:
    page: str = ""
    view: _View = field(default_factory=_View)
    left: dict[str, _View] = field(default_factory=dict)
    """Each page as it was last seen."""
    latest: dict[tuple[str, object], str] = field(default_factory=dict)
    mentioned: dict[str, str] = field(default_factory=dict)


def _session() -> _Session:
    return st.session_state.setdefault("url", _Session())


def arrive(page: str) -> None:
    """Before every page. One that is opened from the bar is as it was left, unless its subject has changed since."""
    session, context = _session(), get_script_run_ctx()
    travelled = bool(context and context.is_history_navigation)
    if travelled or page != session.page:
        view = _View({key: st.query_params.get_all(key) for key in st.query_params})
        left = session.left.get(page)
        if left and not (travelled or view.words) and left.pinned.items() <= session.latest.items():
            view = left
        session.page, session.view, session.left[page] = page, view, view
    session.mentioned = {}
    st.query_params.from_dict(session.view.words)


def leave() -> None:
    """The next page reads the URL, even if it is this one again."""
    _session().page = ""


def get(key: str) -> str | None:
    return next(reversed(get_all(key) or []), None)


def get_all(key: str) -> list[str] | None:
    """None where the URL does not have the key."""
    words = _session().view.words.get(key)
    return None if words is None else [word for word in words if word]


def keys(*patterns: str) -> list[str]:
    return [key for key in _session().view.words if any(fnmatchcase(key, pattern) for pattern in patterns)]


def update(**changes: Words) -> None:
    """What the visitor has chosen. None removes a key. The `PARTS` of what changes go too."""
    view = _session().view
    changed = [key for key, value in changes.items() if _listed(value) != view.words.get(key)]
    for key in changed:
        changed += [part for part in keys(*PARTS.get(key, ())) if part not in changed]
    view.pinned = {slot: value for slot, value in view.pinned.items() if slot[0] not in changed}
    fill(**dict.fromkeys(changed) | changes)


def fill(**words: Words) -> None:
    """Spell out what is on screen already. Nothing else leaves the URL."""
    view = _session().view
    merged = view.words | {key: _listed(value) for key, value in words.items()}
    if (kept := {key: value for key, value in merged.items() if value is not None}) != view.words:
        view.words = kept
        st.query_params.from_dict(kept)


def clear(*patterns: str) -> None:
    update(**dict.fromkeys(keys(*patterns)))


def _listed(value: Words) -> list[str] | None:
    return None if value is None else [value] if isinstance(value, str) else value or [""]


def pin(key: str, value: str, scope: object = None) -> None:
    """Say what the page is about. Other pages `recall` it, within a scope such as a node's graph."""
    session = _session()
    session.view.pinned[key, scope] = session.latest[key, scope] = value
    mention(key, value)
    fill(**{key: value})


def recall(key: str, scope: object = None) -> str | None:
    return _session().latest.get((key, scope))


def forget(value: str) -> None:
    """Something is gone, so no page is to come back to it by itself."""
    session = _session()
    session.latest = {slot: own for slot, own in session.latest.items() if own != value}


def mention(key: str, value: Any) -> None:
    """The names of the downloads that follow on the page will hold this."""
    bare = key in ("run", "dataset", "sweep", "search", "table")
    _session().mentioned[key] = str(value) if bare else f"{key}-{value}"


def file_name(name: str) -> str:
    """`name`, between what the page is about and how it is shown."""
    subject, *rest = (re.sub(r"\W+", "-", part)[:40].strip("-") for part in _session().mentioned.values() or [""])
    return "_".join(filter(None, [subject, name, *rest]))
