"""Who is looking, and what they may change. On one's own machine, everyone is the host."""

import streamlit as st

from app.server import gate
from hinormer.errors import RunError
from hinormer.workspace import HOST

NOT_YOURS = "Only whoever started it, or the host, can do that."


def seconds_between_looks(alone: float) -> float:
    """For a panel that polls. With a class watching, it looks less often."""
    return 3 * alone if gate.KEYS else alone


def current() -> str:
    """The owner of what this browser starts."""
    return HOST if not gate.KEYS or gate.KEYS[0].is_host(st.context.cookies) else gate.identity(st.context.cookies)


def is_host() -> bool:
    return current() == HOST


def may_change(owner: str) -> bool:
    return current() in (HOST, owner)


def check(owner: str) -> None:
    """Every action checks for itself: a browser can send the click of a button that is disabled."""
    if not may_change(owner):
        raise RunError(NOT_YOURS)
