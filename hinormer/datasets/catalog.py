"""Data sets by name or path."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from hinormer import workspace
from hinormer.data.graph import Graph
from hinormer.data.storage import graph_hash, open_graph, save_graph
from hinormer.datasets import demo
from hinormer.datasets.benchmarks import BENCHMARKS
from hinormer.datasets.hgb import hgb_name, read_hgb
from hinormer.datasets.progress import Progress, silent
from hinormer.errors import DataError, unknown
from hinormer.workspace import files
from hinormer.workspace.imports import find_import, list_imports

NAMES = ("demo", *BENCHMARKS)

# Raise this when a benchmark's files would be read into a different graph. Older runs keep the graph they had.
_BUILD = 2


@dataclass(frozen=True)
class Listing:
    name: str
    description: str
    ready: bool
    """Whether it opens without a download."""


def list_datasets() -> list[Listing]:
    benchmarks = [Listing(name, entry.description, _pointer(name).exists()) for name, entry in BENCHMARKS.items()]
    imported = [Listing(record.name, record.description, True) for record in list_imports()]
    return [Listing("demo", demo.DESCRIPTION, True), *benchmarks, *imported]


def check_name(name: str) -> str:
    """The name for an import, without stray spaces."""
    if not re.fullmatch(r"\w[\w .-]{0,63}", name := unicodedata.normalize("NFC", name).strip()):
        raise DataError(
            f"Cannot call a data set '{name[:80]}'. Use up to 64 letters, digits, "
            "spaces, dots, hyphens and underscores, "
            "and start with a letter or a digit."
        )
    if name.lower() in NAMES:
        raise DataError(f"The name '{name}' is a built-in data set's. Choose another.")
    return name


def load_dataset(source: str | Path, progress: Progress = silent) -> Graph:
    """A built-in or imported data set, by its name in any letter case, or an HGB folder or zip. Each may be pinned."""
    if pin := _pin_in(source):
        return _load_pinned(*pin, progress)
    name = source.strip().lower() if isinstance(source, str) else None
    if name == "demo":
        return demo.generate_demo()
    if name in BENCHMARKS:
        return _cached(name, progress)
    if name and (record := find_import(name)):
        return open_graph(record.data_hash)
    path, names = Path(source).expanduser(), [entry.name for entry in list_datasets()]
    if path.suffix.lower() in (".csv", ".tsv", ".xlsx", ".xls", ".parquet", ".toml"):
        raise DataError(f"A table must be imported first: hinormer import {path} --name NAME --label COLUMN")
    if name != "" and path.exists():
        return read_hgb(path, progress)
    if path.suffix or len(path.parts) > 1:
        raise DataError(f"There is no file or folder {path}. Check the path, or choose from: {', '.join(names)}.")
    raise DataError(unknown("data set", str(source), names) + " Or give the path of an HGB folder or zip.")


def pinned(source: str, data_hash: str) -> str:
    """`SOURCE@HASH`, which loads that very graph or nothing, whatever becomes of the name or the path's files."""
    if source in NAMES and _built_in_hash(source) == data_hash:
        return source  # nothing else can take its name
    return f"{source.lstrip('-')}@{data_hash}"  # a command would take a leading hyphen for an option


def source_name(source: str | Path, graph: Graph) -> str:
    """What to record as the source of a graph that was loaded from `source`, so that it holds in any folder."""
    if pin := _pin_in(source):
        return pin[0]
    return graph.name if isinstance(source, str) and is_named(source) else str(Path(source).expanduser().resolve())


def _pin_in(source: str | Path) -> tuple[str, str] | None:
    match = re.fullmatch(r"(?s)(.*)@([0-9a-f]{24})", source.strip()) if isinstance(source, str) else None
    return (match[1], match[2]) if match else None


def _load_pinned(source: str, data_hash: str, progress: Progress) -> Graph:
    """From the workspace or, as on another machine, from a source that still gives the same graph."""
    with suppress(DataError):
        return open_graph(data_hash)
    with suppress(DataError):
        if graph_hash(graph := load_dataset(source, progress)) == data_hash:
            return graph
    raise DataError(
        f"The data {data_hash} is not in this workspace, and '{source}' is missing or now holds other data. Bring it "
        f"here with `hinormer export` and `hinormer import-run`, or leave out @{data_hash} to use today's data."
    )


def _built_in_hash(name: str) -> str | None:
    if name == "demo":
        return _demo_hash()
    with suppress(DataError):
        return files.read_json(_pointer(name))["data_hash"]
    return None


@cache
def _demo_hash() -> str:
    return graph_hash(demo.generate_demo())


def name_for_file(file_name: str) -> str:
    """A valid name that is close to the file's."""
    name = re.sub(r"[^\w .-]+", "_", Path(file_name).stem).strip(" .-")[:60] or "data"
    return f"my {name}" if name.lower() in NAMES else name


def is_named(source: str) -> bool:
    """Whether it is a built-in or imported data set's name, and not a path."""
    return source.strip().lower() in NAMES or find_import(source) is not None


def name_of(source: str) -> str:
    """What the graph from `source` will be called, which presets may depend on."""
    return source.strip().lower() if is_named(source) else hgb_name(Path(source).expanduser())


def _pointer(name: str) -> Path:
    return workspace.folder("cache") / f"{name}.{_BUILD}.json"


def _cached(name: str, progress: Progress) -> Graph:
    with suppress(DataError):  # a damaged one is built again
        if data_hash := _built_in_hash(name):
            return open_graph(data_hash)
    graph = BENCHMARKS[name].build(name, progress)
    files.write_json(_pointer(name), {"data_hash": save_graph(graph)})
    return graph
