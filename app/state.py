"""Open runs, and what was computed from them, shared between visitors."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import streamlit as st

from hinormer import api, workspace
from hinormer.experiments import Run

_T = TypeVar("_T")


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
