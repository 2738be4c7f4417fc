"""Who is looking, and what they may change. On one's own machine, everyone is the host."""

from contextlib import suppress
from pathlib import Path

import streamlit as st

from app.server import gate
from hinormer import workspace
from hinormer.errors import DataError, RunError
from hinormer.workspace import HOST, files

MAX_NAME = 30
NOT_YOURS = "Only whoever started it, or the host, can do that."


def is_shared() -> bool:
    return bool(gate.KEYS)


def seconds_between_looks(alone: float) -> float:
    """For a panel that polls. With a class watching, it looks less often."""
    return 3 * alone if gate.KEYS else alone


def current() -> str:
    """The owner of what this browser starts."""
    return HOST if not gate.KEYS or gate.KEYS[0].is_host(st.context.cookies) else gate.identity(st.context.cookies)


def is_host() -> bool:
    return current() == HOST


def _name_file(owner: str) -> Path:
    return workspace.folder("visitors") / f"{''.join(filter(str.isalnum, owner))}.json"


def name_of(owner: str) -> str:
    """Anyone can type any name, so a visitor's always ends in the start of their identity."""
    if owner == HOST:
        return "the host"
    return f"{given_name(owner) or 'visitor'} #{owner[:4]}"


def given_name(owner: str) -> str:
    with suppress(DataError):
        return str(files.read_json(_name_file(owner)))
    return ""


def set_name(name: str) -> None:
    files.write_json(_name_file(current()), " ".join(name.split())[:MAX_NAME])


def may_change(owner: str) -> bool:
    return current() in (HOST, owner)


def check(owner: str) -> None:
    """Every action checks for itself: a browser can send the click of a button that is disabled."""
    if not may_change(owner):
        raise RunError(NOT_YOURS)
