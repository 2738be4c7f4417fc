"""The reader for the Heterogeneous Graph Benchmark's format, from a folder or a zip. See docs/data.md."""

import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from hinormer.data.graph import (
    MAX_EDGE_TYPES,
    MAX_NODE_TYPES,
    EdgeType,
    Features,
    Graph,
    NodeType,
    Target,
)
from hinormer.data.split import hold_out
from hinormer.data.target import MAX_CLASSES
from hinormer.datasets.progress import Progress, silent
from hinormer.errors import DataError

MAX_UNPACKED_BYTES = 8 << 30
_TEXT_PER_BLOCK = 1 << 23
_SPARSE_BELOW = 0.25

SCORED_NAMES = ("DBLP", "IMDB", "ACM", "Freebase")
SCORED_RUNS = 5
"""HGB's scorer reads NAME_1.txt to NAME_5.txt for these names, spelled so, and refuses a data set that has fewer."""

File = Path | zipfile.Path


def hgb_name(path: Path) -> str:
    return path.resolve().name if path.is_dir() else path.stem


def submission_name(dataset: str) -> str:
    """The scorer's name for a data set such as `acm` or `ACM (copy)`. Any other keeps its own, fit for a file."""
    words = re.findall("[a-z]+", dataset.lower())
    known = [name for name in SCORED_NAMES if name.lower() in words]
    return known[0] if len(known) == 1 else re.sub(r"[^\w-]+", "-", dataset)[:64].strip("-") or "data"


def submission_file(dataset: str, seed: int) -> str:
    return f"{submission_name(dataset)}_{seed + 1}.txt"


def read_hgb(path: Path, progress: Progress = silent) -> Graph:
    try:
        with ExitStack() as stack:
            files = _list_folder(path) if path.is_dir() else _list_zip(stack.enter_context(zipfile.ZipFile(path)))
            return _read(hgb_name(path), _one_data_set(path, files), progress)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise DataError(
            f"{path} is not a whole zip archive ({error}). If it was cut short, get it again. "
            "A data set is a folder or zip that holds node.dat, link.dat and label.dat."
        ) from error
    except (OSError, RuntimeError) as error:  # zipfile raises RuntimeError for passwords and rare compressions
        raise DataError(f"Cannot read {path}: {error}. Unpack it, and give the folder.") from error


def _list_folder(folder: Path) -> list[File]:
    files: list[File] = [*folder.iterdir()]
    return files if any(file.name.lower() == "node.dat" for file in files) else [*folder.glob("*/*")]


def _list_zip(archive: zipfile.ZipFile) -> list[File]:
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise DataError(f"{archive.filename} unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GB.")
    return [zipfile.Path(archive, name) for name in archive.namelist()]


def _one_data_set(path: Path, files: list[File]) -> dict[str, File]:
    folders = [str(file.parent) for file in files if file.name.lower() == "node.dat"]
    if len(folders) > 1:
        raise DataError(f"{path} holds {len(folders)} data sets. Give the folder of one of them.")
    found = {file.name.lower(): file for file in files if str(file.parent) in folders}
    for required in ("node.dat", "link.dat", "label.dat"):
        if required not in found:
            raise DataError(f"{path} has no {required}. An HGB data set needs node.dat, link.dat and label.dat.")
    return found


def _read(name: str, files: dict[str, File], progress: Progress) -> Graph:
    info = _Info(files.get("info.dat"))
    nodes = _Nodes(files["node.dat"], info, progress)
    progress("Reading link.dat", 0, 0)
    return Graph(name, nodes.types, _edge_types(files["link.dat"], nodes, info), _target(files, nodes, info))


def _lines(file: File) -> Iterator[tuple[int, str]]:
    """The numbered lines that hold anything."""
    try:
        with file.open(encoding="utf-8-sig") as text:
            yield from ((number, line.rstrip("\n")) for number, line in enumerate(text, 1) if not line.isspace())
    except UnicodeDecodeError as error:
        raise DataError(f"{file.name} is not UTF-8 text. Save it as UTF-8.") from error


def _bad_line(file: File, number: int, line: str, columns: str) -> DataError:
    return DataError(
        f"{file.name}, line {number}: expected {columns}, but found {line[:60]!r}. "
        "Save it with tabs, no header and no quotes, and with ids, types and classes as whole numbers such as 3."
    )


class _Info:
    """The optional names in info.dat."""

    def __init__(self, file: File | None) -> None:
        try:
            self.root = json.loads(file.read_bytes()) if file else {}
        except ValueError as error:
            raise DataError(f"info.dat is not valid JSON ({error}). Mend it or remove it: it is optional.") from error

    def name(self, *keys: str | int, default: str) -> str:
        value: Any = self.root
        for key in keys:
            value = value.get(str(key)) if isinstance(value, dict) else None
        return value if isinstance(value, str) and value else default


@dataclass
class _NodeRows:
    """One type's lines of node.dat. Features are parsed in blocks, so their text is never all in memory."""

    ids: list[int] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    width: int = 0
    pending: list[str] = field(default_factory=list)
    blocks: list[sp.csr_array] = field(default_factory=list)

    def add(self, node_id: int, name: str, features: str) -> None:
        width = features.count(",") + 1 if features else 0
        if self.ids and width != self.width:
            raise DataError(f"node.dat: node {node_id} has {width} features, but others of its type have {self.width}.")
        self.width = width
        self.ids.append(node_id)
        self.names.append(name)
        if features:
            self.pending.append(features)
            if len(self.pending) * len(features) > _TEXT_PER_BLOCK:
                self._parse_pending()

    def _parse_pending(self) -> None:
        try:
            self.blocks.append(
                sp.csr_array(np.loadtxt(self.pending, np.float32, comments=None, delimiter=",", ndmin=2))
            )
        except ValueError as error:
            first = self.ids[-len(self.pending)]
            raise DataError(f"node.dat: features must be numbers. Counting rows from node {first}: {error}") from error
        self.pending.clear()

    def node_type(self, name: str) -> NodeType:
        if self.pending:
            self._parse_pending()
        order = np.argsort(self.ids)
        features: Features | None = None
        if self.blocks:
            matrix = sp.vstack(self.blocks, format="csr")[order]
            features = matrix if matrix.nnz < _SPARSE_BELOW * len(order) * self.width else matrix.toarray()
        ids = sorted(self.ids)
        span = range(ids[0], ids[-1] + 1)
        names = [self.names[index] for index in order] if any(self.names) else None
        return NodeType(name, span if len(span) == len(ids) else [str(node_id) for node_id in ids], names, features)


class _Nodes:
    """node.dat: its types, and where each id belongs."""

    def __init__(self, file: File, info: _Info, progress: Progress) -> None:
        by_code: dict[int, _NodeRows] = {}
        for number, line in _lines(file):
            try:
                text, name, code, *rest = line.split("\t")
                node_id, rows = (
                    int(np.int64(text)),
                    by_code.get(int(code)) or by_code.setdefault(int(code), _NodeRows()),
                )
                if any(extra.strip() for extra in rest[1:]):
                    raise ValueError
            except (ValueError, OverflowError):
                raise _bad_line(file, number, line, "id, name, type and optional comma-separated features") from None
            rows.add(node_id, name.strip(), rest[0].strip() if rest else "")
            if len(by_code) > MAX_NODE_TYPES:
                raise DataError(f"node.dat has more than the limit of {MAX_NODE_TYPES} node types in its third column.")
            if number % 4096 == 1:
                progress("Reading node.dat", number, 0)
        if not by_code:
            raise DataError("node.dat is empty.")

        self.codes = sorted(by_code)
        self.types = [
            by_code[c].node_type(info.name("node.dat", "node type", c, default=f"type {c}")) for c in self.codes
        ]
        ids = np.concatenate([np.sort(by_code[code].ids) for code in self.codes])
        order = np.argsort(ids)
        self._ids = ids[order]
        self._types = np.repeat(np.arange(len(self.types)), [len(nodes) for nodes in self.types])[order]
        self._indices = np.concatenate([np.arange(len(nodes), dtype=np.int32) for nodes in self.types])[order]
        if len(twice := self._ids[1:][np.diff(self._ids) == 0]):
            raise DataError(f"node.dat lists node {twice[0]} twice. Ids must be unique across all types.")

    def locate(self, ids: np.ndarray, file_name: str) -> tuple[np.ndarray, np.ndarray]:
        """The type and the index of each id."""
        places = np.searchsorted(self._ids, ids).clip(max=len(self._ids) - 1)
        if len(missing := ids[self._ids[places] != ids]):
            raise DataError(f"{file_name} refers to node {missing[0]}, which node.dat lacks ({len(missing)} such ids).")
        return self._types[places], self._indices[places]


def _edge_types(file: File, nodes: _Nodes, info: _Info) -> list[EdgeType]:
    last = 0, ""

    def remembered() -> Iterator[str]:
        nonlocal last
        for last in _lines(file):
            yield last[1]

    if next(_lines(file), None) is None:
        raise DataError("link.dat is empty. Export the edges again.")
    try:
        links = np.loadtxt(remembered(), np.int64, comments=None, delimiter="\t", usecols=(0, 1, 2), ndmin=2).T
    except ValueError:
        raise _bad_line(file, *last, "source id, target id, edge type and optional weight") from None

    types, indices = nodes.locate(links[:2], file.name)
    keys = (links[2] * MAX_NODE_TYPES + types[0]) * MAX_NODE_TYPES + types[1]
    distinct, firsts = np.unique(keys, return_index=True)
    if len(distinct) > MAX_EDGE_TYPES:
        raise DataError(f"link.dat has more than the limit of {MAX_EDGE_TYPES} edge types in its third column.")
    edge_types: dict[tuple[str, str, str], EdgeType] = {}
    for key, first in zip(distinct, firsts, strict=True):
        source, target, code = nodes.types[types[0, first]].name, nodes.types[types[1, first]].name, links[2, first]
        name = info.name("link.dat", "link type", code, "meaning", default=f"link {code}")
        name = f"{name} {code}" if (source, name, target) in edge_types else name
        edge_types[source, name, target] = EdgeType(source, name, target, indices[:, keys == key])
    return list(edge_types.values())


def _labels(*files: File | None) -> dict[int, frozenset[int]]:
    """The classes of every node that is listed: none, where its label is blank."""
    labels: dict[int, frozenset[int]] = {}
    for file in filter(None, files):
        for number, line in _lines(file):
            try:
                # A blank label may have lost its tab with the line's trailing white space.
                text, _, _, classes, *rest = f"{line}\t".split("\t")
                node_id, found = int(np.int64(text)), frozenset(int(c) for c in classes.split(",") if c.strip())
                if any(extra.strip() for extra in rest):
                    raise ValueError
            except (ValueError, OverflowError):
                raise _bad_line(file, number, line, "id, name, node type and comma-separated class numbers") from None
            if not all(0 <= label < MAX_CLASSES for label in found):
                raise DataError(f"{file.name}, line {number}: classes must be numbered from 0 to {MAX_CLASSES - 1}.")
            labels[node_id] = labels.get(node_id) or found
            if found and labels[node_id] != found:
                raise DataError(f"{file.name}, line {number}: node {node_id} already has a different label.")
    return labels


def _target(files: dict[str, File], nodes: _Nodes, info: _Info) -> Target:
    known = {node: classes for node, classes in _labels(files["label.dat"]).items() if classes}
    # Old HGB releases keep half of the test set in a file of its own.
    held_out = _labels(files.get("label.dat.test"), files.get("label.dat.test_full"))
    if not known:
        raise DataError("label.dat holds no labels. They go in its fourth column, after the id, name and node type.")
    if both := known.keys() & held_out.keys():
        raise DataError(f"Node {min(both)} is in both label.dat and label.dat.test. Keep it in one.")
    every = known | held_out
    nodes.locate(np.array(list(held_out), np.int64), "label.dat.test")
    types, indices = nodes.locate(np.array(list(every)), "label.dat")
    if (types != types[0]).any():
        raise DataError("The label files label nodes of several types. Keep the labels of one type.")

    # Numbers that no node has, such as 0 where classes count from 1, stay as empty classes: exports keep the numbering.
    labels = np.zeros((len(nodes.types[types[0]]), max(frozenset().union(*every.values())) + 1), bool)
    for index, classes in zip(indices, every.values(), strict=True):
        labels[index, list(classes)] = True
    train, listed = np.sort(indices[: len(known)]), np.sort(indices[len(known) :])
    test = listed[labels[listed].any(1)]
    submission = listed if len(test) < len(listed) else None
    if not len(test):
        train, test = hold_out(train, seed=0)
    code = nodes.codes[types[0]]
    names = [info.name("label.dat", "node type", code, c, default=f"class {c}") for c in range(labels.shape[1])]
    multilabel = bool((labels.sum(1) > 1).any())
    return Target(nodes.types[types[0]].name, names, labels, multilabel, train, test, submission=submission)
