"""A run as a command and as Python, to copy."""

import shlex
from contextlib import suppress
from typing import Any

from hinormer.config import as_typed
from hinormer.datasets.catalog import pinned
from hinormer.errors import HinormerError
from hinormer.training.catalog import find_method
from hinormer.workspace.records import Spec


def _options(model: str, preset: str, seed: int, device: str) -> dict[str, Any]:
    given = {"model": model, "preset": preset, "seed": seed, "device": device}
    defaults = {"model": "hinormer", "preset": "default", "seed": 0, "device": "auto"}
    return {key: value for key, value in given.items() if value != defaults[key]}


def as_command(source: str, model: str, preset: str, overrides: dict[str, Any], seed: int, device: str) -> str:
    words = ["hinormer", "train", source]
    for key, value in _options(model, preset, seed, device).items():
        words += [f"--{key}", str(value)]
    for key, value in overrides.items():
        words += ["--set", f"{key}={as_typed(value)}"]
    return shlex.join(words)


def data_of(spec: Spec) -> str:
    """What loads the very graph that it was trained on."""
    return pinned(spec.source or spec.dataset, spec.data_hash)


def overrides_of(spec: Spec) -> dict[str, Any]:
    """Its own, and whatever the preset has changed since."""
    with suppress(HinormerError):  # a user's model may not be registered here
        settings = find_method(spec.model).settings(**spec.settings)
        changed = settings.changes_from(spec.preset, spec.dataset, spec.task)
        return spec.overrides | {key: value for key, value in changed.items() if key not in spec.overrides}
    return spec.overrides


def repeating(spec: Spec) -> str:
    """The command that trains it again."""
    return as_command(data_of(spec), spec.model, spec.preset, overrides_of(spec), spec.seed, spec.device)


def arguments(model: str, preset: str, overrides: dict[str, Any], seed: int, device: str) -> str:
    """What follows the graph in a call."""
    return "".join(f", {key}={value!r}" for key, value in (_options(model, preset, seed, device) | overrides).items())


def as_python(source: str, model: str, preset: str, overrides: dict[str, Any], seed: int, device: str) -> str:
    asked = arguments(model, preset, overrides, seed, device)
    return f"import hinormer as hn\n\ngraph = hn.load({source!r})\nrun = hn.train(graph{asked})"
