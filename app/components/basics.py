"""The choices that every way of training starts from: data set, model, preset and device."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import streamlit as st

from app.components import controls, datasets
from app.components.datasets import Choice
from app.components.settings_form import settings_form
from hinormer.config import NO_LINKS, SettingInfo, Settings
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

    @property
    def start(self) -> dict[str, Any]:
        """The preset's values."""
        return self.settings.resolve(self.preset, self.dataset, self.asked, self.task.name).model_dump()

    @property
    def offered(self) -> list[SettingInfo]:
        """The settings that bear on what is predicted."""
        barred = {"links", *(getattr(self.settings, "link_needs", ()) if self.asked else ())}
        usable = (info for info in self.settings.describe() if self.asked or info.group != "Links")
        return [info for info in usable if info.key not in barred]

    def form(self, varied: Collection[str] = ()) -> dict[str, Any]:
        return self.asked | settings_form(self.settings, self.offered, self.start, varied)

    def spec(self, overrides: dict[str, Any], seed: int, device: str) -> Spec:
        assert self.choice
        return describe_run(self.choice.load(), self.choice.source, self.model, self.preset, overrides, seed, device)


def choose(describe: bool) -> Basics:
    choice = datasets.choose(describe)
    task, asked = _choose_task(choice)
    names = [entry.name for entry in METHODS if task.suits(entry.reading(task.reads).settings)]
    model = controls.select("model", "Model", names, names[0])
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
    chosen = controls.select("predict", "Predict", tasks, next(iter(tasks), None), tasks.__getitem__)
    asked = {} if chosen in (None, NO_LINKS) else {"links": chosen}
    return task_for(graph, asked), asked


def choose_preset(names: list[str]) -> str:
    return controls.segments("preset", "Preset", names, "default")


def choose_device(always: bool = False) -> str:
    devices = available_devices()
    if not always and len(devices) < 2:
        return "auto"
    return controls.select("device", "Device", devices, next(iter(devices)), devices.__getitem__)
