"""Open runs, and what was computed from them, shared between visitors."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import streamlit as st

from app import url
from app.components import controls
from hinormer import api, workspace
from hinormer.experiments import Run

_T = TypeVar("_T")


def recall(key: str) -> str | None:
    return url.get(key) or url.recall(key)


remember = url.pin


def forget(key: str) -> None:
    url.forget(url.get(key) or "")
    url.clear(key)


def linked_selectbox(
    key: str, label: str, options: list[str], current: str, describe: Callable[[str], str] = str, **more: Any
) -> None:
    url.pin(key, current)
    controls.thing(key, label, {option: describe(option) for option in options}, **more)


@st.cache_resource(max_entries=6, show_spinner=False)
def _run(home: str, run_id: str) -> Run:
    return api.open_run(run_id)


def open_run(run_id: str) -> Run:
    """Shared between visitors, with its graph and model once they are loaded."""
    return _run(str(workspace.home()), api.open_run(run_id).id)


@st.cache_resource(max_entries=48, show_spinner=False)
def _computed(run_id: str, epochs: int, key: Hashable, _compute: Callable[[], Any]) -> Any:
    return _compute()


def computed(run: Run, key: Hashable, compute: Callable[[], _T]) -> _T:
    """An analysis of a run, done once."""
    return _computed(run.id, run.metrics["epochs"], key, compute)


def reopen_runs() -> None:
    """For when a run's files have been restored: what was loaded from the damaged ones must go."""
    _run.clear()
    _computed.clear()
