"""Graphs in the workspace, one file each, named by content: a run's data can never change under it."""

import hashlib
from collections import deque
from contextlib import suppress
from pathlib import Path
from weakref import WeakKeyDictionary, WeakSet, WeakValueDictionary

import numpy as np
import scipy.sparse as sp

from hinormer import workspace
from hinormer.data.graph import EdgeType, Graph, NodeType, Target
from hinormer.errors import DataError
from hinormer.workspace import files

FORMAT_VERSION = 2
_SINCE_VERSION_2 = {"node_times", "edge_times", "edge_values"}
"""A graph without these arrays is written as version 1, so that its hash stays. With them, older releases refuse it."""
_OPTIONAL = ("validation", "groups", "times", "submission")
_SPARSE_PARTS = ("data", "indices", "indptr")

# Runs on one graph share the object, and with it everything that is computed from it.
_hashes: WeakKeyDictionary[Graph, str] = WeakKeyDictionary()
_open: WeakValueDictionary[str, Graph] = WeakValueDictionary()
_compared: WeakSet[Graph] = WeakSet()
# The last one is kept alive, so that the next run on it finds its preprocessing done.
_latest: deque[Graph] = deque(maxlen=1)


def graph_path(data_hash: str) -> Path:
    return workspace.folder("graphs") / f"{data_hash}.safetensors"


def graph_hash(graph: Graph) -> str:
    if graph not in _hashes:
        digest = hashlib.sha256()
        for name, array in _encode(graph).items():
            digest.update(f"{name}{array.dtype}{array.shape}".encode())
            digest.update(np.ascontiguousarray(array).ravel().data)
        _hashes[graph] = digest.hexdigest()[:24]
    return _hashes[graph]


def save_graph(graph: Graph) -> str:
    """Store the graph unless it is there already and whole, and return its hash."""
    if not is_stored(graph):
        files.write_arrays(graph_path(graph_hash(graph)), _encode(graph))
        _open[graph_hash(graph)] = graph  # the one that is open may have come from a damaged file
    _compared.add(graph)
    _latest.append(_open.setdefault(graph_hash(graph), graph))
    return graph_hash(graph)


def is_stored(graph: Graph) -> bool:
    """Damage need not show in a file's header, so each new graph is compared with all of the file, once."""
    path = graph_path(graph_hash(graph))
    with suppress(DataError):
        names = files.array_names(path)
        if graph in _compared:
            return bool(names)
        arrays = _encode(graph)
        return set(names) == set(arrays) and all(
            _content(files.read_arrays(path, [name])[name]) == _content(array) for name, array in arrays.items()
        )
    return False


def _content(array: np.ndarray) -> tuple[np.dtype, tuple[int, ...], bytes]:
    return array.dtype, array.shape, array.tobytes()


def open_graph(data_hash: str) -> Graph:
    graph = _open.get(data_hash)
    if graph is None:
        graph = _open[data_hash] = read_graph(graph_path(data_hash))
        _hashes[graph] = data_hash
        _compared.add(graph)
    _latest.append(graph)
    return graph


def read_graph(path: Path) -> Graph:
    with files.reading(path):
        return _decode(files.read_arrays(path))


def _encode(graph: Graph) -> files.Arrays:
    target = graph.target
    arrays = {"labels": target.labels, "train": target.train, "validation": target.validation, "test": target.test}
    arrays |= {"groups": target.groups, "times": target.times, "submission": target.submission}
    arrays["origin"] = None if graph.origin is None else files.as_array(graph.origin)
    node_types = []
    for number, nodes in enumerate(graph.node_types):
        if sp.issparse(nodes.features):
            arrays |= {f"features.{number}.{part}": getattr(nodes.features, part) for part in _SPARSE_PARTS}
        else:
            arrays[f"features.{number}"] = nodes.features
        arrays[f"node_times.{number}"] = nodes.times
        ids = nodes.ids
        node_types.append(
            {
                "name": nodes.name,
                "ids": {"start": ids.start, "stop": ids.stop, "step": ids.step}
                if isinstance(ids, range)
                else list(ids),
                "names": None if nodes.names is None else list(nodes.names),
                "columns": None if nodes.features is None else nodes.features.shape[1],
            }
            | ({"feature_names": list(nodes.feature_names)} if nodes.feature_names else {})
        )
    for number, edges in enumerate(graph.edge_types):
        arrays |= {f"pairs.{number}": edges.pairs, f"planted.{number}": edges.planted, f"sides.{number}": edges.sides}
        arrays |= {f"edge_times.{number}": edges.times, f"edge_values.{number}": edges.values}
        arrays[f"value_names.{number}"] = files.as_array(edges.value_names) if edges.value_names else None
    held = {name.partition(".")[0] for name, array in arrays.items() if array is not None}
    arrays["header"] = files.as_array(
        {
            "format_version": FORMAT_VERSION if held & _SINCE_VERSION_2 else 1,
            "about": {key: getattr(graph, key) for key in ("name", "description", "credit", "synthetic")},
            "node_types": node_types,
            "edge_types": [[edges.source, edges.name, edges.target] for edges in graph.edge_types],
            "target": {"node_type": target.node_type, "classes": list(target.classes), "multilabel": target.multilabel}
            | ({"quantity": target.quantity} if target.quantity else {}),
        }
    )
    return {name: array for name, array in arrays.items() if array is not None}


def _decode(arrays: files.Arrays) -> Graph:
    header = files.from_array(arrays["header"])
    files.check_version(header["format_version"], FORMAT_VERSION, "The stored graph")
    node_types = []
    for number, entry in enumerate(header["node_types"]):
        ids = range(*entry["ids"].values()) if isinstance(entry["ids"], dict) else entry["ids"]
        features = arrays.get(f"features.{number}")
        if features is None and entry["columns"] is not None:
            parts = tuple(arrays[f"features.{number}.{part}"] for part in _SPARSE_PARTS)
            features = sp.csr_array(parts, shape=(len(ids), entry["columns"]))
        times = arrays.get(f"node_times.{number}")
        node_types.append(NodeType(entry["name"], ids, entry["names"], features, times, entry.get("feature_names")))
    edge_types = [
        EdgeType(
            source,
            name,
            target,
            arrays[f"pairs.{number}"],
            arrays.get(f"planted.{number}"),
            arrays.get(f"sides.{number}"),
            arrays.get(f"edge_values.{number}"),
            files.from_array(arrays[f"value_names.{number}"]) if f"value_names.{number}" in arrays else (),
            arrays.get(f"edge_times.{number}"),
        )
        for number, (source, name, target) in enumerate(header["edge_types"])
    ]
    sets = {"train": arrays["train"], "test": arrays["test"], **{key: arrays.get(key) for key in _OPTIONAL}}
    target = Target(**header["target"], labels=arrays["labels"], **sets)  # type: ignore[arg-type]
    origin = files.from_array(arrays["origin"]) if "origin" in arrays else None
    return Graph(node_types=node_types, edge_types=edge_types, target=target, origin=origin, **header["about"])
