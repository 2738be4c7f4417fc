"""From what a user asks for to a run's spec. No torch, so that finding a finished run is quick."""

import hashlib
from collections.abc import Container, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib import metadata
from numbers import Integral
from pathlib import Path
from typing import Any

from hinormer.config import Settings
from hinormer.data.graph import Graph
from hinormer.data.storage import save_graph
from hinormer.errors import RunError, SettingsError, UnfitError
from hinormer.tasks import task_for, task_of
from hinormer.training.catalog import METHODS, Entry, find_method
from hinormer.workspace.records import Spec, now
from hinormer.workspace.version import __version__

MAX_SEED = 2**32 - 1

# What decides the result of a run.
_TRAINING_CODE = "config.py", "data", "loader", "models", "nn", "tasks", "training"
_LIBRARIES = "torch", "torch-geometric", "numpy", "scipy", "scikit-learn"
_OWN_MODEL = "own model"


def describe_run(
    graph: Graph, source: str | None, model: str, preset: str, overrides: Mapping[str, Any], seed: int, device: str
) -> Spec:
    """Check the settings and the split, and store the graph."""
    kind = task_for(graph, overrides)
    entry, preset = find_method(model, kind.reads), preset.strip().lower()
    if not kind.suits(entry.settings):
        cause = (
            f"cannot predict {kind.predicts or kind.name}"
            if graph.has_labels
            else f"needs labels, and {graph.name} has none"
        )
        able = ", ".join(other.name for other in METHODS if kind.suits(other.reading(kind.reads).settings))
        raise SettingsError(f"The model {entry.name} {cause}. Choose from: {able}.")
    settings = entry.settings.resolve(preset, graph.name, {**overrides, **kind.overrides(graph, overrides)}, kind.name)
    check_seed(seed)
    seen = kind(graph, settings.model_dump(), seed, {}).graph
    _check_graph(seen, settings)
    return Spec(
        dataset=graph.name,
        source=source,
        data_hash=save_graph(graph),
        model=entry.name,
        preset=preset,
        overrides=settings.changes_from(preset, graph.name, kind.name),
        settings=settings.model_dump(),
        seed=int(seed),
        device=device.strip().lower(),
        versions=dict(versions(entry)),
        created=now(),
        withheld=seen.target.withheld,
        task=kind.name,
    )


def method_of(spec: Spec) -> Entry:
    return find_method(spec.model, task_of(spec).reads)


def _check_graph(graph: Graph, settings: Settings) -> None:
    try:
        settings.check_graph(graph)
    except UnfitError as error:
        fitting = []
        for entry in METHODS:
            with suppress(SettingsError):
                entry.settings.resolve("default", graph.name, settings.asked).check_graph(graph)
                fitting.append(entry.name)
        raise UnfitError(f"{error} Models that fit this graph: {', '.join(fitting)}.") from None


def changed(spec: Spec, changes: Mapping[str, Any]) -> Spec:
    """The same run with other settings."""
    if "links" in changes:
        raise SettingsError("links says what is predicted, so its values' scores cannot be compared. Set it to one.")
    settings = method_of(spec).settings.resolve(spec.preset, spec.dataset, {**spec.overrides, **changes}, spec.task)
    overrides = settings.changes_from(spec.preset, spec.dataset, spec.task)
    return replace(spec, settings=settings.model_dump(), overrides=overrides, created=now())


def check_seed(seed: object) -> None:
    if not isinstance(seed, Integral) or not 0 <= int(seed) <= MAX_SEED:
        raise SettingsError(f"The seed must be a whole number from 0 to {MAX_SEED}, not {seed!r}.")


@cache
def versions(entry: Entry) -> Mapping[str, str]:
    """The packages' versions and, as `code`, a hash of the source that trains this method."""
    package, digest = Path(__file__).parents[1], hashlib.sha256()
    for path in (package / name for name in _TRAINING_CODE):
        for file in sorted(path.rglob("*.py"), key=Path.as_posix) if path.is_dir() else [path]:
            digest.update(file.read_text(encoding="utf-8").encode())  # as text, so that line endings do not count
    libraries = {name: metadata.version(name) for name in _LIBRARIES}
    own = {_OWN_MODEL: entry.own_code[:12]} if entry.own_code else {}
    return {"hinormer": __version__, **libraries, "code": digest.hexdigest()[:12], **own}


def version_changes(spec: Spec, any_build: bool = False, ignored: Container[str] = ()) -> str:
    """What is installed here that differs from the spec's, in words. Empty if nothing does."""

    def compared(version: str) -> str:
        # A CUDA build and a CPU build of one release differ after the plus.
        return version.partition("+")[0] if any_build else version

    return "; ".join(
        f"{name} {here}, not {spec.versions.get(name, 'an unrecorded one')}"
        for name, here in versions(method_of(spec)).items()
        if name not in ignored and compared(here) != compared(spec.versions.get(name, ""))
    )


def check_same_code(title: str, spec: Spec, single_run: bool = False) -> None:
    """Refuse to go on with what other code began.

    A single run may move to another machine's build of torch, and to another process, in which even an unchanged model
    of the user's own has another hash.
    """
    if changes := version_changes(spec, any_build=single_run, ignored=[_OWN_MODEL] * single_run):
        raise RunError(
            f"{title} was begun with another version of the code or its libraries, and results of the two must not "
            f"be mixed. This is {changes}. Start it anew, or resume it with the versions that it had."
        )
