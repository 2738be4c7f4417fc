"""A run as one zip file, with its graph. It holds JSON and safetensors only, so opening one executes nothing."""

import filecmp
import json
import re
import shutil
import tempfile
import zipfile
import zlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, NamedTuple

from pydantic import TypeAdapter

from hinormer import workspace
from hinormer.data.storage import graph_path, is_stored, read_graph, save_graph
from hinormer.errors import DataError, RunError
from hinormer.training.catalog import METHODS
from hinormer.training.specs import method_of
from hinormer.workspace import files
from hinormer.workspace.records import HOST, MAX_NOTE, Spec, Status
from hinormer.workspace.runs import RunFolder

FORMAT_VERSION = 1
_MANIFEST, _GRAPH = "hinormer-run.json", "graph.safetensors"
_NEEDED = (
    "spec.json",
    "history.json",
    "metrics.json",
    "prepared.safetensors",
    "weights.safetensors",
    "outputs.safetensors",
)
_OPTIONAL = ("checkpoint.safetensors",)
MAX_BYTES = 16 << 30
_MOST_COMPRESSION = 50


def _is_extra(name: str) -> bool:
    """The run's name and note, or one of its layouts. It is the same run with or without them."""
    return name == "label.json" or bool(re.fullmatch(r"layout-[0-9a-f]{20}\.safetensors", name))


class Imported(NamedTuple):
    id: str
    restored: list[str]
    """The files that were damaged or missing, of a run that the workspace already held."""


def write_archive(run: RunFolder, file: Path | IO[bytes]) -> None:
    with run.claimed() as status:
        if run.metrics() is None:
            raise RunError(f"Run {run.id} is {status} and has no results to export. Let it finish, or resume it.")
        present = [name for name in _OPTIONAL if (run.path / name).exists()]
        present += [
            path.name for path in (run.label_file, *run.path.glob("layout-*")) if _is_extra(path.name) and path.exists()
        ]
        paths = {name: run.path / name for name in (*_NEEDED, *present)} | {_GRAPH: graph_path(run.spec.data_hash)}
        for name, path in paths.items():
            (files.read_json if name.endswith(".json") else files.array_names)(path)
        with zipfile.ZipFile(file, "w") as archive:
            about = {"format_version": FORMAT_VERSION, "id": run.id, "finished": status is Status.FINISHED}
            archive.writestr(_MANIFEST, json.dumps(about))
            for name, path in paths.items():
                archive.write(path, name)


def import_file(path: Path) -> Imported:
    if not (path := path.expanduser()).is_file():
        raise DataError(f"There is no file {path}. Check the path.")
    return read_archive(path, path.name)


def read_archive(file: Path | IO[bytes], name: str, owner: str = HOST) -> Imported:
    """Add the run, under its own id where that is free, or mend it if it is here. `name` is for messages."""
    with tempfile.TemporaryDirectory(prefix=".", dir=workspace.folder("runs")) as scratch:
        (staged := RunFolder(Path(scratch) / "run")).path.mkdir()
        try:
            about = _unpack(file, name, staged.path)
            mended = _check(staged)
        except (zipfile.BadZipFile, zlib.error, KeyError, TypeError, ValueError, RuntimeError, EOFError) as error:
            raise DataError(
                f"{name} is not an exported run, or is damaged. Export it again with `hinormer export`."
            ) from error
        except DataError as error:
            raise DataError(str(error).replace(str(staged.path), name)) from error
        staged.set_state(Status.FINISHED if about["finished"] else Status.CANCELLED)
        staged.set_owner(owner)
        wanted = RunFolder.named(about["id"])
        twins = [run for run in RunFolder.listed() if run.spec.created == staged.spec.created]
        for run in (wanted, *twins):
            if run.path.is_dir() and _is_same(run, staged):
                damaged = _damaged(run, staged)
                # A visitor's file, which may be doctored, changes no one else's run.
                if not damaged or owner in (HOST, run.owner):
                    _restore(run, staged, damaged)
                    return Imported(run.id, [*damaged, *mended])
        place = RunFolder.fresh(staged.spec.dataset) if wanted.path.exists() else wanted
        return Imported(staged.path.rename(place.path).name, [])


def _is_same(run: RunFolder, staged: RunFolder) -> bool:
    """Whether nothing that can still be read tells it from the exported run, or shows that it has trained on since."""
    with suppress(DataError):
        if (run.spec.created, run.spec.data_hash) != (staged.spec.created, staged.spec.data_hash):
            return False
    with suppress(DataError):
        if run.metrics() not in (None, staged.metrics()):
            return False
    with suppress(DataError):
        if len(run.history()) > len(staged.history()):
            return False
    return not run.state().status.active


def _damaged(run: RunFolder, staged: RunFolder) -> list[str]:
    """One training wrote both, so any difference is damage, also where the file still opens."""
    names = sorted(
        path.name for path in staged.path.iterdir() if path.name != "owner.json" and not _is_extra(path.name)
    )
    whole, _, _ = filecmp.cmpfiles(run.path, staged.path, names, shallow=False)
    with suppress(DataError):  # only the run that was never moved knows its data's path
        if replace(run.spec, source=staged.spec.source) == staged.spec:
            whole.append(run.record_file.name)
    return [name for name in names if name not in whole]


def _restore(run: RunFolder, staged: RunFolder, names: list[str]) -> None:
    if not names:
        return
    with run.claimed():
        for name in names:
            (staged.path / name).replace(run.path / name)
        # Layouts, films and summaries may have been computed from the damage.
        for path in run.path.glob("*.safetensors"):
            if path.name not in (*_NEEDED, *_OPTIONAL):
                path.unlink()


def _unpack(file: Path | IO[bytes], name: str, folder: Path) -> dict:
    """Only the known files are read, so no name in the archive can choose where anything is written."""
    with zipfile.ZipFile(file) as archive:
        size, packed = (
            sum(getattr(each, key) for each in archive.infolist()) for key in ("file_size", "compress_size")
        )
        if size > min(MAX_BYTES, _MOST_COMPRESSION * packed):
            raise DataError(f"{name} would unpack to {size / 2**30:,.1f} GB, which is more than a run of its size can.")
        about = json.loads(archive.read(_MANIFEST))
        files.check_version(about["format_version"], FORMAT_VERSION, name)
        if not re.fullmatch(r"[a-z0-9-]{1,64}", about["id"]) or not isinstance(about["finished"], bool):
            raise ValueError("id")
        for member in (*_NEEDED, _GRAPH, *{own for own in archive.namelist() if own in _OPTIONAL or _is_extra(own)}):
            with archive.open(member) as source, (folder / member).open("wb") as target:
                shutil.copyfileobj(source, target)
    return about


def _check(run: RunFolder) -> list[str]:
    """Someone else wrote these files, and their values reach pages and generated code.

    This stores the graph, and returns its file's name unless the workspace already had it whole.
    """
    spec = TypeAdapter(Spec).validate_python(vars(run.spec))
    words = [*spec.settings, *spec.overrides, spec.preset, spec.model.strip("+").replace("-", "_")]
    if not all(re.fullmatch(r"[\w+]{1,64}", word) for word in words):
        raise ValueError("settings")
    for entry in METHODS:
        if entry.name == spec.model:
            method_of(spec).settings(**spec.settings)
    run.history(), run.metrics()
    for path in run.path.glob("*.safetensors"):
        files.array_names(path)
    graph = read_graph(run.path / _GRAPH)
    (run.path / _GRAPH).unlink()
    # Under the hash that it really has, and with no path of another machine.
    source = spec.source if spec.source == spec.dataset else None
    if spec.source and not source:  # it is kept to be read, and never opened
        origin = f"Its data came from {spec.source}, on the machine that trained it."
        run.set_label(note=f"{run.label.note} {origin}"[:MAX_NOTE])
    lacking = [] if is_stored(graph) else [_GRAPH]
    run.set_spec(replace(spec, data_hash=save_graph(graph), source=source))
    return lacking
