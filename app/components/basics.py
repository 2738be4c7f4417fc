"""The choices that every way of training starts from: data set, model, preset and device."""

from dataclasses import dataclass
from typing import Any

import streamlit as st

from app.components import datasets
from app.components.datasets import Choice
from app.components.settings_form import settings_form
from hinormer.config import NO_LINKS, Settings
from hinormer.data import link_choices
from hinormer.tasks import USUAL_TASK, Task, task_for
from hinormer.training import METHODS, available_devices, describe_run, find_method
from hinormer.workspace import Spec


@dataclass(frozen=True)
class Basics:
    choice: Choice | None
    model: str
    preset: str
    task: type[Task]
    asked: dict[str, str]
    """The overrides that say what is predicted."""

    @property
    def settings(self) -> type[Settings]:
        return find_method(self.model, self.task.reads).settings

    @property
    def dataset(self) -> str:
        return self.choice.name if self.choice else ""

    def form(self, page: str) -> dict[str, Any]:
        """Widgets for every setting. Each page keeps its own values."""
        return settings_form(self.settings, self.preset, self.dataset, page, self.asked, self.task.name)

    def spec(self, overrides: dict[str, Any], seed: int, device: str) -> Spec:
        assert self.choice
        return describe_run(self.choice.load(), self.choice.source, self.model, self.preset, overrides, seed, device)


def choose(describe: bool) -> Basics:
    choice = datasets.choose(describe)
    task, asked = _choose_task(choice)
    names = [entry.name for entry in METHODS if task.suits(entry.reading(task.reads).settings)]
    model = st.selectbox("Model", names, key="model", persist_state="session")
    if describe and model != names[0]:
        st.caption(find_method(model).summary)
    presets = find_method(model, task.reads).settings.presets(choice.name if choice else "")
    preset = choose_preset(list(presets))
    if describe:
        st.caption(presets[preset].summary)
    return Basics(choice, model, preset, task, asked)


def _choose_task(choice: Choice | None) -> tuple[type[Task], dict[str, str]]:
    """Until the data is here, the data set's usual task is meant."""
    if choice is None or choice.needs_download:
        return USUAL_TASK, {}
    graph = choice.load()
    tasks = (
        {NO_LINKS: f"The {graph.target.quantity or task_for(graph).label_noun} of each {graph.target.node_type}"}
        if graph.has_labels
        else {}
    )
    tasks |= {name: f"Links: {name}" for name in link_choices(graph)}
    chosen = st.selectbox(
        "Predict", list(tasks), format_func=tasks.__getitem__, key=f"task {list(tasks)}", persist_state="session"
    )
    asked = {} if chosen in (None, NO_LINKS) else {"links": chosen}
    return task_for(graph, asked), asked


def choose_preset(names: list[str]) -> str:
    key = f"preset {names}"
    return st.segmented_control("Preset", names, default="default", required=True, key=key, persist_state="session")


def choose_device(always: bool = False) -> str:
    devices = available_devices()
    return (
        st.selectbox("Device", list(devices), format_func=devices.__getitem__) if always or len(devices) > 1 else "auto"
    )
