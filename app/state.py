"""What the visitor is looking at. The URL is the truth, so that a refresh or a shared link shows the same."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import streamlit as st

from hinormer import api, workspace
from hinormer.experiments import Run

_T = TypeVar("_T")


def recall(key: str) -> str | None:
    """From the URL or, after a change of page has cleared that, from the session."""
    return st.query_params.get(key) or st.session_state.get(f"last {key}")


def remember(key: str, value: str) -> None:
    st.session_state[f"last {key}"] = value
    if st.query_params.get(key) != value:
        st.query_params[key] = value


def forget(key: str) -> None:
    st.session_state.pop(f"last {key}", None)
    st.query_params.pop(key, None)


def linked_selectbox(
    key: str, label: str, options: list[str], current: str, describe: Callable[[str], str] = str, **more: Any
) -> None:
    """A select box that shows `current`, and puts what is chosen into the URL."""
    remember(key, current)
    widget = f"choose {key}"
    st.session_state[widget] = current
    st.selectbox(
        label,
        options,
        format_func=describe,
        key=widget,
        on_change=lambda: remember(key, st.session_state[widget]),
        **more,
    )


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
